#pragma once

#include <cstdint>

#include "core/check.h"

namespace tensel::onnx {

/// For an operator that makes `count` tensors, or takes that many steps. These cost memory that is
/// not the allocator's, even if the input is empty or broadcast.
inline void require_few_steps(int64_t count) {
  constexpr int64_t kMaxSteps = 1'000'000;
  require<ShapeError>(count <= kMaxSteps, "it may take at most {} steps or parts, got {}",
                      kMaxSteps, count);
}

}  // namespace tensel::onnx
