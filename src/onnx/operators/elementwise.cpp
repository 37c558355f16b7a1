// Arithmetic, comparisons, logic and conversions.

#include <cstddef>
#include <limits>

#include "composed/common.h"
#include "onnx/operators/arguments.h"

namespace tensel::onnx {
namespace {

using composed::widened;
using enum Takes;
using Operand = const TensorOrScalar&;
using Unary = Tensor (*)(const Tensor&);
using Binary = Tensor (*)(Operand, Operand);

template <Unary kFunction, Takes kTakes = Floats>
void unary(Context& context) {
  context.set_output(kFunction(typed_input(context, 0, kTakes)));
}

/// Before version 7, the second operand's dimensions line up with the first's from `axis` on.
Tensor aligned(const Context& context, const Tensor& a, Tensor b) {
  if (context.opset() >= 7 || !context.flag("broadcast") || !context.has_attribute("axis"))
    return b;
  const int64_t rank = a.dim() - axis_attribute(context, a.dim(), {});
  while (b.dim() < rank) b = b.unsqueeze(-1);
  return b;
}

void apply_binary(Context& context, Binary function, Takes takes) {
  const Tensor& a = typed_input(context, 0, takes);
  context.set_output(function(a, aligned(context, a, input_like(context, 1, a))));
}

template <Binary kFunction, Takes kTakes = Numbers>
void binary(Context& context) {
  apply_binary(context, kFunction, kTakes);
}

void divide(Context& context) {
  const Binary real_divide = div;
  apply_binary(context, is_integer(context.input(0).dtype()) ? trunc_divide : real_divide, Numbers);
}

void modulo(Context& context) {
  const Binary truncated = fmod;
  const Binary floored = remainder;
  apply_binary(context, context.flag("fmod") ? truncated : floored, Numbers);
}

void bit_shift(Context& context) {
  require<ValueError>(context.has_attribute("direction"), "attribute 'direction' is required");
  const bool is_left = context.choice("direction", {"LEFT", "RIGHT"}) == 0;
  apply_binary(context, is_left ? bitwise_left_shift : bitwise_right_shift, Integers);
}

void power(Context& context) {
  const Tensor& base = typed_input(context, 0, Numbers);
  const Tensor exponent = aligned(context, base, typed_input(context, 1, Numbers));
  const std::optional<Scalar> known = constant_scalar(context, 1);
  if (known && is_floating_point(base.dtype()) && exponent.dim() <= base.dim())
    return context.set_output(pow(base, *known));
  const bool is_exact = is_integer(base.dtype()) && is_integer(exponent.dtype());
  const DType working = base.dtype() == exponent.dtype() ? base.dtype()
                        : is_exact                       ? int64
                                                         : float64;
  context.set_output(pow(base.to(working), exponent.to(working)).to(base.dtype()));
}

/// Versions before 13 take integers too.
Tensor error_function(const Tensor& x) { return erf(x).to(x.dtype()); }

void is_infinite(Context& context) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Tensor& x = typed_input(context, 0, Floats);
  const bool positive = context.flag("detect_positive", true);
  const bool negative = context.flag("detect_negative", true);
  // Nothing equals NaN.
  context.set_output(positive && negative ? isinf(x)
                                          : x == (positive   ? kInfinity
                                                  : negative ? -kInfinity
                                                             : NAN));
}

/// The inputs combined from left to right, and not yet rounded to a 16-bit float.
Tensor fold_inputs(const Context& context, Binary function, Takes takes) {
  const Tensor& first = typed_input(context, 0, takes);
  Tensor result = widened(first);
  for (size_t i = 1; i < context.input_count(); ++i)
    result = function(result, widened(input_like(context, i, first)));
  return result;
}

template <Binary kFunction>
void variadic(Context& context) {
  context.set_output(fold_inputs(context, kFunction, Numbers).to(context.input(0).dtype()));
}

void average(Context& context) {
  const Tensor total = fold_inputs(context, add, Floats);
  context.set_output((total / context.input_count()).to(context.input(0).dtype()));
}

void clip_by_attributes(Context& context) {
  constexpr float kLargest = std::numeric_limits<float>::max();
  context.set_output(clamp(typed_input(context, 0, Floats),
                           context.float_attribute("min", -kLargest),
                           context.float_attribute("max", kLargest)));
}

void clip(Context& context) {
  const Tensor& x = typed_input(context, 0, Numbers);
  const Tensor low = scalar_input_like(context, 1, x);
  const Tensor high = scalar_input_like(context, 2, x);
  context.set_output(low.defined() || high.defined() ? clamp(x, low, high) : x);
}

void choose(Context& context) {
  const Tensor& a = context.input(1);
  context.set_output(where(typed_input(context, 0, Bool), a, input_like(context, 2, a)));
}

/// `saturate` and `round_mode` concern only the 8-bit floats, which are refused.
void convert(Context& context, DType dtype) {
  context.choice("round_mode", {"up", "down", "nearest"});
  context.set_output(context.input(0).to(dtype));
}

void cast_to(Context& context) { convert(context, context.dtype_attribute("to")); }
void cast_like(Context& context) { convert(context, context.input(1).dtype()); }

void bit_cast(Context& context) {
  const Tensor& x = context.input(0);
  const DType dtype = context.dtype_attribute("to");
  require<TypeError>(element_size(dtype) == element_size(x.dtype()),
                     "the types must be equally wide, got {} and {}", x.dtype(), dtype);
  std::vector<std::byte> bytes(x.numel() * element_size(dtype));
  x.copy_to_host(bytes.data(), x.dtype());
  context.set_output(copy_from_host(bytes.data(), x.numel(), dtype, x.shape(), x.device()));
}

}  // namespace

