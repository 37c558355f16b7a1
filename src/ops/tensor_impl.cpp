#include "ops/tensor_impl.h"

#include <array>

#include "backends/backend.h"
#include "core/check.h"
#include "core/element.h"
#include "ops/tracer.h"

namespace tensel {

void throw_undefined() { fail<ValueError>("an undefined tensor was used where a value is needed"); }

std::shared_ptr<Storage> allocate_storage(Backend& backend, size_t bytes) {
  auto storage = std::make_shared<Storage>();
  storage->backend = &backend;
  storage->memory = Memory(backend.allocator(), bytes);
  storage->data = storage->memory.data();
  storage->bytes = bytes;
  return storage;
}

Tensor allocate_tensor(const Layout& layout, Backend& backend) {
  const auto bytes = static_cast<size_t>(layout.numel() * layout.element_bytes());
  Tracer* tracer = current_tracer();
  return make_tensor(layout, tracer != nullptr ? tracer->add_buffer(backend, bytes)
                                               : allocate_storage(backend, bytes));
}

Tensor literal(Scalar value, DType dtype, Backend& backend, const Shape& shape) {
  std::array<std::byte, sizeof(double)> element{};
  store_element(value, dtype, element.data());
  std::shared_ptr<Storage> storage = allocate_storage(backend, element_size(dtype));
  backend.upload(element.data(), storage->data, storage->bytes);
  storage->is_constant = true;
  Layout layout{dtype, shape, shape};
  for (int64_t& stride : layout.strides) stride = 0;
  return make_tensor(layout, std::move(storage));
}

bool may_share_memory(const TensorImpl& a, const TensorImpl& b) {
  const bool have_addresses = a.storage->data != nullptr && b.storage->data != nullptr;
  if (a.storage != b.storage && !have_addresses) return false;
  const auto bytes_of = [](const TensorImpl& tensor) {
    return extent(tensor.layout)
        .shifted(reinterpret_cast<intptr_t>(tensor.storage->data) + tensor.offset);
  };
  return bytes_of(a).intersects(bytes_of(b));
}

}  // namespace tensel
