#include "ops/tensor_impl.h"

#include <array>
#include <cstring>

#include "backends/backend.h"
#include "core/check.h"
#include "core/element.h"
#include "core/locks.h"
#include "ops/tracer.h"

namespace tensel {
namespace {

/// An upload costs as much as starting the kernel that reads it, so numbers stay on the device.
std::shared_ptr<Storage> recent_literal(Backend& backend, uint64_t element, size_t bytes) {
  constexpr int kSlotBits = 10;
  static auto& slots = *new std::array<std::shared_ptr<Storage>, size_t{1} << kSlotBits>;
  uint64_t hash = bytes;
  mix_hash(hash, element);
  std::shared_ptr<Storage>& slot = slots[hash >> (64 - kSlotBits)];
  std::shared_ptr<Storage> found;
  {
    const std::lock_guard lock(cache_lock(&slots));
    found = slot;
  }
  if (found != nullptr && found->backend == &backend && found->bytes == bytes &&
      std::memcmp(host_content(*found), &element, bytes) == 0)
    return found;
  std::shared_ptr<Storage> made = constant_storage(backend, &element, bytes);
  found = made;
  const std::lock_guard lock(cache_lock(&slots));
  slot.swap(found);
  return made;
}

}  // namespace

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

std::shared_ptr<Storage> constant_storage(Backend& backend, const void* content, size_t bytes) {
  constexpr size_t kLargestHostCopy = 8192;
  std::shared_ptr<Storage> storage = allocate_storage(backend, bytes);
  if (bytes > 0) backend.upload(content, storage->data, bytes);
  storage->is_constant = true;
  if (backend.is_accelerator() && bytes <= kLargestHostCopy) {
    const auto* first = static_cast<const std::byte*>(content);
    storage->host_copy.assign(first, first + bytes);
  }
  return storage;
}

const std::byte* host_content(const Storage& constant) {
  if (constant.backend == &cpu_backend()) return constant.data;
  return constant.host_copy.empty() ? nullptr : constant.host_copy.data();
}

Tensor literal(Scalar value, DType dtype, Backend& backend, const Shape& shape) {
  uint64_t element = 0;
  store_element(value, dtype, &element);
  Layout layout{dtype, shape, shape};
  for (int64_t& stride : layout.strides) stride = 0;
  const size_t bytes = element_size(dtype);
  return make_tensor(layout, backend.is_accelerator() ? recent_literal(backend, element, bytes)
                                                      : constant_storage(backend, &element, bytes));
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
