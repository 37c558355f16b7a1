// One function for each opcode, on widened values, and the folds that reductions use.

#pragma once

#include "kernel.cuh"

namespace op {

/// Unsigned and no narrower than int, so that integer arithmetic wraps around.
template <class T>
auto wrapping(T value) {
  if constexpr (is_float<T>) {
    return value;
  } else if constexpr (sizeof(T) == 8) {
    return uint64_t(value);
  } else {
    return uint32_t(value);
  }
}

#define TENSEL_UNARY(name, ...) \
  template <class T>            \
  T name(T x) {                 \
    return __VA_ARGS__;         \
  }
#define TENSEL_BINARY(name, ...) \
  template <class T>             \
  T name(T a, T b) {             \
    return __VA_ARGS__;          \
  }

template <class T>
T Neg(T x) {
  if constexpr (is_float<T>) {
    return -x;
  } else {
    return 0 - wrapping(x);
  }
}
TENSEL_UNARY(Abs, x > 0 ? x : T(0 - wrapping(x)))
TENSEL_UNARY(Sign, x > 0 ? T(1) : x < 0 ? T(-1) : T(0))
TENSEL_UNARY(Not, is_same<T, bool> ? T(!x) : T(~x))
TENSEL_UNARY(Floor, floor(x))
TENSEL_UNARY(Ceil, ceil(x))
TENSEL_UNARY(Trunc, trunc(x))
TENSEL_UNARY(Round, rint(x))
TENSEL_UNARY(Sqrt, sqrt(x))
TENSEL_UNARY(Rsqrt, 1 / sqrt(x))
TENSEL_UNARY(Exp, exp(x))
TENSEL_UNARY(Expm1, expm1(x))
TENSEL_UNARY(Log, log(x))
TENSEL_UNARY(Log2, log2(x))
TENSEL_UNARY(Log1p, log1p(x))
TENSEL_UNARY(Sin, sin(x))
TENSEL_UNARY(Cos, cos(x))
TENSEL_UNARY(Tan, tan(x))
TENSEL_UNARY(Asin, asin(x))
TENSEL_UNARY(Acos, acos(x))
TENSEL_UNARY(Atan, atan(x))
TENSEL_UNARY(Sinh, sinh(x))
TENSEL_UNARY(Cosh, cosh(x))
TENSEL_UNARY(Tanh, tanh(x))
TENSEL_UNARY(Asinh, asinh(x))
TENSEL_UNARY(Acosh, acosh(x))
TENSEL_UNARY(Atanh, atanh(x))
TENSEL_UNARY(Erf, erf(x))
TENSEL_UNARY(Erfc, erfc(x))

TENSEL_BINARY(Add, wrapping(a) + wrapping(b))
TENSEL_BINARY(Sub, wrapping(a) - wrapping(b))
TENSEL_BINARY(Mul, wrapping(a) * wrapping(b))
TENSEL_BINARY(Div, a / b)
TENSEL_BINARY(Atan2, atan2(a, b))
TENSEL_BINARY(Min, a < b || a != a ? a : b)
TENSEL_BINARY(Max, a > b || a != a ? a : b)
TENSEL_BINARY(And, a& b)
TENSEL_BINARY(Or, a | b)
TENSEL_BINARY(Xor, a ^ b)
TENSEL_BINARY(ShiftLeft, wrapping(b) < 8 * sizeof(T) ? wrapping(a) << b : 0)
TENSEL_BINARY(ShiftRight, wrapping(b) < 8 * sizeof(T) ? T(a >> b) : T(-(a < 0)))
TENSEL_BINARY(Equal, a == b)
TENSEL_BINARY(NotEqual, a != b)
TENSEL_BINARY(Less, a < b)
TENSEL_BINARY(LessEqual, a <= b)

// The caller reports an integer divisor of 0. The smallest value over -1 wraps around.

template <class T>
T Fmod(T a, T b) {
  if constexpr (is_float<T>) {
    return fmod(a, b);
  } else {
    return b == 0 || (is_signed<T> && b == T(-1)) ? 0 : a % b;
  }
}

template <class T>
T TruncDiv(T a, T b) {
  if constexpr (is_float<T>) {
    return trunc(a / b);
  } else {
    return b == 0 || (is_signed<T> && b == T(-1)) ? Neg(a) : a / b;
  }
}

template <class T>
bool has_other_sign(T remainder, T divisor) {
  return remainder != 0 && (remainder < 0) != (divisor < 0);
}

template <class T>
T Remainder(T a, T b) {
  const T remainder = Fmod(a, b);
  return has_other_sign(remainder, b) ? Add(remainder, b) : remainder;
}

/// From the exact remainder, since a rounded quotient may lie across a whole number.
template <class T>
T FloorDiv(T a, T b) {
  const T remainder = Fmod(a, b);
  const T borrow = has_other_sign(remainder, b);
  if constexpr (is_float<T>) {
    if (b == 0) return a / b;
    const T quotient = (a - remainder) / b - borrow;
    const T whole = floor(quotient);
    return quotient == 0 ? copysign(T(0), a / b) : quotient - whole > T(0.5) ? whole + 1 : whole;
  } else {
    return Sub(TruncDiv(a, b), borrow);
  }
}

template <class T>
T Pow(T base, T exponent) {
  if constexpr (is_float<T>) {
    return pow(base, exponent);
  } else {
    if (exponent < 0 && Abs(base) != 1) return 0;
    T result = 1;
    for (auto bits = wrapping(exponent); bits != 0; bits /= 2, base = Mul(base, base)) {
      if (bits % 2 == 1) result = Mul(result, base);
    }
    return result;
  }
}

template <class T>
T MulAdd(T a, T b, T c) {
  if constexpr (is_float<T>) {
    return fma(a, b, c);
  } else {
    return Add(Mul(a, b), c);
  }
}

/// Works from the nearer end, so that weights 0 and 1 give the ends exactly.
template <class T>
T Lerp(T start, T end, T weight) {
  return fabs(weight) < T(0.5) ? fma(weight, end - start, start)
                               : fma(weight - 1, end - start, end);
}

template <class T>
T MovingAverage(T average, T value, T weight) {
  const T result = fma(weight, value, fma(-weight, average, average));
  return fabs(result) < T(sizeof(T) == 4 ? 0x1p-126 : 0x1p-1022) ? 0 : result;
}

/// sigmoid(x) and sigmoid(-x), neither by subtraction from 1.
template <class T>
struct Logistic {
  T value;
  T complement;

