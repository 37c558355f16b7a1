#include "backends/cpu/simd.h"

#include "backends/cpu/simd/targets.h"

#include <hwy/targets.h>

#include "backends/cpu/simd/tiles.h"
#include "core/check.h"
#include "core/runtime.h"
#include "tensel/runtime.h"

namespace tensel {
namespace cpu {
namespace {

const std::vector<int64_t>& available_targets() {
  static const std::vector<int64_t> targets = hwy::SupportedAndGeneratedTargets();
  return targets;
}

}  // namespace

std::vector<std::string_view> simd_targets() {
  std::vector<std::string_view> names;
  for (const int64_t target : available_targets()) names.emplace_back(hwy::TargetName(target));
  return names;
}

void use_simd_target(std::string_view name) {
  for (const int64_t target : available_targets()) {
    if (name != hwy::TargetName(target)) continue;
    hwy::SetSupportedTargetsForTest(target);
    invalidate_kernels();
    return;
  }
  fail<ValueError>("use_simd_target: this machine or build has no target {}", name);
}

}  // namespace cpu

std::string_view simd_target() { return cpu::dispatched_target(); }
double measure_peak_gflops() { return cpu::peak_gflops(); }

}  // namespace tensel
