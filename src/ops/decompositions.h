#pragma once

#include <span>
#include <vector>

#include "primitives/primitive.h"
#include "tensel/tensor.h"

namespace tensel {

/// A composite's results from simpler operations: its definition, fallback and default gradient.
std::vector<Tensor> decompose(const Primitive& composite, std::span<const Tensor> inputs);

}  // namespace tensel