  explicit Logistic(T x) {
    const T small = exp(-fabs(x));
    const T larger = 1 / (1 + small);
    value = x < 0 ? small * larger : larger;
    complement = x < 0 ? larger : small * larger;
  }
};

/// `a * b`, which is 0 for an infinite `a` behind a closed gate `b`.
TENSEL_BINARY(gated, b == 0 ? b : a * b)

/// The slope of x * sigmoid(u), given x times the slope of u.
template <class T>
T gated_slope(T u, T x_times_slope) {
  const Logistic<T> gate(u);
  return gate.value + gated(x_times_slope, gate.value * gate.complement);
}

/// The argument of the sigmoid in GELU's tanh form; with a factor of 3, x times its slope.
template <class T>
T gelu_cubic(T x, double factor) {
  constexpr double kLinear = 1.5957691216057308;
  return x * fma(x * x, T(kLinear * 0.044715 * factor), T(kLinear));
}

TENSEL_UNARY(normal_share, T(0.5) * erfc(x * T(-0.7071067811865476)))
TENSEL_UNARY(normal_density, T(0.3989422804014327) * exp(T(-0.5) * x * x))

TENSEL_UNARY(Relu, x <= 0 ? T(0) : x)
TENSEL_UNARY(Sigmoid, Logistic<T>(x).value)
TENSEL_UNARY(Silu, gated(x, Sigmoid(x)))
TENSEL_UNARY(Gelu, gated(x, normal_share(x)))
TENSEL_UNARY(GeluTanh, gated(x, Sigmoid(gelu_cubic(x, 1))))
TENSEL_BINARY(ReluGrad, b <= 0 ? T(0) : a)
TENSEL_BINARY(SigmoidGrad, (1 - b) * a * b)
TENSEL_BINARY(TanhGrad, fma(-b, b, T(1)) * a)
TENSEL_BINARY(SiluGrad, gated_slope(b, b) * a)
TENSEL_BINARY(GeluGrad, (normal_share(b) + gated(b, normal_density(b))) * a)
TENSEL_BINARY(GeluTanhGrad, gated_slope(gelu_cubic(b, 1), gelu_cubic(b, 3)) * a)

}  // namespace op

template <class T>
T lowest() {
  if constexpr (is_float<T>) {
    return -infinity<T>();
  } else {
    return is_signed<T> ? T(1ULL << (8 * sizeof(T) - 1)) : T(0);
  }
}

template <class T>
T highest() {
  if constexpr (is_float<T>) {
    return infinity<T>();
  } else {
    return op::Not(lowest<T>());
  }
}

#define TENSEL_FOLD(name, start, operation)                \
  template <class T>                                       \
  struct name {                                            \
    using Value = T;                                       \
    static T identity() { return start; }                  \
    static T combine(T a, T b) { return operation(a, b); } \
  };
TENSEL_FOLD(Sum, 0, op::Add)
TENSEL_FOLD(Prod, 1, op::Mul)
TENSEL_FOLD(Max, lowest<T>(), op::Max)
TENSEL_FOLD(Min, highest<T>(), op::Min)
