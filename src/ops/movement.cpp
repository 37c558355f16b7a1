#include "tensel/ops/movement.h"

#include <algorithm>

#include "core/check.h"
#include "core/element.h"
#include "ops/apply.h"
#include "ops/movement.h"
#include "ops/observer.h"
#include "ops/promotion.h"
#include "ops/tracer.h"
#include "tensel/ops/creation.h"
#include "tensel/ops/elementwise.h"
#include "tensel/ops/views.h"

namespace tensel {
namespace {

Tensor at_least_vector(const Tensor& x) { return x.dim() == 0 ? x.unsqueeze(0) : x; }

void require_index_dtype(std::string_view operation, const Tensor& index) {
  require<TypeError>(index.dtype() == int64 || index.dtype() == int32,
                     "{}: indices must be int64 or int32, got {}", operation, index.dtype());
}

/// The leading part of `x` that has the index's size in each dimension but `except`.
Tensor part_under(std::string_view operation, Tensor x, const Tensor& index, int64_t except) {
  bool fits = x.dim() == index.dim();
  for (int64_t axis = 0; fits && axis < x.dim(); ++axis)
    fits = axis == except || index.size(axis) <= x.size(axis);
  require<ShapeError>(
      fits, "{}: the index must have the operand's rank and fit inside it, got {} for shape {}",
      operation, index.shape(), x.shape());
  for (int64_t axis = 0; axis < x.dim(); ++axis) {
    if (axis != except && index.size(axis) != x.size(axis)) x = x.narrow(axis, 0, index.size(axis));
  }
  return x;
}

/// `fold` combines each source with what is in its place; with none, it replaces that.
Tensor scatter_into_copy(std::string_view operation, const Tensor& x, int64_t dim,
                         const Tensor& index, const Tensor& source,
                         std::optional<prim::Fold> fold = {}) {
  const int64_t axis = normalize_dim(operation, dim, x.dim());
  require_index_dtype(operation, index);
  require<TypeError>(source.dtype() == x.dtype(),
                     "{}: the source must have the input's dtype {}, got {}", operation, x.dtype(),
                     source.dtype());
  if (x.dim() == 0 || index.dim() == 0) {
    return scatter_into_copy(operation, at_least_vector(x), dim, at_least_vector(index),
                             at_least_vector(source), fold)
        .reshape(x.shape());
  }
  const DType working = fold ? compute_dtype(x.dtype()) : x.dtype();
  const Tensor part = part_under(operation, x, index, axis);
  require<IndexError>(index.numel() == 0 || x.numel() > 0, "{}: no index is in range for shape {}",
                      operation, x.shape());
  const Primitive scatter = fold && fold != prim::Fold::Sum
                                ? Primitive(prim::ScatterFold{axis, *fold})
                                : prim::Scatter{axis, fold.has_value()};
  Tensor result =
      call(scatter, {part.to(working), index, part_under(operation, source, index, -1).to(working)})
          .to(x.dtype());
  if (part.is_same(x)) return result;
  Tensor whole = x.clone();
  part_under(operation, whole, index, axis).copy_(result);
  return whole;
}

Tensor gather_elements(const Tensor& x, int64_t dim, const Tensor& index, bool wraps) {
  const int64_t axis = normalize_dim("gather", dim, x.dim());
  require_index_dtype("gather", index);
  if (x.dim() == 0 || index.dim() == 0)
    return gather_elements(at_least_vector(x), dim, at_least_vector(index), wraps)
        .reshape(index.shape());
  return call(prim::Gather{axis, "gather", wraps}, {part_under("gather", x, index, axis), index});
}

Tensor gather_slices(const Tensor& x, int64_t dim, const Tensor& index, bool wraps) {
  const int64_t axis = normalize_dim("index_select", dim, x.dim());
  require_index_dtype("index_select", index);
  require<ShapeError>(index.dim() <= 1, "index_select: the index must be a vector, got shape {}",
                      index.shape());
  if (x.dim() == 0) return gather_slices(x.unsqueeze(0), 0, index, wraps).reshape({});
  Shape along_axis = Dims::filled(x.shape().size(), 1);
  Shape shape = x.shape();
  along_axis[axis] = shape[axis] = index.numel();
  const Tensor spread = index.reshape(along_axis).expand(shape);
  return announced(call(prim::Gather{axis, "index_select", wraps}, {x, spread}), "index_select", x,
                   index, axis);
}

}  // namespace

Tensor cat(const std::vector<Tensor>& tensors, int64_t dim) {
  require<ValueError>(!tensors.empty(), "cat: at least one tensor is needed");
  // As in PyTorch, an empty vector joins tensors of any rank.
  const auto counts = [](const Tensor& part) { return part.shape() != Shape{0}; };
  const auto found = std::ranges::find_if(tensors, counts);
  const Tensor& first = found != tensors.end() ? *found : tensors.front();
  require<ShapeError>(first.dim() > 0, "cat: tensors of rank 0 cannot be joined; use stack");
  const int64_t axis = normalize_dim("cat", dim, first.dim());
  DType dtype = first.dtype();
  for (const Tensor& part : tensors) dtype = promote_types(dtype, part.dtype());

  std::vector<Tensor> parts;
  parts.reserve(tensors.size());
  for (const Tensor& part : tensors) {
    if (!counts(part) && first.dim() != 1) continue;
    Shape expected = first.shape();
    if (part.dim() == first.dim()) expected[axis] = part.shape()[axis];
    require<ShapeError>(part.shape() == expected,
                        "cat: shapes may differ in dim {} alone, got {} and {}", dim, first.shape(),
                        part.shape());
    parts.push_back(part.to(dtype));
  }
  return tensel::apply(prim::Concat{axis}, parts);
}

Tensor stack(const std::vector<Tensor>& tensors, int64_t dim) {
  require<ValueError>(!tensors.empty(), "stack: at least one tensor is needed");
  const int64_t axis = normalize_dim("stack", dim, tensors[0].dim() + 1);
  std::vector<Tensor> parts;
  parts.reserve(tensors.size());
  for (const Tensor& part : tensors) {
    require<ShapeError>(part.shape() == tensors[0].shape(),
                        "stack: shapes must be equal, got {} and {}", tensors[0].shape(),
                        part.shape());
    parts.push_back(part.unsqueeze(axis));
  }
  return cat(parts, axis);
}

Tensor constant_pad(const Tensor& x, const std::vector<int64_t>& pad, Scalar value) {
  const size_t rank = x.shape().size();
  require<ShapeError>(
      pad.size() % 2 == 0 && pad.size() <= 2 * rank,
      "pad: there must be two amounts for each padded dimension, got {} for shape {}", pad.size(),
      x.shape());
  require_fits("pad", value, x.dtype());
  prim::Pad padding{x.shape(), Dims::filled(rank, 0), Dims::filled(rank, 1)};
  Tensor kept = x;
  for (size_t i = 0; i < pad.size(); i += 2) {
    constexpr int64_t kLimit = int64_t{1} << 59;
    const auto axis = static_cast<int64_t>(rank - 1 - i / 2);
    const int64_t size = x.shape()[axis];
    const int64_t before = std::clamp(pad[i], -kLimit, kLimit);
    const int64_t after = std::clamp(pad[i + 1], -kLimit, kLimit);
    const int64_t cropped = std::max<int64_t>(-before, 0);
    const int64_t length = size - cropped - std::max<int64_t>(-after, 0);
    require<ShapeError>(length >= 0,
                        "pad: cannot crop more than dim {} of shape {} holds, got {} and {}", axis,
                        x.shape(), before, after);
    if (length != size) kept = kept.narrow(axis, cropped, length);
    padding.shape[axis] = size + before + after;
    padding.starts[axis] = std::max<int64_t>(before, 0);
  }
  return call(padding, {kept, literal(value, x.dtype(), backend_of(x))});
}

Tensor gather(const Tensor& x, int64_t dim, const Tensor& index) {
  return gather_elements(x, dim, index, false);
}
Tensor gather_wrapping(const Tensor& x, int64_t dim, const Tensor& index) {
  return gather_elements(x, dim, index, true);
}
Tensor index_select(const Tensor& x, int64_t dim, const Tensor& index) {
  return gather_slices(x, dim, index, false);
}
Tensor index_select_wrapping(const Tensor& x, int64_t dim, const Tensor& index) {
  return gather_slices(x, dim, index, true);
}

Tensor dense_in_order(const Tensor& x, const Dims& order) {
  return is_contiguous(permuted(layout_of(x), order)) ? x : call(prim::Relayout{order}, x);
}

Tensor without_repeats(Tensor x, int64_t kept) {
  for (int64_t axis = 0; axis < x.dim(); ++axis) {
    if (x.stride(axis) == 0 && axis != kept) x = x.slice(axis, 0, 1);
  }
  return x;
}

Tensor blend(const Tensor& x, int64_t axis, const Tensor& places, const Tensor& weights) {
  return call(prim::Blend{axis}, {dense_in_order(x, memory_order(layout_of(x))),
                                  places.contiguous(), weights.to(x.dtype()).contiguous()});
}

Tensor wrapped_indices(const Tensor& indices, int64_t size) {
  const Tensor wide = indices.to(int64);
  return where((wide < 0) & (wide >= -size), wide + size, wide);
}

Tensor scatter(const Tensor& x, int64_t dim, const Tensor& index, const TensorOrScalar& source) {
  if (source.tensor() != nullptr)
    return scatter_into_copy("scatter", x, dim, index, *source.tensor());
  require_fits("scatter", source.scalar(), x.dtype());
  return scatter_into_copy("scatter", x, dim, index,
                           literal(source.scalar(), x.dtype(), backend_of(x), index.shape()));
}

Tensor scatter_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source) {
  return scatter_into_copy("scatter_add", x, dim, index, source, prim::Fold::Sum);
}

