#include "tensel/nn/convolution.h"

#include "nn/layer_support.h"

namespace tensel::nn {
namespace {

template <class Options>
using Convolution = Tensor (*)(const Tensor&, const Tensor&, const Tensor&, const Options&);

/// The settings that both kinds of convolution have, checked, with a value for each dimension.
struct Geometry {
  Dims kernel, stride, padding, dilation;
  std::string settings;
};

template <class Options>
Geometry geometry_of(const char* name, size_t rank, int64_t in_channels, int64_t out_channels,
                     const IntList& kernel_size, const Options& options) {
  require_at_least(name, "in_channels", in_channels, 1);
  require_at_least(name, "out_channels", out_channels, 1);
  require_at_least(name, "groups", options.groups, 1);
  require<ValueError>(in_channels % options.groups == 0 && out_channels % options.groups == 0,
                      "{}: groups must divide in_channels and out_channels, got {}, {} and {}",
                      name, options.groups, in_channels, out_channels);
  const Dims kernel = per_dimension(name, "kernel_size", kernel_size, rank, 1);
  const Dims stride = per_dimension(name, "stride", options.stride, rank, 1);
  const Dims padding = per_dimension(name, "padding", options.padding, rank, 0);
  const Dims dilation = per_dimension(name, "dilation", options.dilation, rank, 1);
  std::string settings =
      fmt::format("{}, {}, kernel_size={}, stride={}", in_channels, out_channels, kernel, stride);
  if (padding != Dims::filled(rank, 0)) settings += fmt::format(", padding={}", padding);
  if (dilation != Dims::filled(rank, 1)) settings += fmt::format(", dilation={}", dilation);
  if (options.groups != 1) settings += fmt::format(", groups={}", options.groups);
  if (!options.bias) settings += ", bias=False";
  return {kernel, stride, padding, dilation, settings};
}

Shape weight_shape(int64_t first, int64_t second, const Dims& kernel) {
  Shape shape{first, second};
  shape.append(kernel);
  return shape;
}

/// The amounts that `pad` takes to do a convolution's padding.
std::vector<int64_t> pad_amounts(const Geometry& geometry, bool same_padding) {
  std::vector<int64_t> amounts;
  for (size_t i = geometry.kernel.size(); i-- > 0;) {
    const int64_t total =
        same_padding ? geometry.dilation[i] * (geometry.kernel[i] - 1) : 2 * geometry.padding[i];
    amounts.insert(amounts.end(), {total / 2, total - total / 2});
  }
  return amounts;
}

Layer conv_layer(const char* name, size_t rank, Convolution<ConvOptions> convolve,
                 int64_t in_channels, int64_t out_channels, const IntList& kernel_size,
                 const ConvLayerOptions& options) {
  Geometry geometry = geometry_of(name, rank, in_channels, out_channels, kernel_size, options);
  if (options.same_padding) {
    require<ValueError>(
        geometry.stride == Dims::filled(rank, 1) && geometry.padding == Dims::filled(rank, 0),
        "{}: same padding needs stride 1 and no other padding, got {} and {}", name,
        geometry.stride, geometry.padding);
    geometry.settings += ", padding='same'";
  }
  ConvOptions call{
      .stride = geometry.stride, .dilation = geometry.dilation, .groups = options.groups};
  std::vector<int64_t> amounts;
  const PadMode mode = options.padding_mode;
  if (mode == PadMode::Constant) {
    call.padding = geometry.padding;
    call.same_padding = options.same_padding;
  } else {
    constexpr const char* kModes[] = {"zeros", "reflect", "replicate", "circular"};
    geometry.settings += fmt::format(", padding_mode='{}'", kModes[static_cast<size_t>(mode)]);
    amounts = pad_amounts(geometry, options.same_padding);
  }
  Layer layer(name, geometry.settings, [=](const Module& self, const Tensor& x) {
    return convolve(amounts.empty() ? x : pad(x, amounts, mode), self.get_parameter("weight"),
                    self.get_parameter("bias"), call);
  });
  add_weight_and_bias(layer,
                      weight_shape(out_channels, in_channels / options.groups, geometry.kernel),
                      out_channels, options.bias);
  return layer;
}

Layer transposed_layer(const char* name, size_t rank, Convolution<ConvTransposeOptions> convolve,
                       int64_t in_channels, int64_t out_channels, const IntList& kernel_size,
                       const ConvTransposeLayerOptions& options) {
  Geometry geometry = geometry_of(name, rank, in_channels, out_channels, kernel_size, options);
  const Dims extra = per_dimension(name, "output_padding", options.output_padding, rank, 0);
  for (size_t i = 0; i < rank; ++i) {
    require<ValueError>(extra[i] < geometry.stride[i] || extra[i] < geometry.dilation[i],
                        "{}: output_padding must be below stride or dilation, got {}, {} and {}",
                        name, extra, geometry.stride, geometry.dilation);
  }
  if (extra != Dims::filled(rank, 0))
    geometry.settings += fmt::format(", output_padding={}", extra);
  const ConvTransposeOptions call{.stride = geometry.stride,
                                  .padding = geometry.padding,
                                  .output_padding = extra,
                                  .groups = options.groups,
                                  .dilation = geometry.dilation};
  Layer layer(name, geometry.settings, [=](const Module& self, const Tensor& x) {
    return convolve(x, self.get_parameter("weight"), self.get_parameter("bias"), call);
  });
  add_weight_and_bias(layer,
                      weight_shape(in_channels, out_channels / options.groups, geometry.kernel),
                      out_channels, options.bias);
  return layer;
}

}  // namespace

Conv1d::Conv1d(int64_t in_channels, int64_t out_channels, const IntList& kernel_size,
               const ConvLayerOptions& options)
    : Layer(conv_layer("Conv1d", 1, conv1d, in_channels, out_channels, kernel_size, options)) {}

Conv2d::Conv2d(int64_t in_channels, int64_t out_channels, const IntList& kernel_size,
               const ConvLayerOptions& options)
    : Layer(conv_layer("Conv2d", 2, conv2d, in_channels, out_channels, kernel_size, options)) {}

Conv3d::Conv3d(int64_t in_channels, int64_t out_channels, const IntList& kernel_size,
               const ConvLayerOptions& options)
    : Layer(conv_layer("Conv3d", 3, conv3d, in_channels, out_channels, kernel_size, options)) {}

ConvTranspose1d::ConvTranspose1d(int64_t in_channels, int64_t out_channels,
                                 const IntList& kernel_size,
                                 const ConvTransposeLayerOptions& options)
    : Layer(transposed_layer("ConvTranspose1d", 1, conv_transpose1d, in_channels, out_channels,
                             kernel_size, options)) {}

ConvTranspose2d::ConvTranspose2d(int64_t in_channels, int64_t out_channels,
                                 const IntList& kernel_size,
                                 const ConvTransposeLayerOptions& options)
    : Layer(transposed_layer("ConvTranspose2d", 2, conv_transpose2d, in_channels, out_channels,
                             kernel_size, options)) {}

ConvTranspose3d::ConvTranspose3d(int64_t in_channels, int64_t out_channels,
                                 const IntList& kernel_size,
                                 const ConvTransposeLayerOptions& options)
    : Layer(transposed_layer("ConvTranspose3d", 3, conv_transpose3d, in_channels, out_channels,
                             kernel_size, options)) {}

}  // namespace tensel::nn
