#pragma once

#include <cstdint>

namespace tensel::cpu {

/// Rows of int16 times one panel of bytes, in int32 that wraps around.
struct ByteProduct {
  const int16_t* a;
  int64_t a_row_step;
  /// [pair of rows][column][2], filled with zeros to an even depth and the panel's width.
  const uint8_t* panel;
  bool is_panel_signed;
  int32_t* c;
  int64_t c_row_step;
  int64_t rows;
  int64_t depth;
  int64_t columns;
};

struct ByteTiles {
  int64_t panel_width;
  void (*multiply)(const ByteProduct& product);
};

ByteTiles byte_tiles();

}  // namespace tensel::cpu
