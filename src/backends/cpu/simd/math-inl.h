// Included once for each target, as Highway requires.
#if defined(TENSEL_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSEL_MATH_INL_H
#undef TENSEL_MATH_INL_H
#else
#define TENSEL_MATH_INL_H
#endif

#include "backends/cpu/simd/targets.h"

#include "backends/cpu/simd/exponential-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensel::cpu::HWY_NAMESPACE {

// The activations and the error function, right over the whole range of each float type.

template <class V>
HWY_INLINE V tanh(V x) {
  const V grown = moderate_expm1(at_most(hn::Abs(x + x), like(x, 40)));
  return hn::CopySign(grown / (grown + like(x, 2)), x);
}

/// exp(-x) and 1 + exp(-x), both times `unit`, a power of two that keeps them from overflowing.
/// Past kLargest, exp(-x) is lost beside 1, and stays at its value there.
template <class V>
struct Logistic {
  static constexpr double kLargest = 60;

  V unit;
  V exponential;
  V total;

  HWY_INLINE explicit Logistic(V x) : unit(by_width(x, 0x1p-32, 0x1p-64)) {
    const V clamped = at_least(at_most(x, like(x, kLargest)), by_width(x, -105, -746));
    exponential = ReducedExp<V>(hn::Neg(clamped), kIsSingle<V> ? -32 : -64).lifted();
    total = exponential + unit;
  }
};

template <class V>
HWY_INLINE V sigmoid(V x) {
  const Logistic<V> logistic(x);
  return logistic.unit / logistic.total;
}

/// `x * gate`, which is 0 for an infinite x behind a closed gate.
template <class V>
HWY_INLINE V gated(V x, V gate) {
  return hn::IfThenElse(hn::Eq(gate, like(x, 0)), gate, x * gate);
}

/// The slope of x * sigmoid(u), given x times the slope of u.
template <class V>
HWY_INLINE V gated_slope(V u, V x_times_slope) {
  const Logistic<V> logistic(u);
  const V inverse = like(u, 1) / logistic.total;
  const V gate = logistic.unit * inverse;
  const V complement =
      hn::IfThenZeroElse(hn::Gt(u, like(u, Logistic<V>::kLargest)), logistic.exponential * inverse);
  return gate + gated(x_times_slope, gate * complement);
}

template <class V>
HWY_INLINE V silu(V x) {
  return gated(x, sigmoid(x));
}
template <class V>
HWY_INLINE V silu_grad(V g, V x) {
  return g * gated_slope(x, x);
}

/// The argument of the sigmoid that equals (1 + tanh) / 2 in GELU's tanh form; with a
/// `cubic_factor` of 3, x times its slope.
template <class V>
HWY_INLINE V gelu_cubic(V x, double cubic_factor) {
  constexpr double kLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * hn::MulAdd(x * x, like(x, kLinear * 0.044715 * cubic_factor), like(x, kLinear));
}

template <class V>
HWY_INLINE V gelu_tanh(V x) {
  return gated(x, sigmoid(gelu_cubic(x, 1)));
}
template <class V>
HWY_INLINE V gelu_tanh_grad(V g, V x) {
  return g * gated_slope(gelu_cubic(x, 1), gelu_cubic(x, 3));
}

/// The two factors of a normal distribution's tail are scaled by this and by its inverse, so that
/// only their product can underflow.
inline constexpr int kTailLift = 80;
inline constexpr double kTailDrop = 0x1p-80;

/// 2^kTailLift * exp(factor * a^2) for a negative power of two as `factor`, free of the square's
/// rounding error.
template <class V>
HWY_INLINE V gaussian(V a, double factor) {
  const V scaled = a * like(a, factor);
  const V exponent = scaled * a;
#if HWY_NATIVE_FMA
  const V error = hn::MulSub(scaled, a, exponent);
#else
  const V spread = a * by_width(a, 0x1p12 + 1, 0x1p27 + 1);
  const V high = spread - (spread - a);
  const V low = a - high;
  const V error = (high * high - a * a + high * (low + low) + low * low) * like(a, factor);
#endif
  return ReducedExp<V>(exponent, error, kTailLift).lifted();
}

