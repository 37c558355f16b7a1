// Included once for each target, as Highway requires.
#if defined(TENSEL_EXPONENTIAL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSEL_EXPONENTIAL_INL_H
#undef TENSEL_EXPONENTIAL_INL_H
#else
#define TENSEL_EXPONENTIAL_INL_H
#endif

#include "backends/cpu/simd/targets.h"

#include <numbers>

#include "backends/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensel::cpu::HWY_NAMESPACE {

// Polynomials here and in math-inl.h are Chebyshev fits of the function that each one's comment
// names, with the highest power first.

template <class V>
inline constexpr bool kIsSingle = sizeof(hn::TFromV<V>) == 4;
template <class V>
inline constexpr int kFractionBits = kIsSingle<V> ? 23 : 52;
template <class V>
using BitsTag = hn::RebindToUnsigned<hn::DFromV<V>>;

template <class V>
HWY_INLINE V by_width(V model, double single, double wide) {
  return like(model, kIsSingle<V> ? single : wide);
}

template <class V, size_t kTerms>
HWY_INLINE V polynomial(V x, const double (&terms)[kTerms]) {
  V sum = like(x, terms[0]);
  HWY_UNROLL(24)
  for (size_t i = 1; i < kTerms; ++i) sum = hn::MulAdd(sum, x, like(x, terms[i]));
  return sum;
}

template <class V, size_t kSingleTerms, size_t kWideTerms>
HWY_INLINE V polynomial(V x, const double (&single)[kSingleTerms],
                        const double (&wide)[kWideTerms]) {
  return kIsSingle<V> ? polynomial(x, single) : polynomial(x, wide);
}

/// ln 2 in two parts; the first is short enough for its product with an exponent to be exact.
template <class V>
HWY_INLINE V ln2_high(V model) {
  return by_width(model, 0x1.63p-1, 0x1.62e42feep-1);
}
template <class V>
HWY_INLINE V ln2_low(V model) {
  return by_width(model, -2.1219444005469057e-4, 1.9082149292705877e-10);
}

/// Adding this rounds to a whole number, and leaves it, plus the exponent bias, in the low bits.
template <class V>
HWY_INLINE V rounder(V model) {
  return by_width(model, 0x1.8p23 + 127, 0x1.8p52 + 1023);
}

/// 2^n, given n + rounder.
template <class V>
HWY_INLINE V power_of_two(V rounded) {
  return hn::BitCast(hn::DFromV<V>(),
                     hn::ShiftLeft<kFractionBits<V>>(hn::BitCast(BitsTag<V>(), rounded)));
}

/// exp(x) as 2^n * (1 + excess).
template <class V>
struct ReducedExp {
  /// n + lift + rounder. The lift keeps a power of two normal where 2^n itself would not be.
  V rounded;
  V n;
  V excess;

  HWY_INLINE explicit ReducedExp(V x, int lift = 0) {
    round(x, lift);
    approximate(hn::NegMulAdd(n, ln2_low(x), hn::NegMulAdd(n, ln2_high(x), x)));
  }
  /// Of `x + correction`.
  HWY_INLINE ReducedExp(V x, V correction, int lift) {
    round(x, lift);
    approximate(hn::NegMulAdd(n, ln2_high(x), x) + hn::NegMulAdd(n, ln2_low(x), correction));
  }

  struct PowerOfTwo {};
  /// Of 2^x, which is exact for a whole x.
  HWY_INLINE ReducedExp(V x, PowerOfTwo /*base*/)
      : rounded(x + rounder(x)), n(rounded - rounder(x)) {
    // The fraction's first twelve bits have an exact product with the first part of ln 2.
    const V fraction = x - n;
    const V shifter = by_width(x, 0x1.8p11, 0x1.8p40);
    const V short_fraction = fraction + shifter - shifter;
    const V exact = short_fraction * ln2_high(x);
    const V rest = hn::MulAdd(fraction - short_fraction, ln2_high(x), fraction * ln2_low(x));
    excess = exact + curve_plus(exact + rest, rest);
  }

  HWY_INLINE void round(V x, int lift) {
    const V offset = rounder(x) + like(x, lift);
    rounded = hn::MulAdd(x, like(x, std::numbers::log2e), offset);
    n = rounded - offset;
  }

  HWY_INLINE void approximate(V r) { excess = curve_plus(r, r); }

  /// exp(r) - 1 - r + addend.
  static HWY_INLINE V curve_plus(V r, V addend) {
    // (exp(r) - 1 - r) / r^2 for |r| <= ln 2 / 2.
    return hn::MulAdd(
        r * r,
        polynomial(r, {0.0013926376, 0.00836333308, 0.0416665535, 0.166665761, 0.5},
                   {2.091488256348507e-09, 2.5105490906986696e-08, 2.7557273171941026e-07,
                    2.7557254740405416e-06, 2.4801587325920163e-05, 0.00019841269875342141,
                    0.0013888888888883642, 0.008333333333325985, 0.04166666666666667,
                    0.1666666666666667, 0.5}),
        addend);
  }

  /// The value times 2^lift, which must be normal.
  HWY_INLINE V lifted() const {
    const V scale = power_of_two(rounded);
    return hn::MulAdd(excess, scale, scale);
  }

