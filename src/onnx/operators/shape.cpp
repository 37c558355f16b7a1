// Shapes, views, and joining and splitting.

#include <algorithm>

#include "core/arithmetic.h"
#include "onnx/operators/arguments.h"

namespace tensel::onnx {
namespace {

void pass_on(Context& context) { context.set_output(context.value(0)); }

void shape_of(Context& context) {
  const Tensor& x = context.input(0);
  const auto bound = [&](std::string_view name, int64_t fallback) {
    const int64_t axis = context.int_attribute(name, fallback);
    return std::clamp<int64_t>(axis < 0 ? axis + x.dim() : axis, 0, x.dim());
  };
  const int64_t start = bound("start", 0);
  const int64_t* sizes = x.shape().begin();
  context.set_output(
      tensor(std::vector(sizes + start, sizes + std::max(start, bound("end", x.dim())))));
}

void size_of(Context& context) { context.set_output(full({}, context.input(0).numel())); }

void reshape_to(Context& context) {
  const Tensor& x = context.input(0);
  const Shape asked = host_list(context, 1);
  Shape shape = asked;
  // The copied sizes cancel out, so that -1 has a value even beside an empty batch.
  Shape uncopied_from = x.shape();
  Shape uncopied_to = asked;
  const bool copies_zeros = !context.flag("allowzero");
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 0 || !copies_zeros) continue;
    require<ShapeError>(axis < x.shape().size(),
                        "a size of 0 must have an input size to copy, got {} for shape {}", asked,
                        x.shape());
    shape[axis] = x.shape()[axis];
    uncopied_from[axis] = uncopied_to[axis] = 1;
  }
  const auto unknown = static_cast<size_t>(std::ranges::find(shape, -1) - shape.begin());
  if (x.numel() == 0 && unknown < shape.size()) {
    uncopied_to[unknown] = 1;
    const int64_t known = checked_numel("reshape", uncopied_to);
    if (known > 0 && uncopied_from.product() % known == 0)
      shape[unknown] = uncopied_from.product() / known;
  }
  context.set_output(x.reshape(shape));
}

void flatten_to_matrix(Context& context) {
  const Tensor& x = context.input(0);
  const int64_t asked = context.int_attribute("axis", 1);
  const int64_t axis = asked == x.dim() ? asked : resolve_axis(asked, x.dim());
  context.set_output(
      x.reshape({x.shape().slice(0, axis).product(), x.shape().slice(axis, x.dim()).product()}));
}

void drop_axes(Context& context) {
  const Tensor& x = context.input(0);
  const Dims axes = resolve_axes(
      attribute_or_input(context, "axes", 1).value_or(std::vector<int64_t>()), x.dim());
  for (const int64_t axis : axes) {
    require<ShapeError>(x.size(axis) == 1, "axis {} must have size 1, got shape {}", axis,
                        x.shape());
  }
  context.set_output(x.squeeze(axes));
}

void insert_axes(Context& context) {
  const Tensor& x = context.input(0);
  const auto asked = attribute_or_input(context, "axes", 1);
  if (!asked) fail<ValueError>("the axes are required");
  const int64_t rank = x.dim() + std::ssize(*asked);
  const Dims axes = resolve_axes(*asked, rank);
  Shape shape = x.shape();
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (axes.contains(axis)) shape.insert(axis, 1);
  }
  context.set_output(x.reshape(shape));
}

void permute_axes(Context& context) {
  const Tensor& x = context.input(0);
  Dims order = first_axes(x.dim());
  std::ranges::reverse(order);
  context.set_output(
      x.permute(context.has_attribute("perm") ? context.ints_attribute("perm") : order));
}

void broadcast(Context& context) {
  const Tensor& x = context.input(0);
  const Shape shape = host_list(context, 1);
  checked_numel("expand", shape);
  context.set_output(x.expand(broadcast_shapes("expand", x.shape(), shape)));
}

void tile_axes(Context& context) {
  const Tensor& x = context.input(0);
  const Dims repeats = host_list(context, 1);
  require<ShapeError>(repeats.size() == x.shape().size(),
                      "each axis needs a count, got {} for shape {}", repeats, x.shape());
  context.set_output(repeat(x, repeats));
}

