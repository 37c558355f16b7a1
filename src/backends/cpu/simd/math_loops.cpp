// The loops of the transcendental functions.

#include "backends/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/math_loops.cpp"
#include <hwy/foreach_target.h>

#include <hwy/contrib/math/math-inl.h>

#include <cmath>

#include "backends/cpu/simd/floored.h"
#include "backends/cpu/simd/loops-inl.h"
#include "backends/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensel::cpu::HWY_NAMESPACE {
namespace {

/// Replaces the lanes outside `is_regular` with `exact` of those lanes of the operands.
template <class V, class Mask, class Exact>
V patched(V result, Mask is_regular, V a, V b, Exact exact) {
  using T = hn::TFromV<V>;
  if (HWY_LIKELY(hn::AllTrue(Tag<T>(), is_regular))) return result;
  T lanes[4][kLanes<T>];
  store(result, lanes[0]);
  store(hn::IfThenElseZero(is_regular, like(a, 1)), lanes[1]);
  store(a, lanes[2]);
  store(b, lanes[3]);
  HWY_UNROLL(1)
  for (int64_t i = 0; i < kLanes<T>; ++i) {
    if (lanes[1][i] == 0) lanes[0][i] = static_cast<T>(exact(lanes[2][i], lanes[3][i]));
  }
  return load(lanes[0]);
}

/// Highway's sine and cosine lose accuracy for large arguments and next to their other zeros.
template <class V>
auto is_reducible(V x, V result) {
  const V size = hn::Abs(x);
  return hn::And(hn::Lt(size, like(x, 30000)),
                 hn::Ge(hn::Abs(result), size * by_width(x, 0x1p-16, 0x1p-30)));
}

template <class V>
HWY_NOINLINE V sin(V x) {
  const V result =
      hn::Sin(hn::DFromV<V>(), hn::IfThenElseZero(hn::Lt(hn::Abs(x), like(x, 30000)), x));
  return patched(result, is_reducible(x, result), x, x,
                 [](double value, double) { return std::sin(value); });
}

template <class V>
HWY_NOINLINE V cos(V x) {
  const V result =
      hn::Cos(hn::DFromV<V>(), hn::IfThenElseZero(hn::Lt(hn::Abs(x), like(x, 30000)), x));
  return patched(result, is_reducible(x, result), x, x,
                 [](double value, double) { return std::cos(value); });
}

template <class V>
V tan(V x) {
  return sin(x) / cos(x);
}

template <class V, class Mask>
V or_nan(Mask is_defined, V result) {
  return hn::IfThenElse(is_defined, result, like(result, std::numeric_limits<double>::quiet_NaN()));
}

template <class V>
V asin(V x) {
  return or_nan(hn::Le(hn::Abs(x), like(x, 1)), hn::Asin(hn::DFromV<V>(), x));
}
template <class V>
V acos(V x) {
  return or_nan(hn::Le(hn::Abs(x), like(x, 1)), hn::Acos(hn::DFromV<V>(), x));
}
template <class V>
V atan(V x) {
  return or_nan(hn::Eq(x, x), hn::Atan(hn::DFromV<V>(), x));
}

/// exp(a) / 2 past `a` = 20, where it is both sinh and cosh, with no early overflow.
template <class V>
V or_half_exp(V a, V moderate) {
  const V root = exp(a * like(a, 0.5));
  return hn::IfThenElse(hn::Lt(a, like(a, 20)), moderate, root * like(a, 0.5) * root);
}

template <class V>
V sinh(V x) {
  const V grown = moderate_expm1(hn::Abs(x));
  return hn::CopySign(
      or_half_exp(hn::Abs(x), (grown + grown / (grown + like(x, 1))) * like(x, 0.5)), x);
}

template <class V>
V cosh(V x) {
  const V power = exp(hn::Abs(x));
  return or_half_exp(hn::Abs(x), hn::MulAdd(power, like(x, 0.5), like(x, 0.5) / power));
}

/// log1p(moderate), or log(2a) where `a` is so large that its square could overflow.
template <class V>
V inverse_hyperbolic(V a, V moderate) {
  const auto is_large = hn::Gt(a, like(a, 0x1p60));
  return log1p(hn::IfThenElse(is_large, a, moderate)) +
         hn::IfThenElseZero(is_large, like(a, std::numbers::ln2));
}

template <class V>
V asinh(V x) {
  const V a = hn::Abs(x);
  const V one = like(x, 1);
  return hn::CopySign(inverse_hyperbolic(a, a + a * a / (one + hn::Sqrt(hn::MulAdd(a, a, one)))),
                      x);
}

template <class V>
V acosh(V x) {
  const V past = x - like(x, 1);
  return or_nan(hn::Ge(past, like(x, 0)),
                inverse_hyperbolic(x, past + hn::Sqrt(hn::MulAdd(past, past, past + past))));
}

template <class V>
V atanh(V x) {
  const V a = hn::Abs(x);
  return hn::CopySign(like(x, 0.5) * log1p((a + a) / (like(x, 1) - a)), x);
}

/// A float32 Loop from a function of two vectors of float64.
template <auto kFunction>
HWY_FLATTEN void widened_loop(const Stream& result, const LoopOperands& operands, int64_t rows,
                              int64_t granules) {
  for_each_granule<float, float>(
      result, operands, rows, granules,
      [](float* out, const float* x, const float* y, auto... /*unused*/) HWY_ATTR {
        const Tag<double> wide;
        const hn::Rebind<float, Tag<double>> narrow;
        double values[kGranule];
        HWY_UNROLL(2)
        for (int64_t i = 0; i < kGranule; i += kLanes<double>) {
          store(kFunction(hn::PromoteTo(wide, hn::LoadU(narrow, x + i)),
                          hn::PromoteTo(wide, hn::LoadU(narrow, y + i))),
                values + i);
        }
        for (int64_t i = 0; i < kGranule; ++i) out[i] = static_cast<float>(values[i]);
      });
}

using Doubles = Vec<double>;

/// The spare digits absorb the error that the exponent magnifies.
Doubles power(Doubles base, Doubles exponent) {
  const auto logarithm = exponent * log(hn::Abs(base));
  const auto half = exponent * like(base, 0.5);
  const auto is_whole = hn::Eq(hn::Floor(exponent), exponent);
  const auto sign = hn::IfThenElseZero(hn::AndNot(hn::Eq(hn::Floor(half), half), is_whole), base);
  const auto is_regular =
      hn::And(hn::IsFinite(logarithm), hn::Or(is_whole, hn::Gt(base, like(base, 0))));
  return patched(hn::CopySign(exp(logarithm), sign), is_regular, base, exponent,
                 [](double u, double v) { return std::pow(u, v); });
}

/// Of float32 values. Below 2^24, their quotient in float64 cannot round across a whole number, and
/// its product with the divisor is exact.
template <Op kOp>
Doubles divide_whole(Doubles a, Doubles b) {
  const Doubles ratio = a / b;
  const auto is_regular = hn::And(hn::Lt(hn::Abs(ratio), like(a, 0x1p24)), hn::IsFinite(b));
  const Doubles whole = kOp == Op::Fmod ? hn::Trunc(ratio) : hn::Floor(ratio);
  const Doubles rest = a - whole * b;
  const Doubles result =
      kOp == Op::FloorDiv ? hn::CopySign(whole, ratio)
                          : hn::IfThenElse(hn::Eq(rest, like(a, 0)), hn::CopySign(rest, a), rest);
  return patched(result, is_regular, a, b, [](double u, double v) {
    const auto x = static_cast<float>(u), y = static_cast<float>(v);
    return kOp == Op::Fmod        ? std::fmod(x, y)
           : kOp == Op::Remainder ? floored_remainder(x, y)
                                  : floored_quotient(x, y);
  });
}

Doubles atan2(Doubles y, Doubles x) {
  const Doubles ratio = y / x;
  const Doubles turn = hn::IfThenElseZero(hn::Lt(x, like(x, 0)), like(x, std::numbers::pi));
  const Doubles angle = hn::Atan(Tag<double>(), hn::Abs(ratio));
  return patched(hn::CopySign(hn::Abs(turn - angle), y), hn::IsFinite(ratio), y, x,
                 [](double u, double v) { return std::atan2(u, v); });
}

Loop find_widened_loop(Op op) {
  switch (op) {
    case Op::Pow: return widened_loop<power>;
    case Op::FloorDiv: return widened_loop<divide_whole<Op::FloorDiv>>;
    case Op::Remainder: return widened_loop<divide_whole<Op::Remainder>>;
    case Op::Fmod: return widened_loop<divide_whole<Op::Fmod>>;
    case Op::Atan2: return widened_loop<atan2>;
    default: return nullptr;
  }
}

template <class T>
Loop find_float_loop(Op op) {
  using V = Vec<T>;
  switch (op) {
    case Op::Exp: return vector_loop<T, 1, exp<V>>;
    case Op::Exp2: return vector_loop<T, 1, exp2<V>>;
    case Op::Expm1: return vector_loop<T, 1, expm1<V>>;
    case Op::Log: return vector_loop<T, 1, log<V>>;
    case Op::Log2: return vector_loop<T, 1, log2<V>>;
    case Op::Log10: return vector_loop<T, 1, log10<V>>;
    case Op::Log1p: return vector_loop<T, 1, log1p<V>>;
    case Op::Sin: return vector_loop<T, 1, sin<V>>;
    case Op::Cos: return vector_loop<T, 1, cos<V>>;
    case Op::Tan: return vector_loop<T, 1, tan<V>>;
    case Op::Asin: return vector_loop<T, 1, asin<V>>;
    case Op::Acos: return vector_loop<T, 1, acos<V>>;
    case Op::Atan: return vector_loop<T, 1, atan<V>>;
    case Op::Sinh: return vector_loop<T, 1, sinh<V>>;
    case Op::Cosh: return vector_loop<T, 1, cosh<V>>;
    case Op::Tanh: return vector_loop<T, 1, tanh<V>>;
    case Op::Asinh: return vector_loop<T, 1, asinh<V>>;
    case Op::Acosh: return vector_loop<T, 1, acosh<V>>;
    case Op::Atanh: return vector_loop<T, 1, atanh<V>>;
    case Op::Erf: return vector_loop<T, 1, erf<V>>;
    case Op::Erfc: return vector_loop<T, 1, erfc<V>>;
    case Op::Sigmoid: return vector_loop<T, 1, sigmoid<V>>;
    case Op::Silu: return vector_loop<T, 1, silu<V>>;
    case Op::Gelu: return vector_loop<T, 1, gelu<V>>;
    case Op::GeluTanh: return vector_loop<T, 1, gelu_tanh<V>>;
    case Op::SiluGrad: return vector_loop<T, 2, silu_grad<V>>;
    case Op::GeluGrad: return vector_loop<T, 2, gelu_grad<V>>;
    case Op::GeluTanhGrad: return vector_loop<T, 2, gelu_tanh_grad<V>>;
    default: return std::is_same_v<T, float> ? find_widened_loop(op) : nullptr;
  }
}

Loop find_math(Op op, DType input) {
  if (input == float32) return find_float_loop<float>(op);
  return input == float64 ? find_float_loop<double>(op) : nullptr;
}

}  // namespace
}  // namespace tensel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensel::cpu {

HWY_EXPORT(find_math);

Loop find_math_loop(Op op, DType input) { return HWY_DYNAMIC_DISPATCH(find_math)(op, input); }

}  // namespace tensel::cpu
#endif
