#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace tensel::cpu {

/// A matrix of elements somewhere in memory. Steps are in bytes. Inputs are never written through
/// it.
struct Block {
  std::byte* data;
  int64_t row_step;
  int64_t column_step;

  Block at(int64_t row, int64_t column) const {
    return {data + row * row_step + column * column_step, row_step, column_step};
  }
};

/// Steps are given in elements.
template <class T>
Block block_of(T* data, int64_t row_step, int64_t column_step = 1) {
  constexpr auto kBytes = static_cast<int64_t>(sizeof(T));
  return {reinterpret_cast<std::byte*>(const_cast<std::remove_const_t<T>*>(data)),
          row_step * kBytes, column_step * kBytes};
}

/// The blocks do not overlap, unless they are the same.
void copy_block(Block to, Block from, int64_t rows, int64_t columns, int64_t element_bytes);

}  // namespace tensel::cpu
