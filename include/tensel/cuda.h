#pragma once

#include "tensel/export.h"

// Settings of the CUDA backend, which a build has if it was configured with TENSEL_CUDA. See
// docs/gpu.md.

namespace tensel::cuda {

/// True if `Device("cuda")` works. If not, the error that it throws says why.
TENSEL_API bool is_available();

/// Lets large float32 products and convolutions round their operands to TF32, which has 10 bits of
/// fraction for float32's 23 and is several times faster. It is off by default.
TENSEL_API void set_allow_tf32(bool allows);
TENSEL_API bool allow_tf32();

/// Gives the GPU memory that Tensel holds idle back to the driver.
TENSEL_API void empty_cache();

}  // namespace tensel::cuda
