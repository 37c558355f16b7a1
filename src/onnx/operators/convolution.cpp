#include "onnx/operators/convolution.h"

#include <algorithm>

#include "composed/common.h"
#include "onnx/operators/sampling.h"
#include "ops/apply.h"

namespace tensel::onnx {

using namespace composed;

namespace {

/// What every convolution checks in its operands.
struct Operands {
  Tensor image;
  Tensor weight;
  int64_t groups;
};

int64_t checked_groups(const Context& context, const Tensor& x, const Tensor& weight,
                       bool is_transposed) {
  checked_spatial_shape(x);
  require<ShapeError>(weight.dim() == x.dim() && weight.numel() > 0,
                      "the weight must have {} dimensions, none empty, got shape {}", x.dim(),
                      weight.shape());
  const Dims declared = context.ints_attribute("kernel_shape");
  require<ShapeError>(declared.empty() || declared == spatial_shape(weight),
                      "'kernel_shape' must agree with the weight {}, got {}", weight.shape(),
                      declared);
  const int64_t groups = context.int_attribute("group", 1);
  require<ValueError>(groups > 0 && weight.size(0) % groups == 0,
                      "'group' must divide the first size of the weight {}, got {}", weight.shape(),
                      groups);
  const int64_t channels = is_transposed ? weight.size(0) : weight.size(1) * groups;
  require<ShapeError>(x.size(1) == channels,
                      "a weight {} in {} groups needs {} input channels, got shape {}",
                      weight.shape(), groups, channels, x.shape());
  return groups;
}

Operands checked_operands(const Context& context, const Tensor& x, const Tensor& weight,
                          bool is_transposed) {
  const int64_t groups = checked_groups(context, x, weight, is_transposed);
  require<TypeError>(weight.dtype() == x.dtype(), "the weight must be {}, got {}", x.dtype(),
                     weight.dtype());
  return {batched_image(context.op_type(), x, x.shape().size() - 2), widened(weight), groups};
}

void conv(Context& context) {
  const Tensor& x = context.input(0);
  context.set_output(
      plus_channel_bias(convolve(context, x, context.input(1)), context.optional_input(2))
          .to(x.dtype()));
}

/// The window of the convolution that this node transposes, so its input is the node's output.
prim::Window transposed_window(const Context& context, const Shape& sizes, const Shape& kernel) {
  auto [window, after] = read_sliding(context, kernel);
  const size_t rank = sizes.size();
  const Dims extra = spatial_attribute(context, "output_padding", rank, 0);
  const AutoPad mode = auto_pad_of(context);
  const bool is_same = mode == AutoPad::SameUpper || mode == AutoPad::SameLower;
  Dims wanted = context.ints_attribute("output_shape");
  // Some exporters also write the batch and the channels.
  if (wanted.size() == rank + 2) wanted = wanted.slice(2, rank + 2);
  require<ValueError>(wanted.empty() || wanted.size() == rank,
                      "'output_shape' needs {} values, got {}", rank, wanted);
  window.input = window.output = spatial_option("ConvTranspose", "the input size", sizes, rank, 1);
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t full =
        (sizes[axis] - 1) * window.stride[axis] + reach(window, axis) + extra[axis];
    int64_t& size = window.input[axis];
    size = !wanted.empty() ? wanted[axis]
           : is_same       ? sizes[axis] * window.stride[axis]
                           : full - window.before[axis] - after[axis];
    require<ShapeError>(size > 0, "the output needs positive sizes, got {}", size);
    if (wanted.empty() && !is_same) continue;
    const int64_t total = std::max<int64_t>(full - size, 0);
    window.before[axis] = mode == AutoPad::SameUpper ? total / 2 : total - total / 2;
  }
  checked_numel("ConvTranspose", window.input);
  return window;
}

void conv_transpose(Context& context) {
  const auto [image, weight, groups] =
      checked_operands(context, context.input(0), context.input(1), true);
  const prim::Window window =
      transposed_window(context, spatial_shape(image), spatial_shape(weight));
  const Tensor y = call(prim::ConvInputGrad{window, groups}, {image, weight});
  context.set_output(plus_channel_bias(y, context.optional_input(2)).to(context.input(0).dtype()));
}

/// Where each tap of each window lies along an axis of the unpadded input, as [taps, windows].
Tensor tap_places(const prim::Window& window, size_t axis, Device device) {
  const auto places = [&](const Shape& sizes, int64_t step) {
    const Tensor line =
        along(arange(sizes[axis], device) * step, static_cast<int64_t>(axis), std::ssize(sizes));
    return line.expand(sizes).flatten();
  };
  return places(window.kernel, window.dilation[axis]).unsqueeze(1) +
         (places(window.output, window.stride[axis]) - window.before[axis]);
}

void col2im(Context& context) {
  const Tensor& x = context.input(0);
  const Shape sizes = context.host_ints(1);
  require<ShapeError>(!sizes.empty(), "the image needs at least one dimension");
  const int64_t pixels = checked_numel("Col2Im", sizes);
  const prim::Window window = slide_over(context, sizes, context.host_ints(2)).window;
  const int64_t taps = window.kernel.product();
  const int64_t windows = checked_numel("Col2Im", window.output);
  require<ShapeError>(x.dim() == 3 && x.size(1) % taps == 0 && x.size(2) == windows,
                      "the input must be [N, C * {}, {}], got {}", taps, windows, x.shape());
  Tensor targets = zeros({}, {int64, x.device()});
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const Tensor places = tap_places(window, axis, x.device());
    targets = where((targets < 0) | (places < 0) | (places >= sizes[axis]), -1,
                    targets * sizes[axis] + places);
  }
  // Place 0 collects what falls on the padding.
  Shape shape{x.size(0), x.size(1) / taps};
  const Tensor sums =
      index_add(zeros({shape[0], shape[1], pixels + 1}, options_of(x)), 2, targets.flatten() + 1,
                x.reshape({shape[0], shape[1], taps * windows}));
  shape.append(sizes);
  context.set_output(sums.slice(2, 1).reshape(shape));
}

