#pragma once

#include <cstdint>

#include "tensel/tensor.h"

namespace tensel {

// One counter-based generator serves the process. Its state is a tensor, so a compiled function
// draws on each call the numbers that the eager one would. The seed starts as 0.

TENSEL_API void manual_seed(uint64_t seed);
/// A copy of the seed and the counter, as two int64 values.
TENSEL_API Tensor get_rng_state();
TENSEL_API void set_rng_state(const Tensor& state);

/// Uniform in [0, 1).
TENSEL_API Tensor rand(const Shape& shape, const TensorOptions& options = {});
/// Standard normal.
TENSEL_API Tensor randn(const Shape& shape, const TensorOptions& options = {});
TENSEL_API Tensor rand_like(const Tensor& like, const TensorOptions& options = {});
TENSEL_API Tensor randn_like(const Tensor& like, const TensorOptions& options = {});
/// Uniform integers in [low, high), int64 by default. The range may span at most 2^53 values.
TENSEL_API Tensor randint(int64_t low, int64_t high, const Shape& shape,
                          const TensorOptions& options = {});
/// A random order of 0 to n - 1, as int64.
TENSEL_API Tensor randperm(int64_t n);

}  // namespace tensel
