#pragma once

#include "onnx/operators/operator.h"

namespace tensel::onnx {

/// The convolution that a node describes, with no bias, in the compute dtype of `x`.
Tensor convolve(const Context& context, const Tensor& x, const Tensor& weight);

/// `y` plus a value for each channel, if `bias` is defined.
Tensor plus_channel_bias(const Tensor& y, const Tensor& bias);

}  // namespace tensel::onnx