void deform_conv(Context& context) {
  const auto [image, weight, groups] =
      checked_operands(context, context.input(0), context.input(1), false);
  const prim::Window window =
      slide_over(context, spatial_shape(image), spatial_shape(weight)).window;
  const int64_t batch = image.size(0);
  const int64_t rank = image.dim() - 2;
  const int64_t parts = context.int_attribute("offset_group", 1);
  require<ValueError>(parts > 0 && image.size(1) % parts == 0,
                      "'offset_group' must divide the {} channels, got {}", image.size(1), parts);
  const int64_t taps = window.kernel.product();
  const int64_t windows = checked_numel("DeformConv", window.output);
  const auto output_shaped = [&](int64_t channels) {
    Shape shape{batch, channels};
    shape.append(window.output);
    return shape;
  };
  require_shape("DeformConv", "the offset", context.input(2), output_shaped(parts * taps * rank));

  // Each part of the channels is sampled as an image of its own.
  const Tensor offsets = widened(context.input(2)).reshape({batch * parts, taps, rank, windows});
  std::vector<Taps> axes;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Tensor places = offsets.select(2, axis) + tap_places(window, axis, image.device());
    axes.push_back(linear_taps(places));
  }
  const Tensor images = unflatten(image, 1, {parts, image.size(1) / parts}).flatten(0, 1);
  Tensor samples = Pixels(images, Pixels::Outside::Zero)
                       .sample(along(arange(batch * parts, image.device()), 0, 3), axes);
  if (context.has_input(4)) {
    require_shape("DeformConv", "the mask", context.input(4), output_shaped(parts * taps));
    samples = samples * context.input(4).reshape({batch * parts, taps, windows, 1});
  }
  const int64_t depth = weight.size(1) * taps;
  const Tensor columns = movedim(samples, 3, 1).reshape({batch, groups, depth, windows});
  const Tensor y = matmul(weight.reshape({groups, weight.size(0) / groups, depth}), columns);
  context.set_output(
      plus_channel_bias(y.reshape(output_shaped(weight.size(0))), context.optional_input(3))
          .to(context.input(0).dtype()));
}

void causal_conv_with_state(Context& context) {
  const Tensor& x = context.input(0);
  const Tensor& weight = context.input(1);
  require<ShapeError>(x.dim() == 3 && weight.dim() == 3 && weight.size(0) == x.size(1) &&
                          weight.size(1) == 1 && weight.size(2) > 0,
                      "the input and the weight must be [N, C, L] and [C, 1, K], got {} and {}",
                      x.shape(), weight.shape());
  const Dims dilation =
      spatial_option(context.op_type(), "dilation", {context.int_attribute("dilation", 1)}, 1, 1);
  const bool is_activated = context.choice("activation", {"none", "silu", "swish"}) != 0;
  const Shape state{x.size(0), x.size(1), (weight.size(2) - 1) * dilation[0]};
  const Tensor past = context.has_input(3) ? context.input(3) : zeros(state, options_of(x));
  require_shape(context.op_type(), "the past state", past, state);
  const Tensor history = cat({past, x}, 2);
  context.set_output(1, history.slice(2, x.size(2)));
  if (x.numel() == 0) return context.set_output(x);
  const Tensor y = plus_channel_bias(
      conv1d(widened(history), widened(weight), {}, {.dilation = dilation, .groups = x.size(1)}),
      context.optional_input(2));
  context.set_output((is_activated ? silu(y) : y).to(x.dtype()));
}

}  // namespace

Sliding convolution_sliding(const Context& context, const Tensor& x, const Tensor& weight) {
  checked_groups(context, x, weight, false);
  return slide_over(context, spatial_shape(x), spatial_shape(weight));
}

Tensor convolve(const Context& context, const Tensor& x, const Tensor& weight) {
  const Operands checked = checked_operands(context, x, weight, false);
  const prim::Window window = slide_over(context, spatial_shape(x), spatial_shape(weight)).window;
  return call(prim::Conv{window, checked.groups}, {checked.image, checked.weight});
}

Tensor plus_channel_bias(const Tensor& y, const Tensor& bias) {
  return bias.defined() ? add_bias(y, bias, 1) : y;
}

Operators convolution_operators() {
  static constexpr Operator kTable[] = {
      {"Conv", 1, conv, "xxx", "auto_pad dilations group kernel_shape pads strides"},
      {"ConvTranspose", 1, conv_transpose, "xxx",
       "auto_pad dilations group kernel_shape output_padding output_shape pads strides"},
      {"DeformConv", 19, deform_conv, "xxxxx",
       "dilations group kernel_shape offset_group pads strides"},
      {"Col2Im", 18, col2im, "xhh", "dilations pads strides"},
      {"CausalConvWithState", 27, causal_conv_with_state, "xxxx", "activation", 28},
      {"CausalConvWithState", 29, causal_conv_with_state, "xxxx", "activation dilation"},
  };
  return kTable;
}

}  // namespace tensel::onnx
