#include <cmath>
#include <numbers>

#include "autodiff/rules.h"
#include "core/check.h"
#include "ops/promotion.h"
#include "tensel/ops/elementwise.h"

namespace tensel {
namespace {

constexpr double kErfSlope = 2 * std::numbers::inv_sqrtpi;

/// The gradient of the one input, given `g` for the output.
Tensor unary_gradient(Op op, const Tensor& g, const BackwardStep& step) {
  const auto x = [&] { return step.input(0); };
  const auto y = [&] { return step.output(); };
  switch (op) {
    case Op::Cast: return g.to(step.input_layout(0).dtype);
    case Op::Neg: return -g;
    case Op::Abs: return g * sign(x().detach());
    case Op::Sign:
    case Op::Floor:
    case Op::Ceil:
    case Op::Trunc:
    case Op::Round: return literal_like(0, g);
    case Op::Sqrt: return g / (2 * y());
    case Op::Rsqrt: return -0.5 * g * pow(y(), 3);
    case Op::Exp: return g * y();
    case Op::Exp2: return g * (y() * std::numbers::ln2);
    case Op::Expm1: return g * exp(x());
    case Op::Log: return g / x();
    case Op::Log2: return g / (x() * std::numbers::ln2);
    case Op::Log10: return g / (x() * std::numbers::ln10);
    case Op::Cube: return g * (3 * square(x()));
    case Op::Log1p: return g / (x() + 1);
    case Op::Sin: return g * cos(x());
    case Op::Cos: return -g * sin(x());
    case Op::Tan: return g * (1 + square(y()));
    case Op::Asin: return g * rsqrt((1 - x()) * (1 + x()));
    case Op::Acos: return -g * rsqrt((1 - x()) * (1 + x()));
    case Op::Atan: return g / (1 + square(x()));
    case Op::Sinh: return g * cosh(x());
    case Op::Cosh: return g * sinh(x());
    case Op::Asinh: return g * rsqrt(square(x()) + 1);
    case Op::Acosh: return g * rsqrt((x() - 1) * (x() + 1));
    case Op::Atanh: return g / ((1 - x()) * (1 + x()));
    case Op::Erf: return g * kErfSlope * exp(-square(x()));
    case Op::Erfc: return g * -kErfSlope * exp(-square(x()));
    case Op::Tanh: return elementwise(Op::TanhGrad, g, y());
    case Op::Sigmoid: return elementwise(Op::SigmoidGrad, g, y());
    case Op::Relu: return elementwise(Op::ReluGrad, g, y());
    case Op::Silu: return elementwise(Op::SiluGrad, g, x());
    case Op::Gelu: return elementwise(Op::GeluGrad, g, x());
    case Op::GeluTanh: return elementwise(Op::GeluTanhGrad, g, x());
    default: fail<Error>("internal: {} has no gradient", to_string(op));
  }
}

/// The derivative for `v` of the slope that an XGrad(g, v) multiplies by.
Tensor slope_derivative(Op op, const Tensor& v) {
  // For x * sigmoid(u), given u and its two derivatives.
  const auto gated = [&](const Tensor& u, const TensorOrScalar& du, const TensorOrScalar& ddu) {
    const Tensor s = sigmoid(u);
    return s * (1 - s) * (mul(2.0, du) + v * ((1 - 2 * s) * du * du + ddu));
  };
  switch (op) {
    case Op::SigmoidGrad: return 1 - 2 * v;
    case Op::TanhGrad: return -2 * v;
    case Op::SiluGrad: return gated(v, 1.0, 0.0);
    case Op::GeluGrad:
      return exp(-0.5 * square(v)) * (2 - square(v)) *
             (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
    case Op::GeluTanhGrad: {
      constexpr double kLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
      constexpr double kCubic = kLinear * 0.044715;
      return gated(v * (kLinear + kCubic * square(v)), kLinear + 3 * kCubic * square(v),
                   6 * kCubic * v);
    }
    default: return literal_like(0, v);
  }
}

/// The gradient of input `side` of two.
Tensor binary_gradient(Op op, size_t side, const Tensor& g, const BackwardStep& step) {
  const auto a = [&] { return step.input(0); };
  const auto b = [&] { return step.input(1); };
  const auto self = [&] { return step.input(side); };
  const auto other = [&] { return step.input(1 - side); };
  const bool is_left = side == 0;
  switch (op) {
    case Op::Add: return g;
    case Op::Sub: return is_left ? g : -g;
    case Op::Mul: return g * other();
    case Op::Div: return is_left ? g / b() : -g * (a() / b() / b());
    case Op::FloorDiv:
    case Op::TruncDiv: return literal_like(0, g);
    case Op::Remainder: return is_left ? g : -g * floor_divide(a(), b());
    case Op::Fmod: return is_left ? g : -g * trunc_divide(a(), b());
    case Op::Pow: {
      // The inner selections keep 0 * inf out of the result and of its derivatives.
      if (is_left) return g * b() * pow(a(), where((b() == 0) & (a() == 0), 1.0, b() - 1));
      return g * pow(a(), b()) * log(where((a() == 0) & (b() >= 0), 1.0, a()));
    }
    case Op::Atan2: return (is_left ? g : -g) * other() / (square(a()) + square(b()));
    case Op::Min:
    case Op::Max: {
      const Tensor loses = op == Op::Min ? self() > other() : self() < other();
      return where(loses, 0.0, where(a() == b(), g / 2, g));
    }
    case Op::ReluGrad:
    case Op::SigmoidGrad:
    case Op::TanhGrad:
    case Op::SiluGrad:
    case Op::GeluGrad:
    case Op::GeluTanhGrad:
      return is_left ? elementwise(op, g, b()) : g * a() * slope_derivative(op, b());
    default: fail<Error>("internal: {} has no gradient", to_string(op));
  }
}

Tensor ternary_gradient(Op op, size_t index, const Tensor& g, const BackwardStep& step) {
  if (op == Op::Select)
    return index == 1 ? where(step.input(0), g, 0.0) : where(step.input(0), 0.0, g);
  if (op == Op::MulAdd) return index == 2 ? g : g * step.input(1 - index);
  if (index == 2) return g * (step.input(1) - step.input(0));
  return g * (index == 0 ? 1 - step.input(2) : step.input(2));
}

}  // namespace

void apply_elementwise_rule(Op op, const BackwardStep& step) {
  const Tensor& g = step.grads[0];
  for (size_t i = 0; i < arity(op); ++i) {
    step.give(i, [&] {
      return arity(op) == 1   ? unary_gradient(op, g, step)
             : arity(op) == 2 ? binary_gradient(op, i, g, step)
                              : ternary_gradient(op, i, g, step);
    });
  }
}

}  // namespace tensel
