#include "backends/cpu/block.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "backends/cpu/simd/planes.h"
#include "backends/cpu/simd/tiles.h"
#include "core/element.h"

namespace tensel::cpu {
namespace {

/// The same copy, with its rows as the columns.
void turn(Block& to, Block& from, int64_t& rows, int64_t& columns) {
  std::swap(rows, columns);
  std::swap(to.row_step, to.column_step);
  std::swap(from.row_step, from.column_step);
}

/// Short rows move as two overlapping pieces of fixed size, which needs no call.
template <size_t kPiece>
void copy_rows(Block to, Block from, int64_t rows, size_t bytes) {
  if constexpr (kPiece > 1) {
    if (bytes < kPiece) return copy_rows<kPiece / 2>(to, from, rows, bytes);
  }
  for (int64_t row = 0; row < rows; ++row, to.data += to.row_step, from.data += from.row_step) {
    if (bytes > 2 * kPiece) {
      std::memcpy(to.data, from.data, bytes);
    } else {
      std::memcpy(to.data, from.data, kPiece);
      std::memcpy(to.data + bytes - kPiece, from.data + bytes - kPiece, kPiece);
    }
  }
}

template <class T>
void transpose(Block to, Block from, int64_t rows, int64_t columns) {
  // Tiles small enough that the lines of both sides stay in L1, whatever the steps.
  constexpr int64_t kTile = 128 / sizeof(T);
  constexpr auto kBytes = static_cast<int64_t>(sizeof(T));
  const auto transpose_tile = tiles<T>().transpose;
  for (int64_t row = 0; row < rows; row += kTile) {
    for (int64_t column = 0; column < columns; column += kTile) {
      transpose_tile(reinterpret_cast<const T*>(from.at(row, column).data),
                     from.column_step / kBytes, reinterpret_cast<T*>(to.at(row, column).data),
                     to.row_step / kBytes, std::min(kTile, rows - row),
                     std::min(kTile, columns - column));
    }
  }
}

/// False, with nothing done, unless one side holds a few planes and the other their pixels.
bool copy_planes(Block to, Block from, int64_t rows, int64_t columns, int64_t bytes) {
  if (to.column_step != bytes || from.row_step != bytes) return false;
  const bool joins = columns <= rows && to.row_step == columns * bytes;
  if (!joins && from.column_step != rows * bytes) return false;
  const PlaneLoop loop = find_plane_loop(joins, joins ? columns : rows, bytes);
  if (loop != nullptr)
    loop(from.data, to.data, joins ? from.column_step : to.row_step, joins ? rows : columns);
  return loop != nullptr;
}

template <class T>
void copy_elements(Block to, Block from, int64_t rows, int64_t columns) {
  // The inner loop had better be the long one.
  if (columns < 8 && rows > 4 * columns) turn(to, from, rows, columns);
  for (int64_t row = 0; row < rows; ++row, to.data += to.row_step, from.data += from.row_step) {
    if (from.column_step == 0 && to.column_step == sizeof(T)) {
      T value;
      std::memcpy(&value, from.data, sizeof(T));
      for (int64_t column = 0; column < columns; ++column)
        std::memcpy(to.data + column * sizeof(T), &value, sizeof(T));
    } else if (from.column_step == 2 * sizeof(T) && to.column_step == sizeof(T)) {
      for (int64_t column = 0; column < columns; ++column)
        std::memcpy(to.data + column * sizeof(T), from.data + 2 * column * sizeof(T), sizeof(T));
    } else {
      for (int64_t column = 0; column < columns; ++column)
        std::memcpy(to.at(0, column).data, from.at(0, column).data, sizeof(T));
    }
  }
}

}  // namespace

void copy_block(Block to, Block from, int64_t rows, int64_t columns, int64_t element_bytes) {
  if (to.data == from.data || rows == 0 || columns == 0) return;
  if (columns == 1 || (to.row_step == element_bytes && rows > 1)) turn(to, from, rows, columns);
  if (to.row_step == columns * to.column_step && from.row_step == columns * from.column_step) {
    columns *= std::exchange(rows, 1);
  }
  if (to.column_step == element_bytes) {
    if (from.column_step == element_bytes)
      return copy_rows<32>(to, from, rows, columns * element_bytes);
    if (copy_planes(to, from, rows, columns, element_bytes)) return;
    const bool is_transpose =
        from.row_step == element_bytes && from.column_step != 0 && rows >= 4 && columns >= 8;
    if (is_transpose && element_bytes == 4) return transpose<float>(to, from, rows, columns);
    if (is_transpose && element_bytes == 8) return transpose<double>(to, from, rows, columns);
  }
  with_element_size(element_bytes, [&]<class T>(T) { copy_elements<T>(to, from, rows, columns); });
}

}  // namespace tensel::cpu
