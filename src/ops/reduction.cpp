#include "tensel/ops/reduction.h"

#include "core/check.h"
#include "core/element.h"
#include "ops/apply.h"
#include "ops/observer.h"
#include "ops/promotion.h"
#include "tensel/ops/elementwise.h"
#include "tensel/ops/movement.h"
#include "tensel/ops/views.h"

namespace tensel {
namespace {

using prim::Fold;

Tensor drop_axes(const Tensor& x, const Dims& axes, bool keepdim) {
  return keepdim || axes.empty() ? x : squeeze(x, axes);
}

void require_elements(std::string_view operation, const Tensor& x, const Dims& axes) {
  for (const int64_t axis : axes) {
    require<ShapeError>(x.shape()[axis] > 0,
                        "{}: a reduced dimension must not be empty, got dim {} of shape {}",
                        operation, axis, x.shape());
  }
}

Tensor reduce(std::string_view operation, Fold fold, const Tensor& x, const Dims& dims,
              bool keepdim) {
  const Dims axes = normalize_dims(operation, dims, x.dim());
  if (fold >= Fold::Max) require_elements(operation, x, axes);
  return drop_axes(call(prim::Reduce{fold, axes}, x), axes, keepdim);
}

/// Max or Min of bool, which have a value for no elements too.
Tensor reduce_flags(std::string_view operation, Fold fold, const Tensor& x, const Dims& dims,
                    bool keepdim) {
  const Dims axes = normalize_dims(operation, dims, x.dim());
  return drop_axes(call(prim::Reduce{fold, axes}, x.to(bool_)), axes, keepdim);
}

/// `x` in one of the dtypes that the kernels along one axis take, with the same order.
Tensor widened(const Tensor& x) {
  return x.to(is_floating_point(x.dtype()) || x.dtype() == uint64 ? compute_dtype(x.dtype())
                                                                  : int64);
}

Tensor arg_reduce(std::string_view operation, Fold fold, const Tensor& x,
                  std::optional<int64_t> dim, bool keepdim) {
  if (!dim || x.dim() == 0) {
    normalize_dim(operation, dim.value_or(0), x.dim());
    const Tensor index = arg_reduce(operation, fold, flatten(x.detach()), 0, false);
    return keepdim ? index.reshape(Dims::filled(x.shape().size(), 1)) : index;
  }
  const int64_t axis = normalize_dim(operation, *dim, x.dim());
  require_elements(operation, x, {axis});
  return drop_axes(call(prim::ArgReduce{fold, axis}, widened(x.detach())), {axis}, keepdim);
}

ValuesAndIndices extreme(std::string_view operation, Fold fold, const Tensor& x, int64_t dim,
                         bool keepdim) {
  const Tensor indices = arg_reduce(operation, fold, x, dim, true);
  const Tensor values = gather(x, dim, indices);
  return {drop_axes(values, {dim}, keepdim), drop_axes(indices, {dim}, keepdim)};
}

Tensor sorted_indices(std::string_view operation, const Tensor& x, int64_t dim,
                      std::optional<int64_t> count, bool descending) {
  const int64_t axis = normalize_dim(operation, dim, x.dim());
  if (x.dim() == 0)
    return sorted_indices(operation, x.unsqueeze(0), 0, count, descending).reshape({});
  const int64_t size = x.shape()[axis];
  const int64_t kept = count.value_or(size);
  require<IndexError>(kept >= 0 && kept <= size,
                      "{}: k must be from 0 to the size of dim {} of shape {}, got {}", operation,
                      dim, x.shape(), kept);
  return call(prim::ArgSort{axis, kept, descending}, widened(x.detach()));
}

Tensor cumulative(std::string_view operation, Fold fold, const Tensor& x, int64_t dim) {
  const int64_t axis = normalize_dim(operation, dim, x.dim());
  if (x.dim() == 0) return cumulative(operation, fold, x.unsqueeze(0), 0).reshape({});
  return call(prim::Cumulative{fold, axis}, widened(x))
      .to(is_floating_point(x.dtype()) ? x.dtype() : int64);
}

}  // namespace

Tensor sum(const Tensor& x, const IntList& dims, bool keepdim) {
  return reduce("sum", Fold::Sum, x, dims, keepdim);
}
Tensor prod(const Tensor& x, const IntList& dims, bool keepdim) {
  return reduce("prod", Fold::Prod, x, dims, keepdim);
}
Tensor amax(const Tensor& x, const IntList& dims, bool keepdim) {
  return reduce("amax", Fold::Max, x, dims, keepdim);
}
Tensor amin(const Tensor& x, const IntList& dims, bool keepdim) {
  return reduce("amin", Fold::Min, x, dims, keepdim);
}
Tensor any(const Tensor& x, const IntList& dims, bool keepdim) {
  return reduce_flags("any", Fold::Max, x, dims, keepdim);
}
Tensor all(const Tensor& x, const IntList& dims, bool keepdim) {
  return reduce_flags("all", Fold::Min, x, dims, keepdim);
}

Tensor mean(const Tensor& x, const IntList& dims, bool keepdim) {
  require_floating("mean", x);
  int64_t count = 1;
  for (const int64_t axis : normalize_dims("mean", dims, x.dim())) count *= x.shape()[axis];
  const Tensor wide = x.to(compute_dtype(x.dtype()));
  return announced(sum(wide, dims, keepdim) / count, "mean", wide, dims, keepdim).to(x.dtype());
}

Tensor sum_to_size(const Tensor& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  require<ShapeError>(broadcast_shapes("sum_to_size", x.shape(), shape) == x.shape(),
                      "sum_to_size: the shape must broadcast to {}, got {}", x.shape(), shape);
  const size_t lead = x.shape().size() - shape.size();
  Dims axes;
  for (size_t axis = 0; axis < x.shape().size(); ++axis) {
    if (x.shape()[axis] != (axis < lead ? 1 : shape[axis - lead]))
      axes.push_back(static_cast<int64_t>(axis));
  }
  return reshape(
      axes.empty() && is_floating_point(x.dtype()) ? x : call(prim::Reduce{Fold::Sum, axes}, x),
      shape);
}

Tensor argmax(const Tensor& x, std::optional<int64_t> dim, bool keepdim) {
  return arg_reduce("argmax", Fold::Max, x, dim, keepdim);
}
Tensor argmin(const Tensor& x, std::optional<int64_t> dim, bool keepdim) {
  return arg_reduce("argmin", Fold::Min, x, dim, keepdim);
}
ValuesAndIndices max(const Tensor& x, int64_t dim, bool keepdim) {
  return extreme("max", Fold::Max, x, dim, keepdim);
}
ValuesAndIndices min(const Tensor& x, int64_t dim, bool keepdim) {
  return extreme("min", Fold::Min, x, dim, keepdim);
}

ValuesAndIndices topk(const Tensor& x, int64_t k, int64_t dim, bool largest) {
  const Tensor indices = sorted_indices("topk", x, dim, k, largest);
  return {gather(x, dim, indices), indices};
}

ValuesAndIndices sort(const Tensor& x, int64_t dim, bool descending) {
  const Tensor indices = sorted_indices("sort", x, dim, {}, descending);
  return {gather(x, dim, indices), indices};
}

Tensor argsort(const Tensor& x, int64_t dim, bool descending) {
  return sorted_indices("argsort", x, dim, {}, descending);
}

Tensor cumsum(const Tensor& x, int64_t dim) { return cumulative("cumsum", Fold::Sum, x, dim); }
Tensor cumprod(const Tensor& x, int64_t dim) { return cumulative("cumprod", Fold::Prod, x, dim); }

}  // namespace tensel
