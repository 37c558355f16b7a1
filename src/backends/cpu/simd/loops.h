#pragma once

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

/// One instruction over a tile. The result may be in the place of an operand.
using Loop = void (*)(const Stream& result, const Stream& a, const Stream& b, const Stream& c,
                      int64_t rows, int64_t granules);

/// Each returns null for what it leaves to the next. `input` is the dtype of the last operand, and
/// is a 16-bit float only for Cast and Select.
Loop find_arithmetic_loop(Op op, DType input, DType result);
Loop find_math_loop(Op op, DType input);
Loop find_plain_loop(Op op, DType input, DType result);

}  // namespace tensel::cpu
