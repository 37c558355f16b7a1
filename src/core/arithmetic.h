#pragma once

#include <cstddef>
#include <cstdint>

namespace tensel {

/// For `value` >= 0 and `divisor` > 0.
template <class T>
constexpr T ceil_div(T value, T divisor) {
  return value / divisor + (value % divisor != 0 ? 1 : 0);
}

template <class T>
constexpr T round_up(T value, T multiple) {
  return ceil_div(value, multiple) * multiple;
}

constexpr void mix_hash(uint64_t& hash, uint64_t value) {
  hash = ((hash << 5 | hash >> 59) ^ value) * 0x9E3779B97F4A7C15;
}

}  // namespace tensel
