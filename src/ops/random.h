#pragma once

#include "tensel/tensor.h"

namespace tensel {

/// The key for one prim::Random. Each call advances the generator.
Tensor next_random_key();

}  // namespace tensel
