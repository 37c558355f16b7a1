#pragma once

#include <functional>
#include <optional>

#include "tensel/tensor.h"

namespace tensel {

// Operands broadcast as in NumPy and promote as in PyTorch. Integer arithmetic wraps around.

/// The dtype that an operation on both computes in.
TENSEL_API DType result_type(const TensorOrScalar& a, const TensorOrScalar& b);

TENSEL_API Tensor add(const TensorOrScalar& a, const TensorOrScalar& b);
TENSEL_API Tensor sub(const TensorOrScalar& a, const TensorOrScalar& b);
TENSEL_API Tensor mul(const TensorOrScalar& a, const TensorOrScalar& b);
/// True division: integers give float32.
TENSEL_API Tensor div(const TensorOrScalar& a, const TensorOrScalar& b);
/// Quotients rounded down and toward zero. An integer divisor of 0 is a ValueError, here and in
/// the two remainders.
TENSEL_API Tensor floor_divide(const TensorOrScalar& a, const TensorOrScalar& b);
TENSEL_API Tensor trunc_divide(const TensorOrScalar& a, const TensorOrScalar& b);
/// With the sign of the divisor.
TENSEL_API Tensor remainder(const TensorOrScalar& a, const TensorOrScalar& b);
/// With the sign of the dividend.
TENSEL_API Tensor fmod(const TensorOrScalar& a, const TensorOrScalar& b);
TENSEL_API Tensor pow(const TensorOrScalar& a, const TensorOrScalar& b);
TENSEL_API Tensor atan2(const TensorOrScalar& a, const TensorOrScalar& b);
/// NaN comes through, here and in `clamp`.
TENSEL_API Tensor minimum(const TensorOrScalar& a, const TensorOrScalar& b);
TENSEL_API Tensor maximum(const TensorOrScalar& a, const TensorOrScalar& b);
/// An undefined tensor or an empty optional is no bound.
TENSEL_API Tensor clamp(const Tensor& x, const std::optional<TensorOrScalar>& min,
                        const std::optional<TensorOrScalar>& max = {});
/// `a` where the bool `condition` holds, else `b`.
TENSEL_API Tensor where(const Tensor& condition, const TensorOrScalar& a, const TensorOrScalar& b);
/// `x + a * b` in one pass.
TENSEL_API Tensor addcmul(const TensorOrScalar& x, const TensorOrScalar& a,
                          const TensorOrScalar& b);
/// `start + weight * (end - start)`.
TENSEL_API Tensor lerp(const Tensor& start, const Tensor& end, const TensorOrScalar& weight);
/// `lerp` that gives 0 for a subnormal result. A decaying average would otherwise settle there,
/// where arithmetic is many times slower on some CPUs.
TENSEL_API Tensor moving_average(const Tensor& average, const Tensor& value,
                                 const TensorOrScalar& weight);
inline Tensor scale(const Tensor& x, Scalar factor) { return mul(x, factor); }
inline Tensor identity(const Tensor& x) { return x; }
/// The same as `x.to(dtype)`. A float goes to an integer by truncation.
inline Tensor cast(const Tensor& x, DType dtype) { return x.to(dtype); }

TENSEL_API Tensor neg(const Tensor& x);
TENSEL_API Tensor abs(const Tensor& x);
TENSEL_API Tensor sign(const Tensor& x);
TENSEL_API Tensor square(const Tensor& x);
TENSEL_API Tensor floor(const Tensor& x);
TENSEL_API Tensor ceil(const Tensor& x);
TENSEL_API Tensor trunc(const Tensor& x);
/// Halves go to the even neighbour.
TENSEL_API Tensor round(const Tensor& x);

// These give float32 for integers. docs/accuracy.md states their error bounds.

TENSEL_API Tensor reciprocal(const Tensor& x);
TENSEL_API Tensor sqrt(const Tensor& x);
TENSEL_API Tensor rsqrt(const Tensor& x);
TENSEL_API Tensor exp(const Tensor& x);
TENSEL_API Tensor exp2(const Tensor& x);
TENSEL_API Tensor expm1(const Tensor& x);
TENSEL_API Tensor log(const Tensor& x);
TENSEL_API Tensor log2(const Tensor& x);
TENSEL_API Tensor log10(const Tensor& x);
TENSEL_API Tensor log1p(const Tensor& x);
TENSEL_API Tensor sin(const Tensor& x);
TENSEL_API Tensor cos(const Tensor& x);
TENSEL_API Tensor tan(const Tensor& x);
TENSEL_API Tensor asin(const Tensor& x);
TENSEL_API Tensor acos(const Tensor& x);
TENSEL_API Tensor atan(const Tensor& x);
TENSEL_API Tensor sinh(const Tensor& x);
TENSEL_API Tensor cosh(const Tensor& x);
TENSEL_API Tensor tanh(const Tensor& x);
TENSEL_API Tensor asinh(const Tensor& x);
TENSEL_API Tensor acosh(const Tensor& x);
TENSEL_API Tensor atanh(const Tensor& x);
TENSEL_API Tensor erf(const Tensor& x);
TENSEL_API Tensor erfc(const Tensor& x);
TENSEL_API Tensor sigmoid(const Tensor& x);

// These give bool.

TENSEL_API Tensor eq(const TensorOrScalar& a, const TensorOrScalar& b);
TENSEL_API Tensor ne(const TensorOrScalar& a, const TensorOrScalar& b);
TENSEL_API Tensor lt(const TensorOrScalar& a, const TensorOrScalar& b);
TENSEL_API Tensor le(const TensorOrScalar& a, const TensorOrScalar& b);
TENSEL_API Tensor gt(const TensorOrScalar& a, const TensorOrScalar& b);
TENSEL_API Tensor ge(const TensorOrScalar& a, const TensorOrScalar& b);
TENSEL_API Tensor isnan(const Tensor& x);
TENSEL_API Tensor isinf(const Tensor& x);
TENSEL_API Tensor isfinite(const Tensor& x);
TENSEL_API Tensor logical_not(const Tensor& x);
TENSEL_API Tensor logical_and(const TensorOrScalar& a, const TensorOrScalar& b);
TENSEL_API Tensor logical_or(const TensorOrScalar& a, const TensorOrScalar& b);
TENSEL_API Tensor logical_xor(const TensorOrScalar& a, const TensorOrScalar& b);

// These take integers and bool. A shift by the width or more shifts every bit out.

TENSEL_API Tensor bitwise_not(const Tensor& x);
TENSEL_API Tensor bitwise_and(const TensorOrScalar& a, const TensorOrScalar& b);
TENSEL_API Tensor bitwise_or(const TensorOrScalar& a, const TensorOrScalar& b);
TENSEL_API Tensor bitwise_xor(const TensorOrScalar& a, const TensorOrScalar& b);
TENSEL_API Tensor bitwise_left_shift(const TensorOrScalar& a, const TensorOrScalar& b);
TENSEL_API Tensor bitwise_right_shift(const TensorOrScalar& a, const TensorOrScalar& b);

namespace detail {

/// Fills `count` elements of the output from as many of the input; both are of `dtype`.
using ArrayFunction =
    std::function<void(DType dtype, const void* input, void* output, int64_t count)>;
TENSEL_API Tensor map_arrays(const Tensor& x, ArrayFunction function, ArrayFunction derivative);

template <class F>
ArrayFunction over_arrays(F function) {
  return [function](DType dtype, const void* input, void* output, int64_t count) {
    const auto loop = [&]<class T>(const T* from) {
      for (int64_t i = 0; i < count; ++i)
        static_cast<T*>(output)[i] = static_cast<T>(function(from[i]));
    };
    if (dtype == float64) {
      loop(static_cast<const double*>(input));
    } else {
      loop(static_cast<const float*>(input));
    }
  };
}

}  // namespace detail

/// Applies a scalar function to each element of a floating-point tensor, on the calling thread.
/// The function is copied, and a compiled plan calls it on every run. With no `derivative`,
/// differentiating the result is a GradientError.
template <class F>
Tensor map(const Tensor& x, F function) {
  return detail::map_arrays(x, detail::over_arrays(std::move(function)), nullptr);
}
template <class F, class Derivative>
Tensor map(const Tensor& x, F function, Derivative derivative) {
  return detail::map_arrays(x, detail::over_arrays(std::move(function)),
                            detail::over_arrays(std::move(derivative)));
}

inline Tensor operator-(const Tensor& x) { return neg(x); }
inline Tensor operator~(const Tensor& x) { return bitwise_not(x); }
inline Tensor operator+(const TensorOrScalar& a, const TensorOrScalar& b) { return add(a, b); }
inline Tensor operator-(const TensorOrScalar& a, const TensorOrScalar& b) { return sub(a, b); }
inline Tensor operator*(const TensorOrScalar& a, const TensorOrScalar& b) { return mul(a, b); }
inline Tensor operator/(const TensorOrScalar& a, const TensorOrScalar& b) { return div(a, b); }
inline Tensor operator%(const TensorOrScalar& a, const TensorOrScalar& b) {
  return remainder(a, b);
}
inline Tensor operator==(const TensorOrScalar& a, const TensorOrScalar& b) { return eq(a, b); }
inline Tensor operator!=(const TensorOrScalar& a, const TensorOrScalar& b) { return ne(a, b); }
inline Tensor operator<(const TensorOrScalar& a, const TensorOrScalar& b) { return lt(a, b); }
inline Tensor operator<=(const TensorOrScalar& a, const TensorOrScalar& b) { return le(a, b); }
inline Tensor operator>(const TensorOrScalar& a, const TensorOrScalar& b) { return gt(a, b); }
inline Tensor operator>=(const TensorOrScalar& a, const TensorOrScalar& b) { return ge(a, b); }
inline Tensor operator&(const TensorOrScalar& a, const TensorOrScalar& b) {
  return bitwise_and(a, b);
}
inline Tensor operator|(const TensorOrScalar& a, const TensorOrScalar& b) {
  return bitwise_or(a, b);
}
inline Tensor operator^(const TensorOrScalar& a, const TensorOrScalar& b) {
  return bitwise_xor(a, b);
}

}  // namespace tensel
