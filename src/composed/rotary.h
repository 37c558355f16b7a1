#pragma once

#include "tensel/tensor.h"

namespace tensel::composed {

/// Rotates pairs of the features of `x` [..., E] by angles that broadcast to [..., E / 2].
Tensor rotate_pairs(const Tensor& x, const Tensor& cosine, const Tensor& sine, bool interleaved);

}  // namespace tensel::composed
