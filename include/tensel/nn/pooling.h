#pragma once

#include "tensel/nn/module.h"
#include "tensel/ops/convolution.h"

namespace tensel::nn {

struct TENSEL_API MaxPool1d : Layer {
  explicit MaxPool1d(const IntList& kernel_size, const MaxPoolOptions& options = {});
};
struct TENSEL_API MaxPool2d : Layer {
  explicit MaxPool2d(const IntList& kernel_size, const MaxPoolOptions& options = {});
};
struct TENSEL_API MaxPool3d : Layer {
  explicit MaxPool3d(const IntList& kernel_size, const MaxPoolOptions& options = {});
};

struct TENSEL_API AvgPool1d : Layer {
  explicit AvgPool1d(const IntList& kernel_size, const AvgPoolOptions& options = {});
};
struct TENSEL_API AvgPool2d : Layer {
  explicit AvgPool2d(const IntList& kernel_size, const AvgPoolOptions& options = {});
};
struct TENSEL_API AvgPool3d : Layer {
  explicit AvgPool3d(const IntList& kernel_size, const AvgPoolOptions& options = {});
};

struct TENSEL_API AdaptiveAvgPool1d : Layer {
  explicit AdaptiveAvgPool1d(const IntList& output_size);
};
struct TENSEL_API AdaptiveAvgPool2d : Layer {
  explicit AdaptiveAvgPool2d(const IntList& output_size);
};
struct TENSEL_API AdaptiveAvgPool3d : Layer {
  explicit AdaptiveAvgPool3d(const IntList& output_size);
};

struct TENSEL_API AdaptiveMaxPool1d : Layer {
  explicit AdaptiveMaxPool1d(const IntList& output_size);
};
struct TENSEL_API AdaptiveMaxPool2d : Layer {
  explicit AdaptiveMaxPool2d(const IntList& output_size);
};
struct TENSEL_API AdaptiveMaxPool3d : Layer {
  explicit AdaptiveMaxPool3d(const IntList& output_size);
};

}  // namespace tensel::nn
