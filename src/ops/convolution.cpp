#include "tensel/ops/convolution.h"

#include "core/check.h"
#include "ops/apply.h"
#include "ops/observer.h"
#include "ops/window.h"
#include "tensel/ops/matmul.h"

namespace tensel {
namespace {

/// Checks what both directions share, and fills in all but the sizes of input and output.
template <class Options>
prim::Window window_for(std::string_view operation, size_t rank, const Tensor& x,
                        const Tensor& weight, const Options& options) {
  require<ShapeError>(weight.shape().size() == rank + 2 && weight.numel() > 0,
                      "{}: the weight must have {} dimensions, none empty, got {}", operation,
                      rank + 2, weight.shape());
  require<TypeError>(weight.dtype() == x.dtype(),
                     "{}: the weight must have the input's dtype {}, got {}", operation, x.dtype(),
                     weight.dtype());
  require<ValueError>(options.groups > 0 && weight.size(0) % options.groups == 0,
                      "{}: groups must divide the first size of the weight {}, got {}", operation,
                      weight.shape(), options.groups);
  prim::Window window;
  window.stride = spatial_option(operation, "stride", options.stride, rank, 1);
  window.dilation = spatial_option(operation, "dilation", options.dilation, rank, 1);
  window.before = spatial_option(operation, "padding", options.padding, rank, 0);
  window.kernel = spatial_option(operation, "the kernel size", spatial_shape(weight), rank, 1);
  return window;
}

Tensor add_channel_bias(std::string_view operation, const Tensor& y, const Tensor& bias,
                        const Tensor& x) {
  if (!bias.defined()) return like_input(y, x);
  require<ShapeError>(bias.shape() == Shape{y.size(1)}, "{}: the bias must be [{}], got {}",
                      operation, y.size(1), bias.shape());
  require<TypeError>(bias.dtype() == x.dtype(),
                     "{}: the bias must have the input's dtype {}, got {}", operation, x.dtype(),
                     bias.dtype());
  return like_input(announced(add_bias(y, bias, 1), "conv_bias", y, bias), x);
}

Tensor conv(std::string_view operation, size_t rank, const Tensor& x, const Tensor& weight,
            const Tensor& bias, const ConvOptions& options) {
  const Tensor image = batched_image(operation, x, rank);
  prim::Window window = window_for(operation, rank, x, weight, options);
  require<ShapeError>(image.size(1) == weight.size(1) * options.groups,
                      "{}: a weight {} in {} groups needs {} input channels, got shape {}",
                      operation, weight.shape(), options.groups, weight.size(1) * options.groups,
                      x.shape());
  window.input = spatial_shape(image);
  Dims after = window.before;
  if (options.same_padding) {
    require<ValueError>(
        window.stride == Dims::filled(rank, 1) && after == Dims::filled(rank, 0),
        "{}: same padding needs stride 1 and no other padding, got stride {} and padding {}",
        operation, window.stride, after);
    for (size_t axis = 0; axis < rank; ++axis) {
      window.before[axis] = (reach(window, axis) - 1) / 2;
      after[axis] = reach(window, axis) / 2;
    }
  }
  fit_output(operation, window, after, false);
  return add_channel_bias(
      operation, call(prim::Conv{window, options.groups}, {image, weight.to(image.dtype())}), bias,
      x);
}

Tensor conv_transpose(std::string_view operation, size_t rank, const Tensor& x,
                      const Tensor& weight, const Tensor& bias,
                      const ConvTransposeOptions& options) {
  const Tensor image = batched_image(operation, x, rank);
  prim::Window window = window_for(operation, rank, x, weight, options);
  require<ShapeError>(image.size(1) == weight.size(0),
                      "{}: a weight {} needs {} input channels, got shape {}", operation,
                      weight.shape(), weight.size(0), x.shape());
  const Dims extra = spatial_option(operation, "output_padding", options.output_padding, rank, 0);
  window.input = window.output =
      spatial_option(operation, "the input size", spatial_shape(image), rank, 1);
  for (size_t axis = 0; axis < rank; ++axis) {
    require<ValueError>(extra[axis] < window.stride[axis] || extra[axis] < window.dilation[axis],
                        "{}: output_padding must be below the stride or the dilation, got {} with "
                        "stride {} and dilation {}",
                        operation, extra, window.stride, window.dilation);
    window.input[axis] = (window.output[axis] - 1) * window.stride[axis] + reach(window, axis) -
                         2 * window.before[axis] + extra[axis];
    require<ShapeError>(window.input[axis] > 0, "{}: padding {} leaves no output for shape {}",
                        operation, window.before, x.shape());
  }
  return add_channel_bias(
      operation,
      call(prim::ConvInputGrad{window, options.groups}, {image, weight.to(image.dtype())}), bias,
      x);
}

}  // namespace

Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias,
              const ConvOptions& options) {
  return conv("conv1d", 1, x, weight, bias, options);
}
Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias,
              const ConvOptions& options) {
  return conv("conv2d", 2, x, weight, bias, options);
}
Tensor conv3d(const Tensor& x, const Tensor& weight, const Tensor& bias,
              const ConvOptions& options) {
  return conv("conv3d", 3, x, weight, bias, options);
}

Tensor conv_transpose1d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const ConvTransposeOptions& options) {
  return conv_transpose("conv_transpose1d", 1, x, weight, bias, options);
}
Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const ConvTransposeOptions& options) {
  return conv_transpose("conv_transpose2d", 2, x, weight, bias, options);
}
Tensor conv_transpose3d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const ConvTransposeOptions& options) {
  return conv_transpose("conv_transpose3d", 3, x, weight, bias, options);
}

}  // namespace tensel
