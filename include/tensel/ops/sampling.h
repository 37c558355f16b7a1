#pragma once

#include "tensel/tensor.h"

namespace tensel {

// Both draw from the generator of "tensel/ops/random.h", and can be compiled.

/// Draws int64 indices from each row of `weights`, [C] or [N, C], which need not add up to 1.
/// It is an error if a weight is negative or not finite, or if a row has too few positive ones.
TENSEL_API Tensor multinomial(const Tensor& weights, int64_t num_samples, bool replacement = false);

/// 1 with the given probability and otherwise 0, in the same dtype. It is an error if a
/// probability is outside [0, 1].
TENSEL_API Tensor bernoulli(const Tensor& probabilities);

}  // namespace tensel
