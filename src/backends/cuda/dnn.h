#pragma once

#include "backends/cuda/kernels.h"

namespace tensel::cuda {

/// Which of a convolution's three arrays is computed from the other two.
enum class Unknown : uint8_t { Output, Input, Weight };

/// Convolves with cuDNN. False, with nothing added, if that has no deterministic way to do it.
bool emit_dnn_convolution(const Job& job, Unknown unknown, const prim::Window& window,
                          int64_t groups);

}  // namespace tensel::cuda
