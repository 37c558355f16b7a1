#pragma once

#include "tensel/tensor.h"

namespace tensel {

// NaN comes through each activation, and no large input overflows inside one.

/// `a * sigmoid(b)`, where `a` and `b` are the first and second halves of `dim`.
TENSEL_API Tensor glu(const Tensor& x, int64_t dim = -1);
/// `silu(gate) * up`, where `gate` and `up` are the first and second halves of `dim`.
TENSEL_API Tensor swiglu(const Tensor& x, int64_t dim = -1);
/// `silu(gate) * up`, for two tensors of one shape.
TENSEL_API Tensor swiglu(const Tensor& gate, const Tensor& up);

TENSEL_API Tensor leaky_relu(const Tensor& x, double negative_slope = 0.01);
/// `weight` holds one slope, or one for each index of dimension 1.
TENSEL_API Tensor prelu(const Tensor& x, const Tensor& weight);
TENSEL_API Tensor relu6(const Tensor& x);
TENSEL_API Tensor elu(const Tensor& x, double alpha = 1);
TENSEL_API Tensor selu(const Tensor& x);
TENSEL_API Tensor celu(const Tensor& x, double alpha = 1);
/// `x` itself where `beta * x` is above `threshold`.
TENSEL_API Tensor softplus(const Tensor& x, double beta = 1, double threshold = 20);
TENSEL_API Tensor softsign(const Tensor& x);
TENSEL_API Tensor mish(const Tensor& x);
TENSEL_API Tensor hardtanh(const Tensor& x, double min_val = -1, double max_val = 1);
TENSEL_API Tensor hardsigmoid(const Tensor& x);
TENSEL_API Tensor hardswish(const Tensor& x);
TENSEL_API Tensor logsigmoid(const Tensor& x);

/// Zeroes each element with probability `p` and divides the others by `1 - p`. Returns `x` itself
/// if `training` is false or `p` is 0.
TENSEL_API Tensor dropout(const Tensor& x, double p = 0.5, bool training = true);

// The same for whole channels of [N, C, spatial...] or [C, spatial...]. As in PyTorch, `dropout2d`
// reads three dimensions as [N, C, L].

TENSEL_API Tensor dropout1d(const Tensor& x, double p = 0.5, bool training = true);
TENSEL_API Tensor dropout2d(const Tensor& x, double p = 0.5, bool training = true);
TENSEL_API Tensor dropout3d(const Tensor& x, double p = 0.5, bool training = true);

}  // namespace tensel
