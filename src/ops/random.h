#pragma once

#include <array>

#include "tensel/tensor.h"

namespace tensel {

/// The key for one prim::Random. Each call advances the generator.
Tensor next_random_key(Device device = {});

/// The seed and the counter.
using RandomState = std::array<int64_t, 2>;

// These work on the generator that this thread would use outside any trace, and take no lock.

/// Returns the state and advances it past `count` draws in one step, so no other thread gets them.
RandomState reserve_draws(int64_t count);
void set_random_state(const RandomState& state);

}  // namespace tensel
