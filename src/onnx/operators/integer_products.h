#pragma once

#include "onnx/operators/operator.h"

// Exact products of quantised operands, in int32 that wraps around.

namespace tensel::onnx {

/// Bytes, and the zero point to take from them, which broadcasts to them or is undefined.
struct Quantized {
  Tensor values;
  Tensor zero;
};

Tensor integer_product(const Quantized& a, const Quantized& b);

/// The convolution that the node describes.
Tensor integer_convolution(const Context& context, const Quantized& x, const Quantized& weight);

}  // namespace tensel::onnx
