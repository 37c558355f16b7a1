#pragma once

#include <string_view>
#include <vector>

namespace tensel::cpu {

/// The instruction sets that both this build and this machine have, best first.
std::vector<std::string_view> simd_targets();

/// Makes kernels use one of them from now on, so that tests can reach each. No other thread may be
/// using Tensel during the call.
void use_simd_target(std::string_view name);

}  // namespace tensel::cpu