/// Past this many deviations, a normal distribution's tail underflows.
template <class V>
HWY_INLINE V last_deviation(V model) {
  return by_width(model, 15, 39);
}

/// The tail of the normal distribution past `a`, divided by `gaussian(a, -0.5)`.
template <class V>
HWY_INLINE V scaled_tail(V a) {
  if constexpr (kIsSingle<V>) {
    // A minimax fit of the relative error, up to the last deviation.
    return polynomial(a, {0.00412270147 * kTailDrop, 0.0406919606 * kTailDrop,
                          0.183432341 * kTailDrop, 0.438596904 * kTailDrop, 0.5 * kTailDrop}) /
           polynomial(a, {0.0103339655, 0.102005862, 0.469984204, 1.20337999, 1.67507863, 1});
  } else {
    const V inverse = like(a, 1) / (a + like(a, 4));
    // The result times a + 4, in (a - 4) / (a + 4).
    return inverse * like(a, kTailDrop) *
           polynomial(hn::MulSub(a + a, inverse, like(a, 1)),
                      {-9.653425420228504e-10,  7.26954547902669e-11,   1.392402399350171e-08,
                       1.457859334703646e-08,   -7.63808205349045e-08,  -1.5426320536771075e-07,
                       2.6368248576407624e-07,  1.0198048518135172e-06, -6.25132104047868e-07,
                       -5.918892731763236e-06,  7.150055959216099e-07,  3.5144181157760973e-05,
                       -1.9078665316613576e-06, -0.0002310948183193762, 0.00013334425401904912,
                       0.0016308184418903596,   -0.0034796923622425332, -0.007540188965593059,
                       0.06039657489069947,     -0.18652185795969417,   0.38713740074221886,
                       -0.6078966419718917,     0.7552851304157515});
  }
}

template <class V>
HWY_INLINE V gelu(V x) {
  const V a = at_most(hn::Abs(x), last_deviation(x));
  return hn::NegMulAdd(a, scaled_tail(a) * gaussian(a, -0.5), relu(x));
}

template <class V>
HWY_INLINE V gelu_grad(V g, V x) {
  const V a = at_most(hn::Abs(x), last_deviation(x));
  const V density = like(x, kTailDrop * std::numbers::inv_sqrtpi / std::numbers::sqrt2);
  const V left_slope = hn::NegMulAdd(a, density, scaled_tail(a)) * gaussian(a, -0.5);
  return g * hn::IfThenElse(hn::Lt(x, like(x, 0)), left_slope, like(x, 1) - left_slope);
}

template <class V>
HWY_INLINE V erfc(V x) {
  const V a = at_most(hn::Abs(x), last_deviation(x) * like(x, std::numbers::sqrt2 / 2));
  const V tail = like(x, 2) * scaled_tail(a * like(x, std::numbers::sqrt2)) * gaussian(a, -1);
  return hn::IfThenElse(hn::Lt(x, like(x, 0)), like(x, 2) - tail, tail);
}

template <class V>
HWY_INLINE V erf(V x) {
  // erf(x) / x - 1 for |x| <= 1, in x^2.
  const V series = polynomial(
      x * x,
      {7.87587506e-05, -0.000801686429, 0.00518908742, -0.026854212, 0.112835947, -0.376126267,
       0.128379166},
      {5.957176147748911e-11, -1.1372848856791674e-09, 1.4659775274047436e-08,
       -1.6350312701054695e-07, 1.6461000484121368e-06, -1.4925595266831182e-05,
       0.0001205533111164271, -0.000854832698083379, 0.0052239776248180145, -0.026866170645076792,
       0.11283791670954879, -0.3761263890318375, 0.1283791670955126});
  const V one = like(x, 1);
  return hn::IfThenElse(hn::Lt(hn::Abs(x), one), hn::MulAdd(x, series, x),
                        hn::CopySign(one - erfc(hn::Abs(x)), x));
}

}  // namespace tensel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
