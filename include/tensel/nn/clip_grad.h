#pragma once

#include <vector>

#include "tensel/tensor.h"

namespace tensel::nn {

// Parameters with no gradient are skipped. Neither function reads a value on the host.

/// Scales the gradients so that their joint norm is at most `max_norm`, and returns the norm that
/// they had. `norm_type` is positive, and may be infinite.
TENSEL_API Tensor clip_grad_norm_(const std::vector<Tensor>& parameters, double max_norm,
                                  double norm_type = 2);

/// Clamps each element of the gradients to [-clip_value, clip_value].
TENSEL_API void clip_grad_value_(const std::vector<Tensor>& parameters, double clip_value);

}  // namespace tensel::nn
