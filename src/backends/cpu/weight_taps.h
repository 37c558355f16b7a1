#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "backends/cpu/block.h"
#include "backends/cpu/correlation.h"
#include "backends/cpu/simd/tiles.h"

// A convolution's weight has its taps innermost, and products want a matrix for each tap. Both
// directions transpose all taps together in L1, where one tap at a time would move single elements.

namespace tensel::cpu {

inline constexpr int64_t kStagedElements = 4096;

/// Packs `rows` x `columns` of each tap, from `corner` on, as one panel at `panels + tap * step`.
template <class T>
void pack_taps(const Tiles<T>& tiles, const WeightMatrices& weight, std::span<const int64_t> taps,
               const T* corner, int64_t rows, int64_t columns, T* panels, int64_t step) {
  const int64_t width = tiles.panel_width;
  const int64_t area = weight.dense_area;
  const bool is_staged =
      area > 1 && area * width <= kStagedElements && area <= 4 * std::ssize(taps);
  if (!is_staged) {
    for (const int64_t tap : taps) {
      tiles.pack(corner + tap, weight.row_step, weight.column_step, rows, columns, panels, 0);
      panels += step;
    }
    return;
  }
  // [row][tap of the whole kernel][column]
  alignas(64) std::array<T, kStagedElements> staged;
  const int64_t together = kStagedElements / (area * width);
  for (int64_t first = 0; first < rows; first += together) {
    const int64_t count = std::min(together, rows - first);
    const int64_t run = weight.row_step == area ? count : 1;
    for (int64_t row = 0; row < count; row += run) {
      tiles.pack(corner + (first + row) * weight.row_step, 1, weight.column_step, run * area,
                 columns, &staged[row * area * width], 0);
    }
    for (size_t tap = 0; tap < taps.size(); ++tap) {
      copy_block(block_of(panels + tap * step + first * width, width),
                 block_of(&staged[taps[tap] * width], area * width), count, width, sizeof(T));
    }
  }
}

inline constexpr int64_t kTapColumns = 64;
inline constexpr int64_t kMostWrittenTaps = kStagedElements / kTapColumns;

/// Writes [columns][rows][area] of a weight whose columns are `column_step` apart, within those two
/// limits. `fill(row, to)` gives that row as [area][kTapColumns].
template <class T, class Fill>
void write_taps(T* corner, int64_t column_step, int64_t area, int64_t rows, int64_t columns,
                const Fill& fill) {
  alignas(64) std::array<T, kStagedElements> staged;
  const int64_t together = kStagedElements / (area * kTapColumns);
  for (int64_t first = 0; first < rows; first += together) {
    const int64_t count = std::min(together, rows - first);
    for (int64_t row = 0; row < count; ++row) fill(first + row, &staged[row * area * kTapColumns]);
    copy_block(block_of(corner + first * area, column_step),
               block_of(staged.data(), 1, kTapColumns), columns, count * area, sizeof(T));
  }
}

}  // namespace tensel::cpu
