#include <tensel/ops.h>

#include "bindings.h"

namespace tensel::python {
namespace {

using Binary = Tensor (*)(const TensorOrScalar&, const TensorOrScalar&);
using OptionalOperand = std::optional<Operand>;
using OptionalScalar = std::optional<Scalar>;

template <Binary operation>
Tensor reflected(const TensorOrScalar& a, const TensorOrScalar& b) {
  return operation(b, a);
}

template <Binary operation>
Tensor with_alpha(const TensorOrScalar& a, const TensorOrScalar& b, const OptionalScalar& alpha) {
  if (!alpha) return operation(a, b);
  if (b.tensor() == nullptr) {
    const bool real = b.scalar().dtype() == float64 || alpha->dtype() == float64;
    return operation(
        a, real ? Scalar(b.scalar().to<double>() * alpha->to<double>())
                : Scalar(static_cast<int64_t>(b.scalar().to<uint64_t>() * alpha->to<uint64_t>())));
  }
  return operation(a, mul(b.tensor()->to(result_type(a, b)), *alpha));
}

template <const Tensor& (Tensor::*update)(const TensorOrScalar&) const>
Tensor in_place(const Tensor& x, const TensorOrScalar& other) {
  return (x.*update)(other);
}

Tensor divide(const TensorOrScalar& a, const TensorOrScalar& b, nb::handle rounding_mode) {
  if (rounding_mode.is_none()) return div(a, b);
  constexpr Binary kRounded[] = {trunc_divide, floor_divide};
  return kRounded[to_choice(nb::str(rounding_mode), "div: rounding_mode", {"trunc", "floor"})](a,
                                                                                               b);
}

Tensor clamp_between(const Tensor& x, const OptionalOperand& min, const OptionalOperand& max) {
  const auto bound = [](const OptionalOperand& operand) -> std::optional<TensorOrScalar> {
    if (!operand) return std::nullopt;
    return static_cast<TensorOrScalar>(*operand);
  };
  return clamp(x, bound(min), bound(max));
}

/// Applies a Python function to each element. It may be called with the GIL released.
detail::ArrayFunction over_elements(nb::handle function) {
  return [loop = detail::over_arrays([kept = keep(function)](double value) {
            return to_real(nb::handle(kept.get())(value));
          })](DType dtype, const void* input, void* output, int64_t count) {
    const nb::gil_scoped_acquire gil;
    loop(dtype, input, output, count);
  };
}

void define_unary() {
  define(kFunction | kMethod | kInPlace,
         {
             {"neg|negative(input)", neg, "The negative of each element."},
             {"abs|absolute(input)", abs, "The absolute value."},
             {"sign|sgn(input)", sign, "-1, 0 or 1, by the sign."},
             {"square(input)", square, "The square."},
             {"floor(input)", floor, "Rounds down."},
             {"ceil(input)", ceil, "Rounds up."},
             {"trunc|fix(input)", trunc, "Rounds toward zero."},
             {"round(input)", round, "Rounds to the nearest integer, halves to the even one."},
             {"reciprocal(input)", reciprocal, "1 / x."},
             {"sqrt(input)", sqrt, "The square root."},
             {"rsqrt(input)", rsqrt, "1 / sqrt(x)."},
             {"exp(input)", exp, "e to the power x."},
             {"exp2(input)", exp2, "2 to the power x."},
             {"expm1(input)", expm1, "exp(x) - 1, accurate near 0."},
             {"log(input)", log, "The natural logarithm."},
             {"log2(input)", log2, "The logarithm to base 2."},
             {"log10(input)", log10, "The logarithm to base 10."},
             {"log1p(input)", log1p, "log(1 + x), accurate near 0."},
             {"sin(input)", sin, "The sine."},
             {"cos(input)", cos, "The cosine."},
             {"tan(input)", tan, "The tangent."},
             {"asin|arcsin(input)", asin, "The inverse sine."},
             {"acos|arccos(input)", acos, "The inverse cosine."},
             {"atan|arctan(input)", atan, "The inverse tangent."},
             {"sinh(input)", sinh, "The hyperbolic sine."},
             {"cosh(input)", cosh, "The hyperbolic cosine."},
             {"asinh|arcsinh(input)", asinh, "The inverse hyperbolic sine."},
             {"acosh|arccosh(input)", acosh, "The inverse hyperbolic cosine."},
             {"atanh|arctanh(input)", atanh, "The inverse hyperbolic tangent."},
             {"erf(input)", erf, "The error function."},
             {"erfc(input)", erfc, "1 - erf(x), accurate for large x."},
             {"relu(input)", relu, "max(x, 0). NaN comes through."},
             {"logical_not(input)", logical_not, "True where the element is zero."},
             {"bitwise_not(input)", bitwise_not, "Flips every bit."},
             {"nan_to_num(input, nan=0.0, posinf=None, neginf=None)", nan_to_num,
              "Replaces NaN and the infinities, by default with 0 and the extreme finite values."},
         });
  define(kFunction | kMethod | kInPlace | kFunctional,
         {
             {"tanh(input)", tanh, "The hyperbolic tangent."},
             {"sigmoid(input)", sigmoid, "1 / (1 + exp(-x))."},
         });
  define(kFunction | kMethod,
         {
             {"isnan(input)", isnan, "True where the element is NaN."},
             {"isinf(input)", isinf, "True where the element is infinite."},
             {"isfinite(input)", isfinite, "True where the element is neither infinite nor NaN."},
         });
}

void define_binary() {
  define(
      kFunction | kMethod | kInPlace,
      {
          {"add(input, other, *, alpha=None)", with_alpha<add>, "input + alpha * other."},
          {"sub|subtract(input, other, *, alpha=None)", with_alpha<sub>, "input - alpha * other."},
          {"mul|multiply(input, other)", mul, "The product."},
          {"div|divide(input, other, *, rounding_mode: str | None=None)", divide,
           "The quotient: exact, or rounded as 'trunc' or 'floor' says."},
          {"true_divide(input, other)", div, "The exact quotient. Integers give float32."},
          {"floor_divide(input, other)", floor_divide, "The quotient, rounded down."},
          {"remainder(input, other)", remainder, "The remainder, with the divisor's sign."},
          {"fmod(input, other)", fmod, "The remainder, with the dividend's sign."},
          {"pow(input, exponent)", pow, "The power."},
          {"atan2|arctan2(input, other)", atan2, "The angle of the point (other, input)."},
          {"eq(input, other)", eq, "input == other."},
          {"ne|not_equal(input, other)", ne, "input != other."},
          {"lt|less(input, other)", lt, "input < other."},
          {"le|less_equal(input, other)", le, "input <= other."},
          {"gt|greater(input, other)", gt, "input > other."},
          {"ge|greater_equal(input, other)", ge, "input >= other."},
          {"logical_and(input, other)", logical_and, "True where both are not zero."},
          {"logical_or(input, other)", logical_or, "True where either is not zero."},
          {"logical_xor(input, other)", logical_xor, "True where just one is not zero."},
          {"bitwise_and(input, other)", bitwise_and, "input & other."},
          {"bitwise_or(input, other)", bitwise_or, "input | other."},
          {"bitwise_xor(input, other)", bitwise_xor, "input ^ other."},
          {"bitwise_left_shift(input, other)", bitwise_left_shift, "input << other."},
          {"bitwise_right_shift(input, other)", bitwise_right_shift, "input >> other."},
          {"clamp|clip(input, min=None, max=None)", clamp_between,
           "Limits each element to [min, max]. NaN comes through."},
          {"clamp_min(input, min)",
           [](const Tensor& x, const TensorOrScalar& min) { return clamp(x, min); },
           "Raises each element to at least `min`."},
          {"clamp_max(input, max)",
           [](const Tensor& x, const TensorOrScalar& max) { return clamp(x, {}, max); },
           "Lowers each element to at most `max`."},
          {"lerp(input, end, weight)", lerp, "input + weight * (end - input)."},
          {"addcmul(input, tensor1, tensor2, *, value=None)",
           [](const Tensor& x, const Tensor& a, const Tensor& b, const OptionalScalar& value) {
             return addcmul(x, value ? mul(a, *value) : a, b);
           },
           "input + value * tensor1 * tensor2."},
          {"addcdiv(input, tensor1, tensor2, *, value=None)",
           [](const Tensor& x, const Tensor& a, const Tensor& b, const OptionalScalar& value) {
             return add(x, div(value ? mul(a, *value) : a, b));
           },
           "input + value * tensor1 / tensor2."},
      });
  define(
      kFunction | kMethod,
      {
          {"minimum(input, other)", minimum, "The smaller of each pair. NaN comes through."},
          {"maximum(input, other)", maximum, "The larger of each pair. NaN comes through."},
          {"logaddexp(input, other)", logaddexp, "log(exp(input) + exp(other)), with no overflow."},
          {"isclose(input, other, rtol=1e-05, atol=1e-08, equal_nan=False)", isclose,
           "True where |input - other| <= atol + rtol * |other|."},
          {"allclose(input, other, rtol=1e-05, atol=1e-08, equal_nan=False) -> _bool", allclose,
           "Whether `isclose` holds everywhere."},
          {"equal(input, other) -> _bool", equal, "Whether the shapes and values are the same."},
      });
  define(kFunction,
         {
             {"where(condition, input, other)", where,
              "`input` where the condition holds, else `other`."},
             {"map(input, function, derivative=None)",
              [](const Tensor& x, Callable function, std::optional<Callable> derivative) {
                return detail::map_arrays(x, over_elements(function),
                                          derivative ? over_elements(*derivative) : nullptr);
              },
              "Calls a function of one float on each element, also on each run of a compiled plan. "
              "Differentiating the result needs `derivative`."},
         });
  define(kMethod, {{"where(input, condition, other)",
                    [](const Tensor& x, const Tensor& condition, const TensorOrScalar& other) {
                      return where(condition, x, other);
                    },
                    "The tensor where the condition holds, else `other`."}});
}

void define_operators() {
  define(kOperator, {
                        {"__neg__(input)", neg},
                        {"__pos__(input)", identity},
                        {"__abs__(input)", abs},
                        {"__invert__(input)", bitwise_not},
                        {"__eq__(input, other)", eq},
                        {"__ne__(input, other)", ne},
                        {"__lt__(input, other)", lt},
                        {"__le__(input, other)", le},
                        {"__gt__(input, other)", gt},
                        {"__ge__(input, other)", ge},
                        {"__add__(input, other)", add},
                        {"__sub__(input, other)", sub},
                        {"__mul__(input, other)", mul},
                        {"__truediv__(input, other)", div},
                        {"__iadd__(input, other) -> Self", in_place<&Tensor::add_>},
                        {"__isub__(input, other) -> Self", in_place<&Tensor::sub_>},
                        {"__imul__(input, other) -> Self", in_place<&Tensor::mul_>},
                        {"__itruediv__(input, other) -> Self", in_place<&Tensor::div_>},
                        {"__radd__(input, other)", reflected<add>},
                        {"__rsub__(input, other)", reflected<sub>},
                        {"__rmul__(input, other)", reflected<mul>},
                        {"__rtruediv__(input, other)", reflected<div>},
                        {"__rfloordiv__(input, other)", reflected<floor_divide>},
                        {"__rmod__(input, other)", reflected<remainder>},
                        {"__rpow__(input, other)", reflected<pow>},
                        {"__rand__(input, other)", reflected<bitwise_and>},
                        {"__ror__(input, other)", reflected<bitwise_or>},
                        {"__rxor__(input, other)", reflected<bitwise_xor>},
                        {"__rlshift__(input, other)", reflected<bitwise_left_shift>},
                        {"__rrshift__(input, other)", reflected<bitwise_right_shift>},
                    });
  define(kOperator | kInPlace, {
                                   {"__floordiv__(input, other)", floor_divide},
                                   {"__mod__(input, other)", remainder},
                                   {"__pow__(input, other)", pow},
                                   {"__and__(input, other)", bitwise_and},
                                   {"__or__(input, other)", bitwise_or},
                                   {"__xor__(input, other)", bitwise_xor},
                                   {"__lshift__(input, other)", bitwise_left_shift},
                                   {"__rshift__(input, other)", bitwise_right_shift},
                               });
}

}  // namespace

void bind_elementwise() {
  // These come first: where they fit, they need no temporary.
  define(kMethod, {
                      {"add_(input, other)", in_place<&Tensor::add_>},
                      {"sub_(input, other)", in_place<&Tensor::sub_>},
                      {"mul_(input, other)", in_place<&Tensor::mul_>},
                      {"div_(input, other)", in_place<&Tensor::div_>},
                  });
  define_unary();
  define_binary();
  define_operators();
}

}  // namespace tensel::python
