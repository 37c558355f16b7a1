// The element types and their conversions, as core/element.h defines them for the host.

#pragma once

using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long long;
using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long long;

struct Bool {
  uint8_t bits;
};
struct Float16 {
  uint16_t bits;
};
struct BFloat16 {
  uint16_t bits;
};

template <class A, class B>
constexpr bool is_same = false;
template <class A>
constexpr bool is_same<A, A> = true;
template <class T>
constexpr bool is_float = is_same<T, float> || is_same<T, double>;
template <class T>
constexpr bool is_signed = T(-1) < T(0);

template <class T>
T infinity() {
  return __uint_as_float(0x7F800000);
}

/// The value in the type that arithmetic on it uses.
template <class T>
T widen(T value) {
  return value;
}
inline bool widen(Bool value) { return value.bits != 0; }
inline float widen(BFloat16 value) { return __uint_as_float(uint32_t{value.bits} << 16); }
inline float widen(Float16 value) {
  float result;
  asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(value.bits));
  return result;
}

template <class To, class From>
To convert(From from) {
  [[maybe_unused]] const auto value = widen(from);
  if constexpr (is_same<To, From>) {
    return from;
  } else if constexpr (is_same<To, Bool>) {
    return {value != 0};
  } else if constexpr (is_same<To, Float16>) {
    To result;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result.bits) : "f"(float(value)));
    return result;
  } else if constexpr (is_same<To, BFloat16>) {
    To result;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(result.bits) : "f"(float(value)));
    return result;
  } else if constexpr (is_float<decltype(widen(from))> && !is_float<To> && !is_same<To, bool>) {
    if (!is_signed<To> && value >= 0x1p63F && value < 0x1p64F) return To(uint64_t(value));
    return To(value >= -0x1p63F && value < 0x1p63F ? uint64_t(int64_t(value)) : 1ULL << 63);
  } else {
    return To(value);
  }
}
