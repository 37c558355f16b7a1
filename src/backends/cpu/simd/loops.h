#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "primitives/opcode.h"
#include "tensel/dtype.h"

namespace tensel::cpu {

/// Loops take whole granules of this many elements, so that none needs code for a remainder.
inline constexpr int64_t kGranule = 16;

/// Rows of granules. Both steps are in bytes; a step of 0 repeats.
struct Stream {
  std::byte* data;
  int64_t row_step;
  int64_t granule_step;
};

/// One step over a tile. Operands that it does not take are ignored, and the result may be in the
/// place of an operand.
using LoopOperands = std::array<const Stream*, 4>;
using Loop = void (*)(const Stream& result, const LoopOperands& operands, int64_t rows,
                      int64_t granules);

/// A float32 loop for `outer` whose operand `position` is `inner` of others, with the same rounding
/// as the two apart; null for an uncommon pair. It takes the operands of `inner`, then the rest.
Loop find_pair_loop(Op inner, Op outer, size_t position);

/// Adam's update of float32 arrays in one pass, with the same rounding as its steps apart.
struct AdamStreams {
  Stream gradient, mean, power, value;
  Stream new_mean, new_power, new_value;
  float mean_weight, power_weight, root_scale, eps, descent;
};
using AdamLoop = void (*)(const AdamStreams& streams, int64_t rows, int64_t granules);
AdamLoop find_adam_loop();

/// Each returns null for what it leaves to the next. `input` is the dtype of the last operand, and
/// is a 16-bit float only for Cast and Select.
Loop find_arithmetic_loop(Op op, DType input, DType result);
Loop find_math_loop(Op op, DType input);
Loop find_plain_loop(Op op, DType input, DType result);

}  // namespace tensel::cpu
