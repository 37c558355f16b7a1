#pragma once

#include <string>

#include "backends/cuda/libraries.h"

namespace tensel::cuda {

/// The kernel that one source text defines. It stays loaded until the process ends.
struct Function;

/// Compiles nothing yet. `entry` names the kernel.
Function& declare_function(std::string text, const std::string& entry);

/// Compiles it if need be, and in parallel with it all others that have been declared.
CUfunction loaded(Function& function);

}  // namespace tensel::cuda