  /// With no lift. Scales in two steps, which reaches both the subnormal range and the largest
  /// values.
  HWY_INLINE V value() const {
    const V first = hn::MulAdd(n, like(n, 0.5), rounder(n));
    const V half = power_of_two(first);
    return hn::MulAdd(excess, half, half) * power_of_two(rounded - (first - rounder(n)));
  }
};

/// For x <= 0 or NaN. Gives 0 for a subnormal result, as suits the terms of a softmax.
template <class V>
HWY_INLINE V normal_exp_of_negative(V x) {
  return hn::IfThenZeroElse(hn::Lt(x, by_width(x, -87.3, -708.3)), ReducedExp<V>(x).lifted());
}

template <class V>
HWY_INLINE V exp(V x) {
  return ReducedExp<V>(at_least(at_most(x, by_width(x, 89, 710)), by_width(x, -105, -746))).value();
}

template <class V>
HWY_INLINE V exp2(V x) {
  const V clamped = at_least(at_most(x, by_width(x, 129, 1025)), by_width(x, -152, -1077));
  return ReducedExp<V>(clamped, typename ReducedExp<V>::PowerOfTwo()).value();
}

/// For |x| < 80.
template <class V>
HWY_INLINE V moderate_expm1(V x) {
  const ReducedExp<V> reduced(x);
  const V scale = power_of_two(reduced.rounded);
  return hn::MulAdd(reduced.excess, scale, scale - like(x, 1));
}

template <class V>
HWY_INLINE V expm1(V x) {
  return hn::IfThenElse(hn::Lt(hn::Abs(x), like(x, 50)), hn::CopySign(moderate_expm1(x), x),
                        exp(x) - like(x, 1));
}

/// A positive finite x as 2^exponent * m, with m between the square roots of 1/2 and 2.
template <class V>
struct ReducedLog {
  V exponent;
  V log_m;

  HWY_INLINE explicit ReducedLog(V x) {
    const hn::DFromV<V> reals;
    const BitsTag<V> words;
    const auto is_subnormal = hn::Lt(x, by_width(x, 0x1p-126, 0x1p-1022));
    const auto one = hn::BitCast(words, like(x, 1));
    const auto bits = hn::BitCast(words, hn::IfThenElse(is_subnormal, x * like(x, 0x1p60), x));
    const auto biased = hn::ShiftRight<kFractionBits<V>>(
        bits + one - hn::BitCast(words, like(x, std::numbers::sqrt2 / 2)));
    const V whole = by_width(x, 0x1.8p23, 0x1.8p52);
    exponent = hn::BitCast(reals, hn::Or(biased, hn::BitCast(words, whole))) - rounder(x) -
               hn::IfThenElseZero(is_subnormal, like(x, 60));

    const V f =
        hn::BitCast(reals, bits + one - hn::ShiftLeft<kFractionBits<V>>(biased)) - like(x, 1);
    const V s = f / (f + like(x, 2));
    // (2 atanh(s) / s - 2) / s^2, in s^2. Then log(1 + f) = 2 atanh(s), and 2s = f - sf.
    const V series =
        polynomial(s * s, {0.295803983, 0.399887707, 0.666666851},
                   {0.1461703754879165, 0.1533167403016786, 0.18182890556695602, 0.2222221111514416,
                    0.2857142862609589, 0.3999999999989924, 0.666666666666667});
    log_m = hn::NegMulAdd(s, hn::NegMulAdd(s * s, series, f), f);
  }
};

/// `regular` where x is positive and finite, else the logarithm of 0, of a negative, inf or NaN.
template <class V>
HWY_INLINE V with_log_limits(V x, V regular) {
  const V zero = like(x, 0);
  const V beyond =
      hn::IfThenElse(hn::Lt(x, zero), like(x, std::numeric_limits<double>::quiet_NaN()), x);
  const V special = hn::IfThenElse(hn::Eq(x, zero), like(x, -kInfinity), beyond);
  return hn::IfThenElse(hn::And(hn::Gt(x, zero), hn::Lt(x, like(x, kInfinity))), regular, special);
}

template <class V>
HWY_INLINE V log(V x) {
  const ReducedLog<V> reduced(x);
  return with_log_limits(x, hn::MulAdd(reduced.exponent, ln2_high(x),
                                       hn::MulAdd(reduced.exponent, ln2_low(x), reduced.log_m)));
}

template <class V>
HWY_INLINE V log2(V x) {
  const ReducedLog<V> reduced(x);
  return with_log_limits(x,
                         hn::MulAdd(reduced.log_m, like(x, std::numbers::log2e), reduced.exponent));
}

/// The logarithm of 2 comes in two parts, so that powers of ten give whole numbers.
template <class V>
HWY_INLINE V log10(V x) {
  const ReducedLog<V> reduced(x);
  const V high = by_width(x, 0x1.344p-2, 0x1.34413508p-2);
  const V low = by_width(x, 4.605038981195214e-06, 1.1451100898021838e-10);
  const V rest = hn::MulAdd(reduced.log_m, like(x, std::numbers::log10e), reduced.exponent * low);
  return with_log_limits(x, hn::MulAdd(reduced.exponent, high, rest));
}

template <class V>
HWY_INLINE V log1p(V x) {
  const V one = like(x, 1);
  const V sum = x + one;
  // What the sum lost to rounding, times the slope.
  const V lost = (x - (sum - one)) / sum;
  return hn::IfThenElse(hn::Eq(sum, one), x,
                        log(sum) + hn::IfThenElseZero(hn::IsFinite(lost), lost));
}

}  // namespace tensel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
