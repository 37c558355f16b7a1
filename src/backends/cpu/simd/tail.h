#pragma once

#include <cstdint>

namespace tensel::cpu {

/// The end of most layers, which a loop can do in registers: min(max(sum + bias + addend, lower),
/// upper), with the same rounding as the steps apart. Each pointer but `result` may be null.
template <class T>
struct Tail {
  T* result = nullptr;
  int64_t result_step = 0;
  /// One row.
  const T* bias = nullptr;
  const T* addend = nullptr;
  int64_t addend_step = 0;
  /// One value each.
  const T* lower = nullptr;
  const T* upper = nullptr;

  void move_by(int64_t rows, int64_t columns) {
    if (result == nullptr) return;
    result += rows * result_step + columns;
    if (bias != nullptr) bias += columns;
    if (addend != nullptr) addend += rows * addend_step + columns;
  }
};

}  // namespace tensel::cpu
