#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "backends/cpu/simd/tail.h"

namespace tensel::cpu {

/// How many rows of A one pass over B serves.
inline constexpr int64_t kStripRows = 6;

/// The list of segments of a plain matrix.
inline constexpr int64_t kOneSegment = 0;

/// The height of the next strip. Seven to nine rows make two even ones: a last strip of few rows
/// would be slow.
constexpr int64_t strip_height(int64_t rows) {
  return rows <= kStripRows ? rows : rows <= kStripRows + 3 ? (rows + 1) / 2 : kStripRows;
}

/// A few rows of a product, C = A B or C += A B.
template <class T>
struct Strip {
  /// A is read in place. Its columns come in segments: element k of segment s of row i is
  /// `a[i][segments[s] + k * a_step]`. A matrix has one segment; a convolution has one for each run
  /// of taps.
  std::array<const T*, kStripRows> a;
  int64_t a_step;
  const int64_t* segments;
  int64_t segment_count;
  int64_t segment_length;

  /// B comes in panels of `panel_width` adjacent columns.
  const T* b;
  int64_t b_row_step;
  int64_t b_panel_step;

  T* c;
  int64_t c_row_step;
  /// Both B and C are touched up to the next multiple of `lanes`.
  int64_t columns;
  bool accumulate;

  /// For a C that is not likely to be in the cache.
  bool prefetches_c = false;

  /// The tiles go from right to left.
  bool is_backwards = false;

  /// For float32 alone. If it has a result, the sums go through it and C is not written. Its
  /// arrays are touched no further than `columns`.
  Tail<T> tail = {};

  /// Arrays of the shape of C that are needed next. Fetching them hides behind the arithmetic.
  struct Upcoming {
    const T* data;
    int64_t row_step;
    bool is_written;
  };
  std::array<Upcoming, 4> upcoming;
  size_t upcoming_count = 0;

  /// For each panel, memory from `fetch_offset` bytes past its start is prefetched, moving on by
  /// `fetch_step` bytes with each row of B. Strips share the next part of B among them this way.
  int64_t fetch_offset = 0;
  int64_t fetch_step = 0;

  /// Sets them for strip `index` of `count`, where the next part lies `distance` elements on.
  void share_fetch(int64_t distance, int64_t index, int64_t count) {
    fetch_step = (b_row_step * static_cast<int64_t>(sizeof(T)) + count - 1) / count;
    fetch_offset = distance * static_cast<int64_t>(sizeof(T)) +
                   index * fetch_step * segment_count * segment_length;
  }
};

/// The inner loops of matrix products.
template <class T>
struct Tiles {
  int64_t lanes;
  int64_t panel_width;
  /// Entry i multiplies i + 1 rows.
  std::array<void (*)(const Strip<T>&), kStripRows> multiply;

  /// Copies a matrix into panels whose rows are adjacent, filling the last with zeros.
  void (*pack)(const T* from, int64_t row_step, int64_t column_step, int64_t rows, int64_t columns,
               T* panels, int64_t panel_step);
  /// Copies `strips` runs of kStripRows adjacent elements from each of `depth` lines, so that each
  /// strip is contiguous. It may write two elements past a strip.
  void (*pack_strips)(const T* from, int64_t line_step, int64_t depth, int64_t strips, T* to,
                      int64_t strip_step);
  /// c[j] gets, or gains, the dot product of `a` and row j of `b`.
  void (*dot)(const T* a, const T* b, int64_t b_row_step, int64_t length, int64_t count, T* c,
              bool accumulate);
  /// to[i][j] = from[j][i] for `rows` x `columns` of `to`. It only moves bits.
  void (*transpose)(const T* from, int64_t from_step, T* to, int64_t to_step, int64_t rows,
                    int64_t columns);
};

template <class T>
Tiles<T> tiles();
template <>
Tiles<float> tiles();
template <>
Tiles<double> tiles();

std::string_view dispatched_target();
double peak_gflops();

}  // namespace tensel::cpu
