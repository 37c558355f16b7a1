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

/// sigmoid(x) and sigmoid(-x), neither by subtraction from 1.
template <class V>
struct Logistic {
  V value;
  V complement;

  HWY_INLINE explicit Logistic(V x) {
    const V one = like(x, 1);
    const V small = exp_of_negative(hn::Neg(hn::Abs(x)), like(x, 0));
    const V larger = one / (one + small);
    const auto is_negative = hn::Lt(x, like(x, 0));
    value = hn::IfThenElse(is_negative, small * larger, larger);
    complement = hn::IfThenElse(is_negative, larger, small * larger);
  }
};

template <class V>
HWY_INLINE V sigmoid(V x) {
  return Logistic<V>(x).value;
}

/// `x * gate`, which is 0 for an infinite x behind a closed gate.
template <class V>
HWY_INLINE V gated(V x, V gate) {
  return hn::IfThenElse(hn::Eq(gate, like(x, 0)), gate, x * gate);
}

/// The slope of x * sigmoid(u), given x times the slope of u.
template <class V>
HWY_INLINE V gated_slope(V u, V x_times_slope) {
  const Logistic<V> gate(u);
  return gate.value + gated(x_times_slope, gate.value * gate.complement);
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

/// exp(factor * a^2) for a negative power of two as `factor`, free of the square's rounding error.
template <class V>
HWY_INLINE V gaussian(V a, double factor) {
  const V square = a * a;
#if HWY_NATIVE_FMA
  const V error = hn::MulSub(a, a, square);
#else
  const V spread = a * by_width(a, 0x1p12 + 1, 0x1p27 + 1);
  const V high = spread - (spread - a);
  const V low = a - high;
  const V error = high * high - square + high * (low + low) + low * low;
#endif
  return exp_of_negative(square * like(a, factor), error * like(a, factor));
}

/// Past this many deviations, a normal distribution's tail underflows.
template <class V>
HWY_INLINE V last_deviation(V model) {
  return by_width(model, 15, 39);
}

/// The tail of the normal distribution past `a`, divided by exp(-a^2 / 2).
template <class V>
HWY_INLINE V scaled_tail(V a) {
  const V inverse = like(a, 1) / (a + like(a, 4));
  // The result times a + 4, in (a - 4) / (a + 4).
  return inverse *
         polynomial(hn::MulSub(a + a, inverse, like(a, 1)),
                    {-0.000125558386, 0.000188996519, 0.00156688169, -0.00352097282, -0.00752540242,
                     0.0604061855, -0.186523307, 0.387136683, -0.607896594, 0.755285139},
                    {-9.653425420228504e-10,  7.26954547902669e-11,   1.392402399350171e-08,
                     1.457859334703646e-08,   -7.63808205349045e-08,  -1.5426320536771075e-07,
                     2.6368248576407624e-07,  1.0198048518135172e-06, -6.25132104047868e-07,
                     -5.918892731763236e-06,  7.150055959216099e-07,  3.5144181157760973e-05,
                     -1.9078665316613576e-06, -0.0002310948183193762, 0.00013334425401904912,
                     0.0016308184418903596,   -0.0034796923622425332, -0.007540188965593059,
                     0.06039657489069947,     -0.18652185795969417,   0.38713740074221886,
                     -0.6078966419718917,     0.7552851304157515});
}

template <class V>
HWY_INLINE V gelu(V x) {
  const V a = at_most(hn::Abs(x), last_deviation(x));
  return hn::NegMulAdd(a * scaled_tail(a), gaussian(a, -0.5), relu(x));
}

template <class V>
HWY_INLINE V gelu_grad(V g, V x) {
  const V a = at_most(hn::Abs(x), last_deviation(x));
  const V density = like(x, std::numbers::inv_sqrtpi / std::numbers::sqrt2);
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
