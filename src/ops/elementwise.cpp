#include "tensel/ops/elementwise.h"

#include <cmath>

#include "core/check.h"
#include "core/element.h"
#include "ops/apply.h"
#include "ops/promotion.h"
#include "tensel/ops/creation.h"
#include "tensel/ops/fused.h"

namespace tensel {
namespace {

using Operand = const TensorOrScalar&;

DType floating(DType dtype) { return is_floating_point(dtype) ? dtype : float32; }

Tensor unary(Op op, const Tensor& x) { return call(prim::Elementwise{op, x.dtype()}, x); }

Tensor real_function(Op op, const Tensor& x) {
  return is_floating_point(x.dtype()) ? unary(op, x) : unary(op, x.to(float32));
}

Tensor rounding(Op op, const Tensor& x) {
  return is_floating_point(x.dtype()) ? unary(op, x) : x.clone();
}

/// For operations that have no meaning on bool.
Tensor numeric(Op op, Operands operands) {
  const DType dtype = promote(operands);
  require<TypeError>(
      dtype != bool_,
      "{}: bool operands are not supported; convert them, or use the logical operations",
      to_string(op));
  return elementwise(op, dtype, operands);
}

/// `on_bool` is the operation's meaning there.
Tensor arithmetic(Op op, Op on_bool, Operand a, Operand b) {
  const DType dtype = promote({a, b});
  return elementwise(dtype == bool_ ? on_bool : op, dtype, {a, b});
}

Tensor bitwise(Op op, Operands operands) {
  const DType dtype = promote(operands);
  require<TypeError>(!is_floating_point(dtype), "{}: operands must be integers or bool, got {}",
                     to_string(op), dtype);
  return op == Op::ShiftLeft || op == Op::ShiftRight ? numeric(op, operands)
                                                     : elementwise(op, dtype, operands);
}

Tensor logical(Op op, Operand a, Operand b) { return elementwise(op, bool_, {a, b}); }

Tensor compare(Op op, Operand a, Operand b) {
  // A number outside an integer dtype must not wrap around into it.
  const DType dtype = promote({a, b});
  const auto wraps = [&](Operand x) {
    return x.tensor() == nullptr && is_integer(dtype) && !fits(x.scalar(), dtype);
  };
  return elementwise(op, wraps(a) || wraps(b) ? float64 : dtype, {a, b});
}

Tensor interpolate(Op op, const Tensor& start, const Tensor& end, Operand weight) {
  require_floating(to_string(op), start);
  return numeric(op, {start, end, weight});
}

}  // namespace

DType result_type(Operand a, Operand b) { return promote({a, b}); }

Tensor add(Operand a, Operand b) { return arithmetic(Op::Add, Op::Or, a, b); }
Tensor mul(Operand a, Operand b) { return arithmetic(Op::Mul, Op::And, a, b); }
Tensor minimum(Operand a, Operand b) { return arithmetic(Op::Min, Op::And, a, b); }
Tensor maximum(Operand a, Operand b) { return arithmetic(Op::Max, Op::Or, a, b); }
Tensor div(Operand a, Operand b) { return elementwise(Op::Div, floating(promote({a, b})), {a, b}); }
Tensor atan2(Operand a, Operand b) {
  return elementwise(Op::Atan2, floating(promote({a, b})), {a, b});
}
Tensor sub(Operand a, Operand b) { return numeric(Op::Sub, {a, b}); }
Tensor floor_divide(Operand a, Operand b) { return numeric(Op::FloorDiv, {a, b}); }
Tensor trunc_divide(Operand a, Operand b) { return numeric(Op::TruncDiv, {a, b}); }
Tensor remainder(Operand a, Operand b) { return numeric(Op::Remainder, {a, b}); }
Tensor fmod(Operand a, Operand b) { return numeric(Op::Fmod, {a, b}); }

Tensor pow(Operand a, Operand b) {
  if (a.tensor() != nullptr && b.tensor() == nullptr) {
    const DType dtype = promote({a, b});
    const auto exponent = b.scalar().to<double>();
    require<ValueError>(is_floating_point(dtype) || exponent >= 0,
                        "pow: an integer cannot be raised to a negative number, got {}", exponent);
    if (!is_half(dtype)) {
      const Tensor x = a.tensor()->to(dtype);
      if (exponent == 1) return x.clone();
      if (exponent == 2) return x * x;
      if (exponent == 3) return is_floating_point(dtype) ? unary(Op::Cube, x) : x * x * x;
      if (exponent == 0.5) return sqrt(x);
      if (exponent == -0.5) return rsqrt(x);
      if (exponent == -1) return reciprocal(x);
      if (exponent == -2) return reciprocal(x * x);
    }
  }
  return numeric(Op::Pow, {a, b});
}

Tensor where(const Tensor& condition, Operand a, Operand b) {
  require<TypeError>(condition.dtype() == bool_, "where: the condition must be bool, got {}",
                     condition.dtype());
  return elementwise(Op::Select, promote({a, b}), {condition, a, b});
}

Tensor addcmul(Operand x, Operand a, Operand b) { return numeric(Op::MulAdd, {a, b, x}); }
Tensor lerp(const Tensor& start, const Tensor& end, Operand weight) {
  return interpolate(Op::Lerp, start, end, weight);
}
Tensor moving_average(const Tensor& average, const Tensor& value, Operand weight) {
  return interpolate(Op::MovingAverage, average, value, weight);
}

Tensor neg(const Tensor& x) { return numeric(Op::Neg, {x}); }
Tensor abs(const Tensor& x) { return is_signed(x.dtype()) ? unary(Op::Abs, x) : x.clone(); }
Tensor sign(const Tensor& x) { return x.dtype() == bool_ ? x.clone() : unary(Op::Sign, x); }
Tensor square(const Tensor& x) { return x * x; }
Tensor relu(const Tensor& x) { return numeric(Op::Relu, {x}); }
Tensor floor(const Tensor& x) { return rounding(Op::Floor, x); }
Tensor ceil(const Tensor& x) { return rounding(Op::Ceil, x); }
Tensor trunc(const Tensor& x) { return rounding(Op::Trunc, x); }
Tensor round(const Tensor& x) { return rounding(Op::Round, x); }

Tensor sqrt(const Tensor& x) { return real_function(Op::Sqrt, x); }
Tensor rsqrt(const Tensor& x) { return real_function(Op::Rsqrt, x); }
Tensor exp(const Tensor& x) { return real_function(Op::Exp, x); }
Tensor expm1(const Tensor& x) { return real_function(Op::Expm1, x); }
Tensor log(const Tensor& x) { return real_function(Op::Log, x); }
Tensor log2(const Tensor& x) { return real_function(Op::Log2, x); }
Tensor log10(const Tensor& x) { return real_function(Op::Log10, x); }
Tensor log1p(const Tensor& x) { return real_function(Op::Log1p, x); }
Tensor sin(const Tensor& x) { return real_function(Op::Sin, x); }
Tensor cos(const Tensor& x) { return real_function(Op::Cos, x); }
Tensor tan(const Tensor& x) { return real_function(Op::Tan, x); }
Tensor asin(const Tensor& x) { return real_function(Op::Asin, x); }
Tensor acos(const Tensor& x) { return real_function(Op::Acos, x); }
Tensor atan(const Tensor& x) { return real_function(Op::Atan, x); }
Tensor sinh(const Tensor& x) { return real_function(Op::Sinh, x); }
Tensor cosh(const Tensor& x) { return real_function(Op::Cosh, x); }
Tensor tanh(const Tensor& x) { return real_function(Op::Tanh, x); }
Tensor asinh(const Tensor& x) { return real_function(Op::Asinh, x); }
Tensor acosh(const Tensor& x) { return real_function(Op::Acosh, x); }
Tensor atanh(const Tensor& x) { return real_function(Op::Atanh, x); }
Tensor erf(const Tensor& x) { return real_function(Op::Erf, x); }
Tensor erfc(const Tensor& x) { return real_function(Op::Erfc, x); }
Tensor sigmoid(const Tensor& x) { return real_function(Op::Sigmoid, x); }
Tensor silu(const Tensor& x) { return real_function(Op::Silu, x); }
Tensor reciprocal(const Tensor& x) { return 1 / x; }
Tensor exp2(const Tensor& x) { return real_function(Op::Exp2, x); }

Tensor gelu(const Tensor& x, GeluApproximation approximate) {
  return real_function(approximate == GeluApproximation::Tanh ? Op::GeluTanh : Op::Gelu, x);
}

Tensor eq(Operand a, Operand b) { return compare(Op::Equal, a, b); }
Tensor ne(Operand a, Operand b) { return compare(Op::NotEqual, a, b); }
Tensor lt(Operand a, Operand b) { return compare(Op::Less, a, b); }
Tensor le(Operand a, Operand b) { return compare(Op::LessEqual, a, b); }
Tensor gt(Operand a, Operand b) { return lt(b, a); }
Tensor ge(Operand a, Operand b) { return le(b, a); }
Tensor isnan(const Tensor& x) { return x != x; }
Tensor logical_not(const Tensor& x) { return unary(Op::Not, x.to(bool_)); }
Tensor logical_and(Operand a, Operand b) { return logical(Op::And, a, b); }
Tensor logical_or(Operand a, Operand b) { return logical(Op::Or, a, b); }
Tensor logical_xor(Operand a, Operand b) { return logical(Op::Xor, a, b); }

Tensor bitwise_not(const Tensor& x) { return bitwise(Op::Not, {x}); }
Tensor bitwise_and(Operand a, Operand b) { return bitwise(Op::And, {a, b}); }
Tensor bitwise_or(Operand a, Operand b) { return bitwise(Op::Or, {a, b}); }
Tensor bitwise_xor(Operand a, Operand b) { return bitwise(Op::Xor, {a, b}); }
Tensor bitwise_left_shift(Operand a, Operand b) { return bitwise(Op::ShiftLeft, {a, b}); }
Tensor bitwise_right_shift(Operand a, Operand b) { return bitwise(Op::ShiftRight, {a, b}); }

Tensor detail::map_arrays(const Tensor& x, ArrayFunction function, ArrayFunction derivative) {
  require_floating("map", x);
  const prim::Map map{std::make_shared<prim::UserFunction>(
      prim::UserFunction{std::move(function), std::move(derivative)})};
  const Tensor wide = x.to(compute_dtype(x.dtype()));
  return call(map, is_dense(layout_of(wide)) ? wide : wide.clone()).to(x.dtype());
}

}  // namespace tensel
