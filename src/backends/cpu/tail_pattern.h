#pragma once

#include <cmath>
#include <optional>

#include "backends/cpu/program_loop.h"
#include "backends/cpu/simd/tail.h"

namespace tensel::cpu {

/// An epilogue that is no more than a Tail, as the operands that play each part.
struct TailPattern {
  /// `loop` is that of the epilogue.
  static std::optional<TailPattern> match(const Program& epilogue, const ProgramLoop& loop);

  /// Valid for `loop.even_rows(row)` rows. With no result if a bound is NaN, which the epilogue
  /// itself must then handle.
  template <class T>
  Tail<T> bind(const ProgramLoop& loop, const Operands& operands, int64_t row,
               int64_t column) const {
    static constexpr T kZero = 0;
    Tail<T> tail;
    const auto find = [&](std::optional<size_t> operand, int64_t* step = nullptr) -> T* {
      if (!operand) return nullptr;
      const Block block = loop.block(operands, *operand, row, column);
      if (step != nullptr) *step = block.row_step / static_cast<int64_t>(sizeof(T));
      return reinterpret_cast<T*>(block.data);
    };
    tail.bias = find(bias);
    tail.addend = find(addend, &tail.addend_step);
    tail.lower = is_relu ? &kZero : find(lower);
    tail.upper = find(upper);
    const auto is_nan = [](const T* bound) { return bound != nullptr && std::isnan(*bound); };
    if (!is_nan(tail.lower) && !is_nan(tail.upper)) tail.result = find(result, &tail.result_step);
    return tail;
  }

  size_t result = 0;
  std::optional<size_t> bias;
  std::optional<size_t> addend;
  std::optional<size_t> lower;
  std::optional<size_t> upper;
  bool is_relu = false;
};

}  // namespace tensel::cpu
