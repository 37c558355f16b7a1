#pragma once

#include "onnx/operators/operator.h"
#include "onnx/operators/sliding.h"

namespace tensel::onnx {

/// Checks the shapes of a convolution's operands, and returns how it slides.
Sliding convolution_sliding(const Context& context, const Tensor& x, const Tensor& weight);

/// The convolution that a node describes, with no bias, in the compute dtype of `x`.
Tensor convolve(const Context& context, const Tensor& x, const Tensor& weight);

/// `y` plus a value for each channel, if `bias` is defined.
Tensor plus_channel_bias(const Tensor& y, const Tensor& bias);

}  // namespace tensel::onnx
