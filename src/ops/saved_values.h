#pragma once

#include <cstdint>
#include <span>

#include "ops/tensor_impl.h"
#include "primitives/primitive.h"

namespace tensel {

/// Bit i stands for input or output i.
struct SavedValues {
  uint32_t inputs = 0;
  uint32_t outputs = 0;
};

/// What the primitive's gradient rule reads when the inputs with an edge need gradients. Saving no
/// more than that frees memory early, and leaves the other tensors free to be changed.
SavedValues values_to_save(const Primitive& primitive, std::span<const Edge> edges);

}  // namespace tensel
