#pragma once

#include <gtest/gtest.h>

#include <string>

#include "backends/cpu/simd.h"
#include "tensel/function_ref.h"
#include "tensel/runtime.h"

namespace tensel::test {

/// Runs `body` once with each instruction set that the machine has.
inline void on_every_simd_target(FunctionRef<void()> body) {
  struct Restore {
    std::string target{simd_target()};
    ~Restore() { cpu::use_simd_target(target); }
  } const restore;
  for (const std::string_view target : cpu::simd_targets()) {
    SCOPED_TRACE(std::string(target));
    cpu::use_simd_target(target);
    body();
  }
}

}  // namespace tensel::test
