#include "onnx/operators/sliding.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/check.h"

namespace tensel::onnx {

AutoPad auto_pad_of(const Context& context) {
  const auto mode = static_cast<AutoPad>(
      context.choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"}));
  require<ValueError>(mode == AutoPad::NotSet ||
                          std::ranges::all_of(context.ints_attribute("pads"), std::logical_not<>()),
                      "'pads' and 'auto_pad' cannot be used together");
  return mode;
}

Dims spatial_attribute(const Context& context, std::string_view name, size_t count,
                       int64_t minimum) {
  const Dims values = context.ints_attribute(name);
  if (values.empty()) return Dims::filled(count, minimum);
  require<ValueError>(values.size() == count, "attribute '{}' needs {} values, got {}", name, count,
                      values);
  return spatial_option(context.op_type(), name, values, count, minimum);
}

Shape checked_spatial_shape(const Tensor& x) {
  require<ShapeError>(x.dim() >= 3, "the input must be [N, C, spatial...], got shape {}",
                      x.shape());
  return spatial_shape(x);
}

Sliding read_sliding(const Context& context, const Shape& kernel) {
  const size_t rank = kernel.size();
  const Dims pads = spatial_attribute(context, "pads", 2 * rank, 0);
  Sliding sliding{{}, pads.slice(rank, 2 * rank)};
  sliding.window.kernel = spatial_option(context.op_type(), "the kernel size", kernel, rank, 1);
  sliding.window.stride = spatial_attribute(context, "strides", rank, 1);
  sliding.window.dilation = spatial_attribute(context, "dilations", rank, 1);
  sliding.window.before = pads.slice(0, rank);
  checked_numel("the kernel", kernel);
  return sliding;
}

Sliding slide_over(const Context& context, const Shape& input, const Shape& kernel) {
  require<ShapeError>(kernel.size() == input.size(),
                      "the kernel needs a size for each of the spatial sizes {}, got {}", input,
                      kernel);
  Sliding sliding = read_sliding(context, kernel);
  prim::Window& window = sliding.window;
  window.input = input;
  const AutoPad mode = auto_pad_of(context);
  if (mode == AutoPad::SameUpper || mode == AutoPad::SameLower) {
    for (size_t axis = 0; axis < input.size(); ++axis) {
      const int64_t last = (ceil_div(input[axis], window.stride[axis]) - 1) * window.stride[axis];
      const int64_t total = std::max<int64_t>(last + reach(window, axis) - input[axis], 0);
      window.before[axis] = mode == AutoPad::SameUpper ? total / 2 : total - total / 2;
      sliding.after[axis] = total - window.before[axis];
    }
  }
  fit_output(context.op_type(), window, sliding.after,
             context.flag("ceil_mode") && mode == AutoPad::NotSet);
  return sliding;
}

}  // namespace tensel::onnx
