#pragma once

#include "tensel/tensor.h"

namespace tensel::onnx {

/// Complex numbers as two tensors of one shape. Real ones leave `imag` undefined.
struct Complex {
  Tensor real;
  Tensor imag = {};
};

/// The discrete Fourier transform along the last axis, which must not be empty, of float32 or
/// float64 values. It takes O(n log n) steps for every length.
Complex fourier_transform(const Complex& x);

}  // namespace tensel::onnx
