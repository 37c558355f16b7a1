#include "tensel/ops/creation.h"

#include <cmath>

#include "backends/backend.h"
#include "core/check.h"
#include "core/element.h"
#include "ops/apply.h"
#include "ops/promotion.h"
#include "ops/tracer.h"
#include "tensel/ops/elementwise.h"

namespace tensel {
namespace {

Backend& backend_for(const TensorOptions& options) {
  return options.device.value_or(Device()).backend();
}

Tensor filled(std::string_view operation, Tensor tensor, Scalar value) {
  require_fits(operation, value, tensor.dtype());
  copy_into(tensor, literal_like(value, tensor));
  return tensor;
}

Tensor allocate(std::string_view operation, const Shape& shape, DType default_dtype,
                const TensorOptions& options) {
  checked_numel(operation, shape);
  return allocate_tensor(contiguous_layout(options.dtype.value_or(default_dtype), shape),
                         backend_for(options));
}

int64_t count_steps(Scalar start, Scalar end, Scalar step, bool is_exact) {
  const auto first = start.to<double>();
  const auto last = end.to<double>();
  const auto stride = step.to<double>();
  require<ValueError>(
      stride != 0 && std::isfinite(first) && std::isfinite(last) && (last - first) / stride >= 0,
      "arange: the bounds must be finite and the step must lead from start to end, got {}, {} and "
      "step {}",
      first, last, stride);
  const double count = std::ceil((last - first) / stride);
  require<ShapeError>(count < 0x1p59, "arange: the size overflows, got {} elements", count);
  if (!is_exact) return static_cast<int64_t>(count);
  const auto distance = end.to<uint64_t>() - start.to<uint64_t>();
  const auto pace = step.to<uint64_t>();
  return static_cast<int64_t>(stride > 0 ? ceil_div(distance, pace)
                                         : ceil_div(0 - distance, 0 - pace));
}

}  // namespace

Tensor empty(const Shape& shape, const TensorOptions& options) {
  return allocate("empty", shape, float32, options);
}
Tensor zeros(const Shape& shape, const TensorOptions& options) {
  return filled("zeros", allocate("zeros", shape, float32, options), 0);
}
Tensor ones(const Shape& shape, const TensorOptions& options) {
  return filled("ones", allocate("ones", shape, float32, options), 1);
}
Tensor full(const Shape& shape, Scalar value, const TensorOptions& options) {
  return filled("full", allocate("full", shape, promote({value}), options), value);
}

Tensor empty_like(const Tensor& like, const TensorOptions& options) {
  const Layout layout = dense_layout(options.dtype.value_or(like.dtype()), like.shape(),
                                     memory_order(layout_of(like)));
  return allocate_tensor(layout, options.device.value_or(like.device()).backend());
}
Tensor zeros_like(const Tensor& like, const TensorOptions& options) {
  return full_like(like, 0, options);
}
Tensor ones_like(const Tensor& like, const TensorOptions& options) {
  return full_like(like, 1, options);
}
Tensor full_like(const Tensor& like, Scalar value, const TensorOptions& options) {
  return filled("full_like", empty_like(like, options), value);
}

Tensor arange(Scalar start, Scalar end, Scalar step, const TensorOptions& options) {
  const DType natural = promote({start, end, step, 0});
  const bool is_exact = natural == int64;
  Tensor values = tensel::apply(prim::Iota{count_steps(start, end, step, is_exact)}, {});
  if (!is_exact) values = values.to(float64);
  if (start.to<double>() != 0 || step.to<double>() != 1) values = addcmul(start, values, step);
  return values.to(options.dtype.value_or(natural)).to(options.device.value_or(Device()));
}

Tensor copy_from_host(const void* values, size_t count, DType dtype, const Shape& shape,
                      const TensorOptions& options) {
  const int64_t numel = checked_numel("tensor", shape);
  require<ShapeError>(static_cast<size_t>(numel) == count,
                      "tensor: shape {} needs {} values, got {}", shape, numel, count);
  Backend& backend = backend_for(options);
  const std::shared_ptr<Storage> storage = allocate_storage(backend, count * element_size(dtype));
  if (count > 0) backend.upload(values, storage->data, storage->bytes);
  // A plan makes its own copy on each call, which the function is free to change.
  storage->is_constant = is_tracing();
  const Tensor result = make_tensor(contiguous_layout(dtype, shape), storage);
  return (is_tracing() ? result.clone() : result).to(options.dtype.value_or(dtype));
}

Tensor from_blob(void* data, const Shape& shape, DType dtype, const BlobOptions& options) {
  const int64_t numel = checked_numel("from_blob", shape);
  Layout layout = contiguous_layout(dtype, shape);
  if (options.strides && numel > 0) layout.strides = *options.strides;
  require<ShapeError>(layout.strides.size() == shape.size(),
                      "from_blob: there must be a stride for each dimension, got {} for shape {}",
                      layout.strides, shape);
  double reach = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    reach += std::abs(static_cast<double>(layout.strides[axis]) * static_cast<double>(shape[axis]));
  require<ShapeError>(reach < 0x1p59, "from_blob: strides {} overflow for shape {}", layout.strides,
                      shape);
  require<ValueError>(data != nullptr || numel == 0, "from_blob: the pointer is null for shape {}",
                      shape);
  require<ValueError>(reinterpret_cast<uintptr_t>(data) % element_size(dtype) == 0,
                      "from_blob: {} data must be aligned to {} bytes, got address {}", dtype,
                      element_size(dtype), data);
  const ByteRange range = extent(layout);
  auto storage = std::make_shared<Storage>();
  storage->backend = &cpu_backend();
  storage->data = static_cast<std::byte*>(data) + range.begin;
  storage->bytes = static_cast<size_t>(range.size());
  storage->owner = options.owner;
  storage->is_exposed = true;
  storage->is_read_only = options.read_only;
  return make_tensor(layout, std::move(storage), -range.begin);
}

}  // namespace tensel
