#pragma once

#include "tensel/ops/reduction.h"
#include "tensel/tensor.h"

namespace tensel {

// Inputs are [N, C, spatial...] or, with no batch, [C, spatial...]. An option takes one value for
// all spatial dimensions or one for each. Results keep their channels adjacent in memory.

struct ConvOptions {
  IntList stride = 1;
  /// Zeros on both sides.
  IntList padding = 0;
  IntList dilation = 1;
  int64_t groups = 1;
  /// Pads so that the output is as large as the input. Needs stride 1 and no other padding.
  bool same_padding = false;
};

// `weight` is [out, in / groups, kernel...].

TENSEL_API Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                         const ConvOptions& options = {});
TENSEL_API Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                         const ConvOptions& options = {});
TENSEL_API Tensor conv3d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                         const ConvOptions& options = {});

struct ConvTransposeOptions {
  IntList stride = 1;
  IntList padding = 0;
  IntList output_padding = 0;
  int64_t groups = 1;
  IntList dilation = 1;
};

// `weight` is [in, out / groups, kernel...].

TENSEL_API Tensor conv_transpose1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                                   const ConvTransposeOptions& options = {});
TENSEL_API Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                                   const ConvTransposeOptions& options = {});
TENSEL_API Tensor conv_transpose3d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                                   const ConvTransposeOptions& options = {});

struct MaxPoolOptions {
  /// The kernel size if empty.
  IntList stride = {};
  IntList padding = 0;
  IntList dilation = 1;
  bool ceil_mode = false;
};

// NaN comes through, and the first of equal values gets the gradient. Indices are into the
// flattened spatial dimensions.

TENSEL_API Tensor max_pool1d(const Tensor& x, const IntList& kernel_size,
                             const MaxPoolOptions& options = {});
TENSEL_API Tensor max_pool2d(const Tensor& x, const IntList& kernel_size,
                             const MaxPoolOptions& options = {});
TENSEL_API Tensor max_pool3d(const Tensor& x, const IntList& kernel_size,
                             const MaxPoolOptions& options = {});
TENSEL_API ValuesAndIndices max_pool1d_with_indices(const Tensor& x, const IntList& kernel_size,
                                                    const MaxPoolOptions& options = {});
TENSEL_API ValuesAndIndices max_pool2d_with_indices(const Tensor& x, const IntList& kernel_size,
                                                    const MaxPoolOptions& options = {});
TENSEL_API ValuesAndIndices max_pool3d_with_indices(const Tensor& x, const IntList& kernel_size,
                                                    const MaxPoolOptions& options = {});

struct AvgPoolOptions {
  /// The kernel size if empty.
  IntList stride = {};
  IntList padding = 0;
  bool ceil_mode = false;
  bool count_include_pad = true;
  std::optional<int64_t> divisor_override = {};
};

TENSEL_API Tensor avg_pool1d(const Tensor& x, const IntList& kernel_size,
                             const AvgPoolOptions& options = {});
TENSEL_API Tensor avg_pool2d(const Tensor& x, const IntList& kernel_size,
                             const AvgPoolOptions& options = {});
TENSEL_API Tensor avg_pool3d(const Tensor& x, const IntList& kernel_size,
                             const AvgPoolOptions& options = {});

TENSEL_API Tensor adaptive_avg_pool1d(const Tensor& x, const IntList& output_size);
TENSEL_API Tensor adaptive_avg_pool2d(const Tensor& x, const IntList& output_size);
TENSEL_API Tensor adaptive_avg_pool3d(const Tensor& x, const IntList& output_size);
TENSEL_API Tensor adaptive_max_pool1d(const Tensor& x, const IntList& output_size);
TENSEL_API Tensor adaptive_max_pool2d(const Tensor& x, const IntList& output_size);
TENSEL_API Tensor adaptive_max_pool3d(const Tensor& x, const IntList& output_size);

}  // namespace tensel
