#pragma once

#include <cstddef>
#include <cstdint>

#include "primitives/primitive.h"

namespace tensel::cpu {

/// Folds a tile into running totals, which are float64 for floats, uint64 for uint64, and int64 for
/// int64 and for bytes, of which there is no product. `row_step` is in elements. A float32 tile is
/// first folded in float32, so its size bounds the rounding error.
struct FoldLoops {
  /// Row i goes into totals[i * total_step].
  void (*along)(const void* data, int64_t row_step, int64_t rows, int64_t columns, void* totals,
                int64_t total_step);
  /// Column j goes into totals[j]. There are at most 256 rows of bytes.
  void (*across)(const void* data, int64_t row_step, int64_t rows, int64_t columns, void* totals);
};

FoldLoops find_fold_loops(prim::Fold fold, DType dtype);
/// For the sum of the squares of float32 values, each rounded as a product is.
FoldLoops find_square_sum_loops();

}  // namespace tensel::cpu
