#pragma once

#include "tensel/nn/module.h"
#include "tensel/ops/arrangement.h"
#include "tensel/ops/convolution.h"

namespace tensel::nn {

// A size or an option takes one value for all spatial dimensions or one for each.

struct ConvLayerOptions {
  IntList stride = 1;
  IntList padding = 0;
  IntList dilation = 1;
  int64_t groups = 1;
  bool bias = true;
  PadMode padding_mode = PadMode::Constant;
  /// Pads so that the output is as large as the input. Needs stride 1 and no other padding.
  bool same_padding = false;
};

struct TENSEL_API Conv1d : Layer {
  Conv1d(int64_t in_channels, int64_t out_channels, const IntList& kernel_size,
         const ConvLayerOptions& options = {});
};
struct TENSEL_API Conv2d : Layer {
  Conv2d(int64_t in_channels, int64_t out_channels, const IntList& kernel_size,
         const ConvLayerOptions& options = {});
};
struct TENSEL_API Conv3d : Layer {
  Conv3d(int64_t in_channels, int64_t out_channels, const IntList& kernel_size,
         const ConvLayerOptions& options = {});
};

struct ConvTransposeLayerOptions {
  IntList stride = 1;
  IntList padding = 0;
  IntList output_padding = 0;
  int64_t groups = 1;
  bool bias = true;
  IntList dilation = 1;
};

struct TENSEL_API ConvTranspose1d : Layer {
  ConvTranspose1d(int64_t in_channels, int64_t out_channels, const IntList& kernel_size,
                  const ConvTransposeLayerOptions& options = {});
};
struct TENSEL_API ConvTranspose2d : Layer {
  ConvTranspose2d(int64_t in_channels, int64_t out_channels, const IntList& kernel_size,
                  const ConvTransposeLayerOptions& options = {});
};
struct TENSEL_API ConvTranspose3d : Layer {
  ConvTranspose3d(int64_t in_channels, int64_t out_channels, const IntList& kernel_size,
                  const ConvTransposeLayerOptions& options = {});
};

}  // namespace tensel::nn
