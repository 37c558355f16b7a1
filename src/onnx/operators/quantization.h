#pragma once

#include "onnx/operators/operator.h"

namespace tensel::onnx {

/// Whole floating-point numbers as the integer `dtype`, with those beyond its range at its ends.
Tensor saturated(const Tensor& x, DType dtype);

void dequantize_packed(Context& context);

}  // namespace tensel::onnx
