#pragma once

#include "backends/cpu/simd/tiles.h"
#include "core/arithmetic.h"

namespace tensel::cpu {

/// A product small enough to need no blocking: A with any steps, times the first `depth` rows of
/// panels that start `panel_rows` rows apart.
template <class T>
struct PanelProduct {
  const T* a;
  int64_t a_row_step;
  int64_t a_step;
  const T* panels;
  int64_t panel_rows;
  int64_t rows;
  int64_t depth;
  int64_t columns;
  /// Whether to prefetch the `depth` rows that follow in each panel.
  bool fetches_next = false;
};

/// Runs `strip`, of which all but `a` and `c` is set, over `rows` rows. If `fetch_distance` is not
/// 0, B is prefetched that many elements ahead.
template <class T>
void multiply_rows(const Tiles<T>& tiles, Strip<T>& strip, const T* a, int64_t a_row_step,
                   int64_t rows, T* c, int64_t fetch_distance = 0) {
  const int64_t strips = ceil_div(rows, kStripRows);
  for (int64_t index = 0, row = 0; index < strips; ++index) {
    const int64_t height = strip_height(rows - row);
    for (int64_t i = 0; i < height; ++i) strip.a[i] = a + (row + i) * a_row_step;
    strip.c = c + row * strip.c_row_step;
    if (fetch_distance != 0) strip.share_fetch(fetch_distance, index, strips);
    tiles.multiply[height - 1](strip);
    strip.tail.move_by(height, 0);
    row += height;
  }
}

/// Rows of `c` have room for whole vectors.
template <class T>
void multiply_panels(const Tiles<T>& tiles, const PanelProduct<T>& product, T* c,
                     int64_t c_row_step, bool accumulate) {
  const int64_t width = tiles.panel_width;
  Strip<T> strip{{},
                 product.a_step,
                 &kOneSegment,
                 1,
                 product.depth,
                 product.panels,
                 width,
                 product.panel_rows * width,
                 c,
                 c_row_step,
                 product.columns,
                 accumulate};
  multiply_rows(tiles, strip, product.a, product.a_row_step, product.rows, c,
                product.fetches_next ? product.depth * width : 0);
}

}  // namespace tensel::cpu
