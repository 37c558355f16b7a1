#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "tensel/dtype.h"
#include "tensel/scalar.h"

// The C++ type behind each dtype, and conversions between them. The 16-bit conversions have no
// branches, so that loops over them vectorise.

namespace tensel {

struct Float16 {
  uint16_t bits;

  /// Rounds to the nearest value, ties to even.
  static Float16 from(float value) {
    const auto word = std::bit_cast<uint32_t>(value);
    const uint32_t magnitude = word & 0x7FFFFFFF;
    // Adding one half leaves a subnormal result, rounded, in the low bits of the sum.
    const uint32_t subnormal =
        std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3F000000;
    const uint32_t normal = (magnitude - (112U << 23) + 0xFFF + ((magnitude >> 13) & 1)) >> 13;
    const uint32_t special = magnitude > 0x7F800000 ? 0x7E00 : 0x7C00;
    const uint32_t finite = magnitude < (113U << 23) ? subnormal : normal;
    const uint32_t result = magnitude >= (143U << 23) ? special : finite;
    return {static_cast<uint16_t>(result | ((word >> 16) & 0x8000))};
  }

  float widen() const {
    const uint32_t magnitude = bits & 0x7FFFU;
    const auto subnormal =
        std::bit_cast<uint32_t>(static_cast<float>(static_cast<int32_t>(magnitude)) * 0x1p-24F);
    const uint32_t normal = (magnitude << 13) + ((magnitude >= 0x7C00 ? 224U : 112U) << 23);
    return std::bit_cast<float>((magnitude < 0x400 ? subnormal : normal) |
                                ((bits & 0x8000U) << 16));
  }
};

struct BFloat16 {
  uint16_t bits;

  /// Rounds to the nearest value, ties to even.
  static BFloat16 from(float value) {
    const auto word = std::bit_cast<uint32_t>(value);
    const uint32_t rounded = word + 0x7FFF + ((word >> 16) & 1);
    return {static_cast<uint16_t>((word & 0x7FFFFFFF) > 0x7F800000 ? 0x7FC0 : rounded >> 16)};
  }

  float widen() const { return std::bit_cast<float>(static_cast<uint32_t>(bits) << 16); }
};

/// Any byte but 0 is true: a wrapped buffer may hold bytes that are no valid C++ bool.
struct Bool {
  uint8_t bits;

  bool widen() const { return bits != 0; }
};

constexpr bool is_half(DType dtype) { return dtype == float16 || dtype == bfloat16; }

/// The dtype in which arithmetic on `dtype` is done.
constexpr DType compute_dtype(DType dtype) { return is_half(dtype) ? float32 : dtype; }

/// A conversion that is defined for every value. A float goes to an integer by truncation and then
/// wraps; NaN and values past 64 bits count as the smallest int64.
template <class To, class From>
To convert(From value) {
  if constexpr (std::is_class_v<From>) {
    return convert<To>(value.widen());
  } else if constexpr (std::is_same_v<To, Bool>) {
    return {value != 0};
  } else if constexpr (std::is_class_v<To>) {
    return To::from(static_cast<float>(value));
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    return Scalar(value).to<To>();
  } else {
    return static_cast<To>(value);
  }
}

/// Returns `function(T{})` for the element type T of `dtype`.
template <class F>
auto with_element_type(DType dtype, const F& function) {
  switch (dtype) {
    case DType::Bool: return function(Bool{});
    case DType::UInt8: return function(uint8_t{});
    case DType::UInt16: return function(uint16_t{});
    case DType::UInt32: return function(uint32_t{});
    case DType::UInt64: return function(uint64_t{});
    case DType::Int8: return function(int8_t{});
    case DType::Int16: return function(int16_t{});
    case DType::Int32: return function(int32_t{});
    case DType::Int64: return function(int64_t{});
    case DType::Float16: return function(Float16{});
    case DType::BFloat16: return function(BFloat16{});
    case DType::Float32: return function(float{});
    case DType::Float64: break;
  }
  return function(double{});
}

/// The same for code that only moves elements: T is the unsigned integer of their size.
template <class F>
auto with_element_size(size_t bytes, const F& function) {
  if (bytes == 1) return function(uint8_t{});
  if (bytes == 2) return function(uint16_t{});
  return bytes == 4 ? function(uint32_t{}) : function(uint64_t{});
}

/// The same for float32 and float64.
template <class F>
auto with_float_type(DType dtype, const F& function) {
  return dtype == float32 ? function(float{}) : function(double{});
}

Scalar load_element(const void* element, DType dtype);
void store_element(Scalar value, DType dtype, void* element);

/// False if `value` is outside the range of an integer `dtype`, or finite and past a float's.
bool fits(Scalar value, DType dtype);

}  // namespace tensel
