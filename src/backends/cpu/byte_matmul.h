#pragma once

#include "backends/cpu/kernels.h"

namespace tensel::cpu {

/// A matrix of int16 times one of bytes, which is what a quantised layer comes to.
KernelPointer prepare_byte_matmul(const KernelRequest& request);

}  // namespace tensel::cpu