Operators elementwise_operators() {
  constexpr std::string_view kOldBroadcast = "axis broadcast";
  static constexpr Operator kTable[] = {
      {"Abs", 6, unary<abs, Numbers>},
      {"Neg", 6, unary<neg, Numbers>},
      {"Sign", 9, unary<sign, Numbers>},
      {"Erf", 9, unary<error_function, Numbers>},
      {"Ceil", 6, unary<ceil>},
      {"Floor", 6, unary<floor>},
      {"Round", 11, unary<round>},
      {"Reciprocal", 6, unary<reciprocal>},
      {"Sqrt", 6, unary<sqrt>},
      {"Exp", 6, unary<exp>},
      {"Expm1", 29, unary<expm1>},
      {"Log", 6, unary<log>},
      {"Log1p", 29, unary<log1p>},
      {"Sin", 7, unary<sin>},
      {"Cos", 7, unary<cos>},
      {"Tan", 7, unary<tan>},
      {"Asin", 7, unary<asin>},
      {"Acos", 7, unary<acos>},
      {"Atan", 7, unary<atan>},
      {"Sinh", 9, unary<sinh>},
      {"Cosh", 9, unary<cosh>},
      {"Tanh", 6, unary<tanh>},
      {"Asinh", 9, unary<asinh>},
      {"Acosh", 9, unary<acosh>},
      {"Atanh", 9, unary<atanh>},

      {"Add", 6, binary<add>, "xx", kOldBroadcast, 6},
      {"Add", 7, binary<add>, "xx"},
      {"Sub", 6, binary<sub>, "xx", kOldBroadcast, 6},
      {"Sub", 7, binary<sub>, "xx"},
      {"Mul", 6, binary<mul>, "xx", kOldBroadcast, 6},
      {"Mul", 7, binary<mul>, "xx"},
      {"Div", 6, divide, "xx", kOldBroadcast, 6},
      {"Div", 7, divide, "xx"},
      {"Pow", 1, power, "xs", kOldBroadcast, 6},
      {"Pow", 7, power, "xs"},
      {"Mod", 10, modulo, "xs", "fmod"},
      {"Sum", 6, variadic<add>, "x*"},
      {"Mean", 6, average, "x*"},
      {"Min", 6, variadic<minimum>, "x*"},
      {"Max", 6, variadic<maximum>, "x*"},
      {"Clip", 6, clip_by_attributes, "x", "min max", 10},
      {"Clip", 11, clip, "xss"},
      {"Where", 9, choose, "sxx"},

      {"Equal", 7, binary<eq, Anything>, "ss"},
      {"Less", 7, binary<lt>, "ss"},
      {"LessOrEqual", 12, binary<le>, "ss"},
      {"Greater", 7, binary<gt>, "ss"},
      {"GreaterOrEqual", 12, binary<ge>, "ss"},
      {"IsNaN", 9, unary<isnan>, "s"},
      {"IsInf", 10, is_infinite, "s", "detect_negative detect_positive"},
      {"Not", 1, unary<logical_not, Bool>, "s"},
      {"And", 7, binary<logical_and, Bool>, "ss"},
      {"Or", 7, binary<logical_or, Bool>, "ss"},
      {"Xor", 7, binary<logical_xor, Bool>, "ss"},
      {"BitwiseNot", 18, unary<bitwise_not, Integers>, "s"},
      {"BitwiseAnd", 18, binary<bitwise_and, Integers>, "ss"},
      {"BitwiseOr", 18, binary<bitwise_or, Integers>, "ss"},
      {"BitwiseXor", 18, binary<bitwise_xor, Integers>, "ss"},
      {"BitShift", 11, bit_shift, "ss", "direction"},

      {"Cast", 6, cast_to, "x", "to saturate round_mode"},
      {"CastLike", 15, cast_like, "xm", "saturate round_mode"},
      {"BitCast", 26, bit_cast, "d", "to"},
  };
  return kTable;
}

}  // namespace tensel::onnx
