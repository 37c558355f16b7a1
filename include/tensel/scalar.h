#pragma once

#include <cstdint>
#include <type_traits>

#include "tensel/dtype.h"

namespace tensel {

/// A number on the host, held without loss as a bool, int64, uint64 or float64.
class Scalar {
 public:
  Scalar() = default;
  template <class T>
    requires std::is_arithmetic_v<T>
  Scalar(T value) {
    if constexpr (std::is_floating_point_v<T>) {
      dtype_ = float64;
      real_ = static_cast<double>(value);
    } else {
      integer_ = static_cast<int64_t>(+value);
      if (std::is_same_v<T, bool>) dtype_ = bool_;
      if (std::is_unsigned_v<T> && integer_ < 0) dtype_ = uint64;
    }
  }

  /// uint64 only for values past the range of int64.
  DType dtype() const { return dtype_; }

  /// A float goes to an integer type by truncation, and NaN or a value past int64 to its minimum.
  template <class T>
  T to() const {
    if (dtype_ == uint64) return static_cast<T>(static_cast<uint64_t>(integer_));
    if (dtype_ != float64) return static_cast<T>(integer_);
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
      if (std::is_unsigned_v<T> && real_ >= 0x1p63 && real_ < 0x1p64) {
        return static_cast<T>(static_cast<uint64_t>(real_));
      }
      return static_cast<T>(real_ >= -0x1p63 && real_ < 0x1p63 ? static_cast<int64_t>(real_)
                                                               : INT64_MIN);
    } else {
      return static_cast<T>(real_);
    }
  }

 private:
  DType dtype_ = int64;
  int64_t integer_ = 0;
  double real_ = 0;
};

}  // namespace tensel
