#pragma once

#include "backends/cuda/region.h"
#include "backends/cuda/stages.h"

namespace tensel::cuda {

/// Multiplies with cuBLASLt. False, with nothing added, if that cannot take these strides.
bool emit_blas_matmul(Stages& stages, const Operand& a, const Operand& b, const Region& epilogue);

}  // namespace tensel::cuda
