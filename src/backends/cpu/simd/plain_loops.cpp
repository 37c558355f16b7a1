// The loops that are rare enough to be compiled once, for the baseline instruction set: integer
// arithmetic, the other conversions, and what the C library computes.

#include <cmath>
#include <utility>

#include "backends/cpu/simd/floored.h"
#include "backends/cpu/simd/loops-inl.h"
#include "core/check.h"

HWY_BEFORE_NAMESPACE();
namespace tensel::cpu::HWY_NAMESPACE {
namespace {

template <class T, class Function>
Loop loop_of(Function /*function*/) {
  return scalar_loop<T, T, T, Function>;
}

/// Unsigned and no narrower than int, so that arithmetic wraps around.
template <class T>
auto wrapping(T value) {
  return static_cast<std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>>(+value);
}

template <class T>
struct Division {
  T quotient;
  T remainder;

  Division(T a, T b, bool rounds_down) {
    require<ValueError>(b != 0, "integer division: the divisor must not be 0, got {} / 0", +a);
    // The smallest value divided by -1 would trap.
    const bool negates = std::is_signed_v<T> && b == static_cast<T>(-1);
    quotient = static_cast<T>(negates ? 0 - wrapping(a) : a / b);
    remainder = static_cast<T>(negates ? 0 : a % b);
    if (rounds_down && remainder != 0 && std::cmp_less(remainder, 0) != std::cmp_less(b, 0)) {
      --quotient;
      remainder += b;
    }
  }
};

template <class T>
T integer_power(T base, T exponent) {
  const bool is_unit = base == 1 || (std::is_signed_v<T> && base == static_cast<T>(-1));
  if (std::cmp_less(exponent, 0) && !is_unit) return 0;
  decltype(wrapping(base)) result = 1;
  for (auto square = wrapping(base), bits = wrapping(exponent); bits != 0;
       bits /= 2, square *= square) {
    if (bits % 2 == 1) result *= square;
  }
  return static_cast<T>(result);
}

/// Addition, multiplication and the bitwise operations are the same for both signs.
template <class T>
Loop find_signless_loop(Op op) {
  switch (op) {
    case Op::Neg: return loop_of<T>([](T a, T, T) -> T { return 0 - wrapping(a); });
    case Op::Not: return loop_of<T>([](T a, T, T) -> T { return ~a; });
    case Op::Add: return loop_of<T>([](T a, T b, T) -> T { return wrapping(a) + b; });
    case Op::Sub: return loop_of<T>([](T a, T b, T) -> T { return wrapping(a) - b; });
    case Op::Mul: return loop_of<T>([](T a, T b, T) -> T { return wrapping(a) * b; });
    case Op::MulAdd: return loop_of<T>([](T a, T b, T c) -> T { return wrapping(a) * b + c; });
    case Op::And: return loop_of<T>([](T a, T b, T) -> T { return a & b; });
    case Op::Or: return loop_of<T>([](T a, T b, T) -> T { return a | b; });
    case Op::Xor: return loop_of<T>([](T a, T b, T) -> T { return a ^ b; });
    case Op::ShiftLeft:
      return loop_of<T>([](T a, T b, T) -> T { return b < 8 * sizeof(T) ? wrapping(a) << b : 0; });
    default: return nullptr;
  }
}

template <class T>
Loop find_integer_loop(Op op) {
  if (is_comparison(op)) return find_comparison<T>(op);
  switch (op) {
    case Op::Abs: return loop_of<T>([](T a, T, T) -> T { return a > 0 ? a : 0 - wrapping(a); });
    case Op::Sign: return loop_of<T>([](T a, T, T) -> T { return a > 0 ? 1 : -(a != 0); });
    case Op::Relu: return loop_of<T>([](T a, T, T) -> T { return a > 0 ? a : 0; });
    case Op::Min: return loop_of<T>([](T a, T b, T) { return a < b ? a : b; });
    case Op::Max: return loop_of<T>([](T a, T b, T) { return a > b ? a : b; });
    case Op::FloorDiv:
      return loop_of<T>([](T a, T b, T) { return Division<T>(a, b, true).quotient; });
    case Op::TruncDiv:
      return loop_of<T>([](T a, T b, T) { return Division<T>(a, b, false).quotient; });
    case Op::Remainder:
      return loop_of<T>([](T a, T b, T) { return Division<T>(a, b, true).remainder; });
    case Op::Fmod:
      return loop_of<T>([](T a, T b, T) { return Division<T>(a, b, false).remainder; });
    case Op::Pow: return loop_of<T>([](T a, T b, T) { return integer_power(a, b); });
    case Op::ShiftRight:
      return loop_of<T>([](T a, T b, T) -> T {
        return wrapping(b) < 8 * sizeof(T) ? a >> b : -std::cmp_less(a, 0);
      });
    default: return find_signless_loop<std::make_unsigned_t<T>>(op);
  }
}

Loop find_bool_loop(Op op) {
  using T = uint8_t;
  switch (op) {
    case Op::Equal: return loop_of<T>([](T a, T b, T) -> T { return (a != 0) == (b != 0); });
    case Op::Less: return loop_of<T>([](T a, T b, T) -> T { return (a == 0) & (b != 0); });
    case Op::LessEqual: return loop_of<T>([](T a, T b, T) -> T { return (a == 0) | (b != 0); });
    default: return nullptr;
  }
}

template <class T>
Loop find_library_loop(Op op) {
  switch (op) {
    case Op::FloorDiv: return loop_of<T>([](T a, T b, T) { return floored_quotient(a, b); });
    case Op::TruncDiv: return loop_of<T>([](T a, T b, T) { return std::trunc(a / b); });
    case Op::Remainder: return loop_of<T>([](T a, T b, T) { return floored_remainder(a, b); });
    case Op::Fmod: return loop_of<T>([](T a, T b, T) { return std::fmod(a, b); });
    case Op::Pow: return loop_of<T>([](T a, T b, T) { return std::pow(a, b); });
    case Op::Atan2: return loop_of<T>([](T a, T b, T) { return std::atan2(a, b); });
    default: return nullptr;
  }
}

Loop find_plain(Op op, DType input, DType result) {
  return with_element_type(input, [&]<class T>(T) -> Loop {
    if (op == Op::Cast)
      return with_element_type(result, []<class To>(To) { return kCastLoop<To, T>; });
    if constexpr (std::is_integral_v<T>) return find_integer_loop<T>(op);
    if constexpr (std::is_floating_point_v<T>) return find_library_loop<T>(op);
    return find_bool_loop(op);
  });
}

}  // namespace
}  // namespace tensel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

namespace tensel::cpu {

Loop find_plain_loop(Op op, DType input, DType result) {
  return HWY_NAMESPACE::find_plain(op, input, result);
}

}  // namespace tensel::cpu
