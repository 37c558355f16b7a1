#pragma once

#include <cstdint>

#include "backends/cpu/simd/random_bits.h"

namespace tensel::cpu {

/// The values of a prim::Random, at any position.
class RandomStream {
 public:
  /// `key` is the primitive's operand.
  RandomStream(RandomLoop loop, const int64_t* key);

  void fill(int64_t first, int64_t count, float* values) const;
  void fill(int64_t first, int64_t count, double* values) const;

 private:
  RandomLoop loop_;
  RandomKey key_;
};

}  // namespace tensel::cpu
