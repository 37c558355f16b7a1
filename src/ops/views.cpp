#include "tensel/ops/views.h"

#include <algorithm>

#include "core/check.h"
#include "ops/apply.h"
#include "ops/observer.h"

namespace tensel {
namespace {

/// `shape` with its -1 filled in, checked to hold `numel` elements.
Shape resolve_shape(std::string_view operation, Shape shape, int64_t numel, const Shape& original) {
  const Shape asked = shape;
  int64_t* unknown = std::ranges::find(shape, -1);
  if (unknown != shape.end()) {
    *unknown = 1;
    require<ShapeError>(!shape.contains(-1), "{}: only one size can be -1, got {}", operation,
                        asked);
    const int64_t known = checked_numel(operation, shape);
    require<ShapeError>(known > 0, "{}: -1 is ambiguous beside a size of 0, got {}", operation,
                        asked);
    *unknown = numel / known;
  }
  require<ShapeError>(checked_numel(operation, shape) == numel,
                      "{}: the number of elements must stay {}, got shape {} for {}", operation,
                      numel, asked, original);
  return shape;
}

int64_t existing_axis(std::string_view operation, const Tensor& x, int64_t dim) {
  require<IndexError>(x.dim() > 0, "{}: a tensor of rank 0 has no dim {}", operation, dim);
  return normalize_dim(operation, dim, x.dim());
}

Tensor drop_axis(const Tensor& x, int64_t axis) {
  Shape shape = x.shape();
  shape.erase(axis);
  return call(prim::Reshape{shape}, x);
}

}  // namespace

Tensor reshape(const Tensor& x, const Shape& shape) {
  const prim::Reshape view{resolve_shape("reshape", shape, x.numel(), x.shape())};
  return call(view, x.is_contiguous() || reshaped(layout_of(x), view.shape) ? x : x.contiguous());
}

Tensor view(const Tensor& x, const Shape& shape) {
  Tensor result = reshape(x, resolve_shape("view", shape, x.numel(), x.shape()));
  Storage& storage = *impl_of(result).storage;
  if (&storage != impl_of(x).storage.get()) storage.is_read_only = true;
  return result;
}

Tensor flatten(const Tensor& x, int64_t start_dim, int64_t end_dim) {
  const int64_t first = normalize_dim("flatten", start_dim, x.dim());
  const int64_t last = normalize_dim("flatten", end_dim, x.dim());
  require<ValueError>(first <= last,
                      "flatten: start_dim must not come after end_dim, got {} and {}", start_dim,
                      end_dim);
  if (x.dim() == 0) return reshape(x, {1});
  Shape shape = x.shape().slice(0, first);
  shape.push_back(x.shape().slice(first, last + 1).product());
  shape.append(x.shape().slice(last + 1, x.dim()));
  return reshape(x, shape);
}

Tensor unflatten(const Tensor& x, int64_t dim, const Shape& sizes) {
  const int64_t axis = existing_axis("unflatten", x, dim);
  Shape shape = x.shape().slice(0, axis);
  shape.append(resolve_shape("unflatten", sizes, x.shape()[axis], x.shape()));
  shape.append(x.shape().slice(axis + 1, x.dim()));
  checked_numel("unflatten", shape);
  return call(prim::Reshape{shape}, x);
}

Tensor squeeze(const Tensor& x, const IntList& dims) {
  const Dims axes = normalize_dims("squeeze", dims, x.dim());
  Shape shape;
  for (int64_t axis = 0; axis < x.dim(); ++axis) {
    if (x.shape()[axis] != 1 || !axes.contains(axis)) shape.push_back(x.shape()[axis]);
  }
  return call(prim::Reshape{shape}, x);
}

Tensor unsqueeze(const Tensor& x, int64_t dim) {
  Shape shape = x.shape();
  shape.insert(normalize_dim("unsqueeze", dim, x.dim() + 1), 1);
  return call(prim::Reshape{shape}, x);
}

Tensor permute(const Tensor& x, const Dims& dims) {
  require<ShapeError>(dims.size() == x.shape().size(),
                      "permute: each dimension must be named once, got {} for shape {}", dims,
                      x.shape());
  normalize_dims("permute", dims, x.dim());
  Dims order = dims;
  for (int64_t& axis : order) axis += axis < 0 ? x.dim() : 0;
  return call(prim::Permute{order}, x);
}

Tensor transpose(const Tensor& x, int64_t dim0, int64_t dim1) {
  Dims order = row_major_order(x.shape().size());
  std::swap(order[normalize_dim("transpose", dim0, x.dim())],
            order[normalize_dim("transpose", dim1, x.dim())]);
  return call(prim::Permute{order}, x);
}

Tensor t(const Tensor& x) {
  require<ShapeError>(x.dim() <= 2, "t: the tensor may have at most 2 dimensions, got shape {}",
                      x.shape());
  return transpose(x, 0, -1);
}

Tensor movedim(const Tensor& x, int64_t source, int64_t destination) {
  const int64_t from = normalize_dim("movedim", source, x.dim());
  const int64_t to = normalize_dim("movedim", destination, x.dim());
  Dims order = row_major_order(x.shape().size());
  if (from != to) {
    order.erase(from);
    order.insert(to, from);
  }
  return call(prim::Permute{order}, x);
}

Tensor expand(const Tensor& x, const Shape& shape) {
  const Shape& from = x.shape();
  Shape to = shape;
  bool fits = to.size() >= from.size();
  for (size_t axis = 0; fits && axis < from.size(); ++axis) {
    int64_t& size = to[to.size() - from.size() + axis];
    if (size == -1) size = from[axis];
    fits = from[axis] == size || from[axis] == 1;
  }
  require<ShapeError>(fits, "expand: only sizes of 1 can change, got {} for shape {}", shape, from);
  checked_numel("expand", to);
  return call(prim::Broadcast{to}, x);
}

Tensor slice(const Tensor& x, int64_t dim, std::optional<int64_t> start, std::optional<int64_t> end,
             int64_t step) {
  const int64_t axis = existing_axis("slice", x, dim);
  require<ValueError>(step != 0, "slice: the step must not be 0");
  const int64_t size = x.shape()[axis];
  const int64_t given_step = std::exchange(step, std::clamp(step, -size - 1, size + 1));
  const int64_t low = step > 0 ? 0 : -1;
  const int64_t high = size + low;
  const auto resolve = [&](int64_t bound) {
    return std::clamp(bound < 0 ? bound + size : bound, low, high);
  };
  const int64_t first = start ? resolve(*start) : step > 0 ? low : high;
  const int64_t last = end ? resolve(*end) : step > 0 ? high : low;
  const int64_t length =
      ceil_div(std::max<int64_t>(step > 0 ? last - first : first - last, 0), std::abs(step));
  const prim::Slice view{axis, length > 0 ? first : 0, length > 1 ? step : 1, length};
  return announced(call(view, x), "slice", x, axis, start, end, given_step);
}

Tensor narrow(const Tensor& x, int64_t dim, int64_t start, int64_t length) {
  const int64_t axis = existing_axis("narrow", x, dim);
  const int64_t size = x.shape()[axis];
  const int64_t first = start < 0 ? start + size : start;
  require<IndexError>(first >= 0 && length >= 0 && length <= size - first,
                      "narrow: the range must fit dim {} of shape {}, got start {} and length {}",
                      dim, x.shape(), start, length);
  return call(prim::Slice{axis, first, 1, length}, x);
}

Tensor select(const Tensor& x, int64_t dim, int64_t index) {
  const int64_t axis = existing_axis("select", x, dim);
  const int64_t size = x.shape()[axis];
  require<IndexError>(index >= -size && index < size,
                      "select: index {} is out of range for dim {} of shape {}", index, dim,
                      x.shape());
  const prim::Slice view{axis, index < 0 ? index + size : index, 1, 1};
  return drop_axis(announced(call(view, x), "select", x, axis, index), axis);
}

std::vector<Tensor> split_with_sizes(const Tensor& x, const std::vector<int64_t>& sizes,
                                     int64_t dim) {
  const int64_t axis = existing_axis("split", x, dim);
  int64_t remaining = x.shape()[axis];
  for (const int64_t size : sizes) {
    require<ShapeError>(
        size >= 0 && size <= remaining,
        "split: the sizes must add up to dim {} of shape {}, got a size of {} with {} left", dim,
        x.shape(), size, remaining);
    remaining -= size;
  }
  require<ShapeError>(remaining == 0,
                      "split: the sizes must add up to dim {} of shape {}, got {} too few", dim,
                      x.shape(), remaining);
  if (sizes.empty()) return {};
  return call_many(prim::Split{axis, sizes}, std::span(&x, 1), sizes.size());
}

std::vector<Tensor> split(const Tensor& x, int64_t size, int64_t dim) {
  const int64_t total = x.shape()[existing_axis("split", x, dim)];
  require<ValueError>(size > 0 || (size == 0 && total == 0),
                      "split: the size must be positive, got {}", size);
  if (total == 0) return split_with_sizes(x, {0}, dim);
  std::vector<int64_t> sizes(total / size, size);
  if (total % size != 0) sizes.push_back(total % size);
  return split_with_sizes(x, sizes, dim);
}

std::vector<Tensor> chunk(const Tensor& x, int64_t chunks, int64_t dim) {
  require<ValueError>(chunks > 0, "chunk: the number of chunks must be positive, got {}", chunks);
  const int64_t total = x.shape()[existing_axis("chunk", x, dim)];
  return total == 0 ? split_with_sizes(x, std::vector<int64_t>(chunks, 0), dim)
                    : split(x, ceil_div(total, chunks), dim);
}

std::vector<Tensor> unbind(const Tensor& x, int64_t dim) {
  const int64_t axis = existing_axis("unbind", x, dim);
  std::vector<Tensor> parts = split_with_sizes(x, std::vector<int64_t>(x.shape()[axis], 1), axis);
  for (Tensor& part : parts) part = drop_axis(part, axis);
  return parts;
}

}  // namespace tensel
