#pragma once

#include "tensel/tensor.h"

namespace tensel::onnx {

/// Whole floating-point numbers as the integer `dtype`, with those beyond its range at its ends.
Tensor saturated(const Tensor& x, DType dtype);

}  // namespace tensel::onnx
