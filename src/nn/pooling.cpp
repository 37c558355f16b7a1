#include "tensel/nn/pooling.h"

#include <type_traits>

#include "nn/layer_support.h"

namespace tensel::nn {
namespace {

template <class Options>
Layer pool_layer(const char* name, size_t rank,
                 Tensor (*pool)(const Tensor&, const IntList&, const Options&),
                 const IntList& kernel_size, const Options& options) {
  const Dims kernel = per_dimension(name, "kernel_size", kernel_size, rank, 1);
  const Dims stride =
      options.stride.empty() ? kernel : per_dimension(name, "stride", options.stride, rank, 1);
  const Dims padding = per_dimension(name, "padding", options.padding, rank, 0);
  for (size_t i = 0; i < rank; ++i) {
    require<ValueError>(padding[i] <= kernel[i] / 2,
                        "{}: padding must be at most half of kernel_size, got {} and {}", name,
                        padding, kernel);
  }
  std::string settings =
      fmt::format("kernel_size={}, stride={}, padding={}", kernel, stride, padding);
  if constexpr (std::is_same_v<Options, MaxPoolOptions>) {
    settings +=
        fmt::format(", dilation={}", per_dimension(name, "dilation", options.dilation, rank, 1));
  } else {
    require<ValueError>(options.divisor_override != 0, "{}: divisor_override must not be 0", name);
  }
  if (options.ceil_mode) settings += ", ceil_mode=True";
  return stateless(name, settings, [=](const Tensor& x) { return pool(x, kernel, options); });
}

Layer adaptive_layer(const char* name, size_t rank, Tensor (*pool)(const Tensor&, const IntList&),
                     const IntList& output_size) {
  const Dims size = per_dimension(name, "output_size", output_size, rank, 0);
  return stateless(name, fmt::format("output_size={}", size),
                   [=](const Tensor& x) { return pool(x, size); });
}

}  // namespace

MaxPool1d::MaxPool1d(const IntList& kernel_size, const MaxPoolOptions& options)
    : Layer(pool_layer("MaxPool1d", 1, max_pool1d, kernel_size, options)) {}

MaxPool2d::MaxPool2d(const IntList& kernel_size, const MaxPoolOptions& options)
    : Layer(pool_layer("MaxPool2d", 2, max_pool2d, kernel_size, options)) {}

MaxPool3d::MaxPool3d(const IntList& kernel_size, const MaxPoolOptions& options)
    : Layer(pool_layer("MaxPool3d", 3, max_pool3d, kernel_size, options)) {}

AvgPool1d::AvgPool1d(const IntList& kernel_size, const AvgPoolOptions& options)
    : Layer(pool_layer("AvgPool1d", 1, avg_pool1d, kernel_size, options)) {}

AvgPool2d::AvgPool2d(const IntList& kernel_size, const AvgPoolOptions& options)
    : Layer(pool_layer("AvgPool2d", 2, avg_pool2d, kernel_size, options)) {}

AvgPool3d::AvgPool3d(const IntList& kernel_size, const AvgPoolOptions& options)
    : Layer(pool_layer("AvgPool3d", 3, avg_pool3d, kernel_size, options)) {}

AdaptiveAvgPool1d::AdaptiveAvgPool1d(const IntList& output_size)
    : Layer(adaptive_layer("AdaptiveAvgPool1d", 1, adaptive_avg_pool1d, output_size)) {}

AdaptiveAvgPool2d::AdaptiveAvgPool2d(const IntList& output_size)
    : Layer(adaptive_layer("AdaptiveAvgPool2d", 2, adaptive_avg_pool2d, output_size)) {}

AdaptiveAvgPool3d::AdaptiveAvgPool3d(const IntList& output_size)
    : Layer(adaptive_layer("AdaptiveAvgPool3d", 3, adaptive_avg_pool3d, output_size)) {}

AdaptiveMaxPool1d::AdaptiveMaxPool1d(const IntList& output_size)
    : Layer(adaptive_layer("AdaptiveMaxPool1d", 1, adaptive_max_pool1d, output_size)) {}

AdaptiveMaxPool2d::AdaptiveMaxPool2d(const IntList& output_size)
    : Layer(adaptive_layer("AdaptiveMaxPool2d", 2, adaptive_max_pool2d, output_size)) {}

AdaptiveMaxPool3d::AdaptiveMaxPool3d(const IntList& output_size)
    : Layer(adaptive_layer("AdaptiveMaxPool3d", 3, adaptive_max_pool3d, output_size)) {}

}  // namespace tensel::nn