void concatenate(Context& context) {
  const std::vector<Tensor> parts = context.inputs();
  for (size_t i = 1; i < parts.size(); ++i) input_like(context, i, parts[0]);
  const int64_t axis = context.int_attribute("axis");
  if (parts.size() > 1) return context.set_output(cat(parts, axis));
  resolve_axis(axis, parts[0].dim());
  context.set_output(parts[0]);
}

std::vector<int64_t> split_sizes(const Context& context, int64_t total) {
  const auto count = static_cast<int64_t>(context.output_count());
  const bool is_counted = context.has_attribute("num_outputs");
  if (const auto given = attribute_or_input(context, "split", 1)) {
    require<ValueError>(!is_counted, "give the sizes or 'num_outputs', not both");
    require<ValueError>(std::ssize(*given) == count, "{} outputs need as many sizes, got {}", count,
                        given->size());
    return *given;
  }
  require<ValueError>(count > 0 && context.int_attribute("num_outputs", count) == count,
                      "'num_outputs' must be the number of outputs, {}, and positive", count);
  std::vector<int64_t> sizes(count, ceil_div(total, count));
  sizes.back() -= sizes[0] * count - total;
  require<ShapeError>(is_counted ? sizes.back() >= 0 : total % count == 0,
                      "a size of {} does not divide into {} parts", total, count);
  return sizes;
}

void split_axis(Context& context) {
  const Tensor& x = context.input(0);
  const int64_t axis = axis_attribute(context, x.dim(), 0);
  size_t index = 0;
  for (const Tensor& part : split_with_sizes(x, split_sizes(context, x.size(axis)), axis))
    context.set_output(index++, part);
}

void slice_axes(Context& context) {
  Tensor x = context.input(0);
  const auto starts = attribute_or_input(context, "starts", 1);
  const auto ends = attribute_or_input(context, "ends", 2);
  if (!starts || !ends) fail<ValueError>("the starts and the ends are required");
  const size_t count = starts->size();
  const auto named = attribute_or_input(context, "axes", 3);
  const Dims axes = resolve_axes(named ? *named : first_axes(count), x.dim());
  const Dims steps = context.has_input(4) ? host_list(context, 4) : Dims::filled(count, 1);
  require<ShapeError>(ends->size() == count && axes.size() == count && steps.size() == count,
                      "starts, ends, axes and steps must be equally long, got {}, {}, {} and {}",
                      count, ends->size(), axes.size(), steps.size());
  for (size_t i = 0; i < count; ++i) {
    // Unlike in Python, a backward slice that starts before the first element includes it.
    x = x.slice(axes[i], std::max((*starts)[i], -x.size(axes[i])), (*ends)[i], steps[i]);
  }
  context.set_output(x);
}

}  // namespace

Operators shape_operators() {
  static constexpr Operator kTable[] = {
      {"Identity", 1, pass_on},
      {"Shape", 1, shape_of, "m", "start end"},
      {"Size", 1, size_of, "m"},
      {"Reshape", 5, reshape_to, "xh", "allowzero"},
      {"Flatten", 1, flatten_to_matrix, "x", "axis"},
      {"Squeeze", 1, drop_axes, "x", "axes", 12},
      {"Squeeze", 13, drop_axes, "xh"},
      {"Unsqueeze", 1, insert_axes, "x", "axes", 12},
      {"Unsqueeze", 13, insert_axes, "xh"},
      {"Transpose", 1, permute_axes, "x", "perm"},
      {"Expand", 8, broadcast, "xh"},
      {"Tile", 6, tile_axes, "xh"},
      {"Concat", 4, concatenate, "x*", "axis"},
      {"Split", 2, split_axis, "x", "axis split", 12},
      {"Split", 13, split_axis, "xh", "axis num_outputs"},
      {"Slice", 1, slice_axes, "x", "starts ends axes", 9},
      {"Slice", 10, slice_axes, "xhhhh"},
  };
  return kTable;
}

}  // namespace tensel::onnx
