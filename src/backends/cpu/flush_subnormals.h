#pragma once

#include "core/float_mode.h"

namespace tensel::cpu {

/// Until the end of the scope, this thread's arithmetic treats subnormal values as 0. They can slow
/// a product many times over.
class FlushSubnormals {
 public:
  FlushSubnormals() { FloatMode::write(saved_ | FloatMode::kFlushing); }
  ~FlushSubnormals() { FloatMode::write(saved_); }
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;

 private:
  uint32_t saved_ = FloatMode::read();
};

}  // namespace tensel::cpu
