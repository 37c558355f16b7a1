// Reading and writing at computed places.

#include <array>

#include "composed/common.h"
#include "onnx/operators/arguments.h"
#include "ops/movement.h"

namespace tensel::onnx {
namespace {

using composed::along;

/// `wrapped_indices` of a matrix, which fails for one out of range, by a look-up in a broadcast
/// zero.
Tensor checked_indices(const Tensor& indices, int64_t size) {
  const Tensor wrapped = wrapped_indices(indices, size);
  const Tensor nothing = zeros({1, 1}, options_of(wrapped)).expand({indices.size(0), size});
  return wrapped + gather(nothing, 1, wrapped);
}

void gather_slices(Context& context) {
  const Tensor& x = context.input(0);
  const Tensor& indices = typed_input(context, 1, Takes::Index);
  const int64_t axis = axis_attribute(context, x.dim(), 0);
  Shape shape = x.shape().slice(0, axis);
  shape.append(indices.shape());
  shape.append(x.shape().slice(axis + 1, x.dim()));
  const std::optional<Scalar> known = constant_scalar(context, 1);
  const Tensor slices = known ? x.select(axis, known->to<int64_t>())
                              : index_select_wrapping(x, axis, indices.flatten());
  context.set_output(slices.reshape(shape));
}

void gather_elements(Context& context) {
  const Tensor& x = context.input(0);
  const int64_t axis = axis_attribute(context, x.dim(), 0);
  context.set_output(gather_wrapping(x, axis, typed_input(context, 1, Takes::Index)));
}

/// Tuples of coordinates as one look-up along one axis.
struct Tuples {
  /// The data with its batch axes and its indexed axes merged into a new first one.
  Tensor rows;
  /// A vector of indices into `rows`.
  Tensor places;
  /// The shape of all that the tuples name.
  Shape shape;
};

Tuples resolve_tuples(const Context& context, int64_t batch_rank) {
  const Tensor& x = context.input(0);
  const Tensor& indices = typed_input(context, 1, Takes::Index);
  require<ShapeError>(batch_rank >= 0 && batch_rank < indices.dim() &&
                          indices.size(-1) <= x.dim() - batch_rank &&
                          indices.shape().slice(0, batch_rank) == x.shape().slice(0, batch_rank),
                      "indices of shape {} do not fit data of shape {} with {} batch axes",
                      indices.shape(), x.shape(), batch_rank);
  const int64_t end = batch_rank + indices.size(-1);
  const Shape outer = indices.shape().slice(0, indices.dim() - 1);
  const int64_t batches = outer.slice(0, batch_rank).product();
  const Shape grid{batches, outer.slice(batch_rank, outer.size()).product()};
  Tensor places = arange(batches, x.device()).unsqueeze(1).expand(grid);
  for (int64_t axis = batch_rank; axis < end; ++axis) {
    const Tensor coordinates = indices.select(-1, axis - batch_rank).reshape(grid);
    places = addcmul(checked_indices(coordinates, x.size(axis)), places, x.size(axis));
  }
  const Shape inner = x.shape().slice(end, x.dim());
  Shape shape = outer;
  shape.append(inner);
  return {x.reshape({x.shape().slice(0, end).product(), inner.product()}), places.flatten(), shape};
}

void gather_tuples(Context& context) {
  const Tuples tuples = resolve_tuples(context, context.int_attribute("batch_dims", 0));
  context.set_output(index_select(tuples.rows, 0, tuples.places).reshape(tuples.shape));
}

/// The mean of each element and its updates. Integers round down.
Tensor scatter_averaged(const Tensor& x, int64_t axis, const Tensor& indices,
                        const Tensor& updates) {
  require<TypeError>(x.dtype() != bool_, "a mean needs numbers, got bool");
  const DType wide = is_floating_point(x.dtype()) ? float64 : is_signed(x.dtype()) ? int64 : uint64;
  const Tensor one = ones({}, {wide, x.device()});
  const Tensor counts =
      scatter_add(one.expand(x.shape()), axis, indices, one.expand(indices.shape()));
  const auto total = [&](const Tensor& start, const Tensor& added) {
    return scatter_add(start, axis, indices, added);
  };
  const Tensor start = x.to(wide);
  const Tensor added = updates.to(wide);
  if (wide == float64) return (total(start, added) / counts).to(x.dtype());
  // Quotients and remainders are summed apart, since the sum itself could overflow.
  const Tensor shares = gather(counts, axis, indices);
  return (total(floor_divide(start, counts), floor_divide(added, shares)) +
          floor_divide(total(start % counts, added % shares), counts))
      .to(x.dtype());
}

/// `indices` broadcast to `updates`.
Tensor scatter_reduced(const Context& context, const Tensor& x, int64_t axis, const Tensor& indices,
                       const Tensor& updates) {
  const Tensor places = indices.expand(updates.shape());
  const size_t mode = context.choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  if (mode == 0) return scatter(x, axis, places, updates);
  if (mode == 5) return scatter_averaged(x, axis, places, updates);
  constexpr std::array kFolds{prim::Fold::Sum, prim::Fold::Prod, prim::Fold::Max, prim::Fold::Min};
  return scatter_fold(x, axis, places, updates, kFolds[mode - 1]);
}

const Tensor& updates_input(const Context& context, size_t index, const Shape& shape) {
  const Tensor& updates = input_like(context, index, context.input(0));
  require<ShapeError>(updates.shape() == shape, "the updates must have shape {}, got {}", shape,
                      updates.shape());
  return updates;
}

void scatter_elements(Context& context) {
  const Tensor& x = context.input(0);
  const Tensor& indices = ranked_input(context, 1, x.dim(), Takes::Index);
  const int64_t axis = axis_attribute(context, x.dim(), 0);
  context.set_output(scatter_reduced(context, x, axis, wrapped_indices(indices, x.size(axis)),
                                     updates_input(context, 2, indices.shape())));
}

void scatter_tuples(Context& context) {
  const auto [rows, places, shape] = resolve_tuples(context, 0);
  const Tensor updates = updates_input(context, 2, shape).reshape({places.numel(), rows.size(1)});
  context.set_output(scatter_reduced(context, rows, 0, places.unsqueeze(1), updates)
                         .reshape(context.input(0).shape()));
}

void tensor_scatter(Context& context) {
  const Tensor& cache = context.input(0);
  const int64_t axis = axis_attribute(context, cache.dim(), -2);
  require<ValueError>(axis > 0, "the sequence axis must not be the batch axis");
  Shape shape = cache.shape();
  shape[axis] = ranked_input(context, 1, cache.dim()).size(axis);
  require<ShapeError>(shape[axis] <= cache.size(axis), "a cache of length {} cannot take {} steps",
                      cache.size(axis), shape[axis]);
  Tensor places = along(arange(shape[axis], cache.device()), axis, cache.dim());
  if (context.has_input(2)) {
    const Tensor& starts = typed_input(context, 2, Takes::Index);
    require<ShapeError>(starts.shape() == Shape{shape[0]},
                        "the write indices must have shape [{}], got {}", shape[0], starts.shape());
    places = places + along(starts, 0, cache.dim());
  }
  if (context.choice("mode", {"linear", "circular"}) == 1) places = places % cache.size(axis);
  context.set_output(scatter(cache, axis, places.expand(shape), updates_input(context, 1, shape)));
}

void encode_one_hot(Context& context) {
  Tensor indices = typed_input(context, 0, Takes::Numbers).to(int64);
  const auto depth = context.host_scalar(1).to<int64_t>();
  require<ValueError>(depth > 0, "the depth must be positive, got {}", depth);
  const Tensor& values = context.input(2);
  require<ShapeError>(values.shape() == Shape{2}, "the values must have shape [2], got {}",
                      values.shape());
  // Before version 11 a negative index names no class.
  if (context.opset() >= 11) indices = wrapped_indices(indices, depth);
  const int64_t axis = axis_attribute(context, indices.dim() + 1, -1);
  const Tensor classes = along(arange(depth, indices.device()), axis, indices.dim() + 1);
  context.set_output(where(indices.unsqueeze(axis) == classes, values[1], values[0]));
}

}  // namespace

Operators indexing_operators() {
  static constexpr Operator kTable[] = {
      {"Gather", 1, gather_slices, "xs", "axis"},
      {"GatherElements", 11, gather_elements, "xs", "axis"},
      {"GatherND", 11, gather_tuples, "xs", "batch_dims"},
      {"Scatter", 9, scatter_elements, "xsx", "axis"},
      {"ScatterElements", 11, scatter_elements, "xsx", "axis reduction"},
      {"ScatterND", 11, scatter_tuples, "xsx", "reduction"},
      {"TensorScatter", 24, tensor_scatter, "xxs", "axis mode"},
      {"OneHot", 9, encode_one_hot, "shs", "axis"},
  };
  return kTable;
}

}  // namespace tensel::onnx