Tensor scatter_fold(const Tensor& x, int64_t axis, const Tensor& index, const Tensor& source,
                    prim::Fold fold) {
  return scatter_into_copy("scatter", x, axis, index, source, fold);
}

Tensor nonzero(const Tensor& x) {
  require_host_access("nonzero", x);
  std::vector<uint8_t> flags(x.numel());
  x.copy_to_host(flags.data(), bool_);
  const int64_t count = x.numel() - std::ranges::count(flags, 0);
  const Shape& shape = x.shape();
  const size_t rank = shape.size();
  const int64_t length = rank == 0 ? 1 : shape.back();
  std::vector<int64_t> coordinates(count * rank);
  std::vector<int64_t> columns(std::min(length, count) + 1);
  int64_t* next = coordinates.data();
  Dims position = Dims::filled(rank, 0);
  for (const uint8_t* row = flags.data(); next != coordinates.data() + coordinates.size();
       row += length) {
    // With no branch on the flags: each column is written, and kept by moving on.
    int64_t found = 0;
    for (int64_t column = 0; column < length; ++column) {
      columns[found] = column;
      found += row[column] != 0 ? 1 : 0;
    }
    for (size_t axis = 0; axis < rank; ++axis) {
      for (int64_t i = 0; i < found; ++i)
        next[i * rank + axis] = axis + 1 < rank ? position[axis] : columns[i];
    }
    next += found * rank;
    for (size_t axis = rank - 1; axis-- > 0 && ++position[axis] == shape[axis];) position[axis] = 0;
  }
  return tensor(coordinates, {count, x.dim()}, x.device());
}

}  // namespace tensel
