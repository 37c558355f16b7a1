#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string_view>
#include <type_traits>

#include "tensel/export.h"

namespace tensel {

enum class DType : uint8_t {
  Bool,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Int8,
  Int16,
  Int32,
  Int64,
  Float16,
  BFloat16,
  Float32,
  Float64,
};

inline constexpr DType bool_ = DType::Bool;
inline constexpr DType uint8 = DType::UInt8;
inline constexpr DType uint16 = DType::UInt16;
inline constexpr DType uint32 = DType::UInt32;
inline constexpr DType uint64 = DType::UInt64;
inline constexpr DType int8 = DType::Int8;
inline constexpr DType int16 = DType::Int16;
inline constexpr DType int32 = DType::Int32;
inline constexpr DType int64 = DType::Int64;
inline constexpr DType float16 = DType::Float16;
inline constexpr DType bfloat16 = DType::BFloat16;
inline constexpr DType float32 = DType::Float32;
inline constexpr DType float64 = DType::Float64;

constexpr bool is_floating_point(DType dtype) { return dtype >= float16; }
constexpr bool is_signed(DType dtype) { return dtype >= int8; }
/// True for the signed and unsigned integers, not for bool.
constexpr bool is_integer(DType dtype) { return dtype >= uint8 && dtype <= int64; }

constexpr size_t element_size(DType dtype) {
  constexpr uint8_t kSizes[] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8};
  return kSizes[static_cast<size_t>(dtype)];
}

/// The name that PyTorch and NumPy use, such as "float32".
TENSEL_API std::string_view to_string(DType dtype);
TENSEL_API std::ostream& operator<<(std::ostream& stream, DType dtype);

/// The dtype of an operation on both, by PyTorch's table. A signed and an unsigned integer give
/// the smallest signed one that holds both; uint64 with a signed integer is a TypeError.
TENSEL_API DType promote_types(DType a, DType b);

/// The dtype whose elements are of the C++ type `T`.
template <class T>
  requires std::is_arithmetic_v<T> && (sizeof(T) <= 8)
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<std::remove_cv_t<T>, bool>) {
    return bool_;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? float32 : float64;
  } else {
    constexpr int kLog2Size = sizeof(T) == 8 ? 3 : sizeof(T) / 2;
    return static_cast<DType>(static_cast<int>(std::is_signed_v<T> ? int8 : uint8) + kLog2Size);
  }
}

}  // namespace tensel
