// Padding, masking and rearranging.

#include <algorithm>
#include <array>

#include "composed/common.h"
#include "onnx/operators/arguments.h"

namespace tensel::onnx {
namespace {

using composed::along;

/// The amounts before and after each axis. A negative one crops.
struct Margins {
  explicit Margins(int64_t rank) : before(Dims::filled(rank, 0)), after(before) {}

  Dims before;
  Dims after;
};

/// Applies the negative margins as a view, and sets them to 0. Cropping past the end of `x` takes
/// from the other margin.
Tensor crop(Tensor x, Margins& margins) {
  constexpr int64_t kLimit = int64_t{1} << 60;
  for (int64_t axis = 0; axis < x.dim(); ++axis) {
    const int64_t size = x.size(axis);
    const int64_t before = std::clamp(margins.before[axis], -kLimit, kLimit);
    const int64_t after = std::clamp(margins.after[axis], -kLimit, kLimit);
    const int64_t total = before + size + after;
    require<ShapeError>(total >= 0, "cannot crop axis {} of size {} with pads {} and {}", axis,
                        size, margins.before[axis], margins.after[axis]);
    if (before < 0 || after < 0)
      x = x.slice(axis, std::max<int64_t>(-before, 0), std::max<int64_t>(size + after, 0));
    margins.before[axis] = std::clamp<int64_t>(before, 0, total);
    margins.after[axis] = total - margins.before[axis] - x.size(axis);
  }
  return x;
}

Tensor pad_with(const Tensor& x, const Margins& margins, Scalar value) {
  std::vector<int64_t> amounts;
  for (int64_t axis = x.dim(); axis-- > 0;)
    amounts.insert(amounts.end(), {margins.before[axis], margins.after[axis]});
  const bool pads = std::ranges::any_of(amounts, [](int64_t amount) { return amount != 0; });
  return pads ? constant_pad(x, amounts, value) : x;
}

/// Extends one axis with its own elements, by any amount.
Tensor extend(const Tensor& x, int64_t axis, int64_t before, int64_t after, PadMode mode) {
  if (before == 0 && after == 0) return x;
  const int64_t size = x.size(axis);
  require<ShapeError>(size > 0, "only constant padding can extend the empty axis {}", axis);
  if (std::max(before, after) < size || mode == PadMode::Replicate)
    return movedim(pad(movedim(x, axis, -1), {before, after}, mode), -1, axis);
  const Tensor places = arange(-before, size + after, 1, x.device());
  if (mode == PadMode::Circular || size == 1) return index_select(x, axis, places % size);
  const int64_t last = size - 1;
  return index_select(x, axis, last - abs(places % (2 * last) - last));
}

Tensor pad_constant(const Context& context, const Tensor& x, const Margins& margins) {
  const Tensor value = scalar_input_like(context, 2, x);
  if (!value.defined()) return pad_with(x, margins, context.float_attribute("value", 0));
  if (const auto known = constant_scalar(context, 2)) return pad_with(x, margins, *known);
  const Tensor inside = pad_with(ones({}, {bool_, x.device()}).expand(x.shape()), margins, false);
  return where(inside, pad_with(x, margins, 0), value);
}

void pad_axes(Context& context) {
  const int64_t rank = context.input(0).dim();
  const Dims axes =
      context.has_input(3) ? resolve_axes(host_list(context, 3), rank) : first_axes(rank);
  const auto amounts = attribute_or_input(context, "pads", 1).value_or(std::vector<int64_t>());
  require<ShapeError>(amounts.size() == 2 * axes.size(), "{} axes need {} pads, got {}",
                      axes.size(), 2 * axes.size(), amounts.size());
  Margins margins(rank);
  for (size_t i = 0; i < axes.size(); ++i) {
    margins.before[axes[i]] = amounts[i];
    margins.after[axes[i]] = amounts[axes.size() + i];
  }
  constexpr std::array kModes{PadMode::Constant, PadMode::Reflect, PadMode::Replicate,
                              PadMode::Circular};
  const PadMode mode = kModes[context.choice("mode", {"constant", "reflect", "edge", "wrap"})];
  Tensor x = crop(context.input(0), margins);
  if (mode == PadMode::Constant) return context.set_output(pad_constant(context, x, margins));
  for (int64_t axis = rank; axis-- > 0;)
    x = extend(x, axis, margins.before[axis], margins.after[axis], mode);
  context.set_output(x);
}

void center_crop_pad(Context& context) {
  const Tensor& x = context.input(0);
  const Dims axes = context.has_attribute("axes")
                        ? resolve_axes(context.ints_attribute("axes"), x.dim())
                        : first_axes(x.dim());
  const Shape sizes = host_list(context, 1);
  require<ShapeError>(sizes.size() == axes.size(), "each of the axes {} needs a size, got {}", axes,
                      sizes);
  checked_numel("pad", sizes);
  Margins margins(x.dim());
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t growth = sizes[i] - x.size(axes[i]);
    margins.before[axes[i]] = growth / 2;
    margins.after[axes[i]] = growth - growth / 2;
  }
  const Tensor kept = crop(x, margins);
  context.set_output(pad_with(kept, margins, 0));
}

void triangle(Context& context) {
  const Tensor& x = context.input(0);
  require<ShapeError>(x.dim() >= 2, "the input must have rank 2 or more, got shape {}", x.shape());
  const Tensor columns = arange(x.size(-1), x.device());
  Tensor diagonal = arange(x.size(-2), x.device()).unsqueeze(1);
  if (context.has_input(1))
    diagonal = diagonal + clamp(scalar_input_like(context, 1, columns), -x.size(-2), x.size(-1));
  const Tensor kept = context.flag("upper", true) ? columns >= diagonal : columns <= diagonal;
  // `false` is the zero that promotes no dtype.
  context.set_output(where(kept, x, false));
}

int64_t block_size(const Context& context) {
  const int64_t block = context.int_attribute("blocksize");
  require<ValueError>(block > 0 && block <= INT32_MAX, "'blocksize' must be from 1 to {}, got {}",
                      INT32_MAX, block);
  return block;
}

/// True if a pixel's place in its block is the major part of the channel index.
bool is_block_major(const Context& context) { return context.choice("mode", {"DCR", "CRD"}) == 0; }

void depth_to_space(Context& context) {
  const Tensor& x = ranked_input(context, 0, 4);
  const int64_t block = block_size(context);
  require<ShapeError>(x.size(1) % (block * block) == 0,
                      "the channels must be a multiple of {} squared, got shape {}", block,
                      x.shape());
  const int64_t channels = x.size(1) / (block * block);
  const Tensor blocks = is_block_major(context)
                            ? unflatten(x, 1, {block, block, channels}).permute({0, 3, 4, 1, 5, 2})
                            : unflatten(x, 1, {channels, block, block}).permute({0, 1, 4, 2, 5, 3});
  context.set_output(blocks.reshape({x.size(0), channels, x.size(2) * block, x.size(3) * block}));
}

void space_to_depth(Context& context) {
  const Tensor& x = ranked_input(context, 0, 4);
  const int64_t block = block_size(context);
  require<ShapeError>(x.size(2) % block == 0 && x.size(3) % block == 0,
                      "the height and width must be multiples of {}, got shape {}", block,
                      x.shape());
  const Tensor blocks =
      x.reshape({x.size(0), x.size(1), x.size(2) / block, block, x.size(3) / block, block});
  const Dims order = is_block_major(context) ? Dims{0, 3, 5, 1, 2, 4} : Dims{0, 1, 3, 5, 2, 4};
  context.set_output(blocks.permute(order).flatten(1, 3));
}

void reverse_sequence(Context& context) {
  const Tensor& x = context.input(0);
  const int64_t time = context.int_attribute("time_axis", 0);
  const int64_t batch = context.int_attribute("batch_axis", 1);
  require<ValueError>((time == 0 || time == 1) && batch == 1 - time,
                      "the time and batch axes must be 0 and 1, got {} and {}", time, batch);
  const Tensor& given = typed_input(context, 1, Takes::Index);
  require<ShapeError>(x.dim() >= 2 && given.shape() == Shape{x.size(batch)},
                      "each sequence needs a length, got shape {} for shape {}", given.shape(),
                      x.shape());
  const Tensor lengths = along(given.to(int64), batch, x.dim());
  const Tensor steps = along(arange(x.size(time), x.device()), time, x.dim());
  // A length that is too large or negative gives an index that `gather` refuses.
  const Tensor sources = where((steps < lengths) | (lengths < 0), lengths - 1 - steps, steps);
  context.set_output(gather(x, time, sources.expand(x.shape())));
}

}  // namespace

Operators layout_operators() {
  static constexpr Operator kTable[] = {
      {"Pad", 2, pad_axes, "x", "mode pads value", 10},
      {"Pad", 11, pad_axes, "xhsh", "mode"},
      {"CenterCropPad", 18, center_crop_pad, "xh", "axes"},
      {"Trilu", 14, triangle, "xs", "upper"},
      {"DepthToSpace", 1, depth_to_space, "x", "blocksize mode"},
      {"SpaceToDepth", 1, space_to_depth, "x", "blocksize mode"},
      {"ReverseSequence", 10, reverse_sequence, "xs", "batch_axis time_axis"},
  };
  return kTable;
}

}  // namespace tensel::onnx
