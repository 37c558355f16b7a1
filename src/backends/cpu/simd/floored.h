#pragma once

#include <cmath>

// Division of floats that rounds down.

namespace tensel::cpu {

/// With the sign of the divisor.
template <class T>
T floored_remainder(T a, T b) {
  const T remainder = std::fmod(a, b);
  return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

/// From the exact remainder, since the rounded quotient may lie across a whole number.
template <class T>
T floored_quotient(T a, T b) {
  if (b == 0) return a / b;
  const T remainder = std::fmod(a, b);
  const T quotient = (a - remainder) / b - (remainder != 0 && (remainder < 0) != (b < 0) ? 1 : 0);
  const T whole = std::floor(quotient);
  return quotient == 0 ? std::copysign(T{0}, a / b) : quotient - whole > T{0.5} ? whole + 1 : whole;
}

}  // namespace tensel::cpu
