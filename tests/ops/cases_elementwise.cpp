#include <algorithm>
#include <cmath>
#include <numbers>

#include "ops/table.h"

namespace tensel::test {
namespace {

struct Unary {
  const char* name;
  Tensor (*operation)(const Tensor&);
  double (*reference)(double);
  double low = -4;
  double high = 4;
};

#define ON_X(...) [](const Tensor& x) { return __VA_ARGS__; }
#define OF_X(...) [](double x) -> double { return __VA_ARGS__; }

double gelu_tanh(double x) {
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

Tensor cube_with_own_gradient(const Tensor& x) {
  const auto backward = [](const BackwardContext& context) {
    return Tensors{context.grad_outputs[0] * square(context.saved[0]) * 3};
  };
  return custom_op("cube", {x}, [&] { return ForwardResult{{x * x * x}, {x}}; }, backward)[0];
}

const Unary kUnary[] = {
    {"identity", identity, OF_X(x)},
    {"clone", ON_X(x.clone()), OF_X(x)},
    {"contiguous", ON_X(x.contiguous()), OF_X(x)},
    {"neg", neg, OF_X(-x)},
    {"abs", abs, std::fabs},
    {"sign", sign, OF_X((x > 0) - (x < 0))},
    {"square", square, OF_X(x * x)},
    {"floor", floor, std::floor},
    {"ceil", ceil, std::ceil},
    {"trunc", trunc, std::trunc},
    {"round", round, std::nearbyint},
    {"reciprocal", reciprocal, OF_X(1 / x), 0.3},
    {"sqrt", sqrt, std::sqrt, 0.1},
    {"rsqrt", rsqrt, OF_X(1 / std::sqrt(x)), 0.2},
    {"exp", exp, std::exp},
    {"exp2", exp2, std::exp2},
    {"expm1", expm1, std::expm1},
    {"log", log, std::log, 0.1},
    {"log2", log2, std::log2, 0.1},
    {"log10", log10, std::log10, 0.1},
    {"log1p", log1p, std::log1p, -0.9},
    {"sin", sin, std::sin},
    {"cos", cos, std::cos},
    {"tan", tan, std::tan, -1.3, 1.3},
    {"asin", asin, std::asin, -0.9, 0.9},
    {"acos", acos, std::acos, -0.9, 0.9},
    {"atan", atan, std::atan},
    {"sinh", sinh, std::sinh},
    {"cosh", cosh, std::cosh},
    {"tanh", tanh, std::tanh},
    {"asinh", asinh, std::asinh},
    {"acosh", acosh, std::acosh, 1.1},
    {"atanh", atanh, std::atanh, -0.9, 0.9},
    {"erf", erf, std::erf},
    {"erfc", erfc, std::erfc},
    {"sigmoid", sigmoid, logistic},
    {"scale", ON_X(scale(x, -1.5)), OF_X(x * -1.5)},
    {"number_minus", ON_X(2 - x), OF_X(2 - x)},
    {"number_over", ON_X(2 / x), OF_X(2 / x), 0.3},
    {"over_number", ON_X(x / 3), OF_X(x / 3)},
    {"pow_0", ON_X(pow(x, 0)), OF_X(std::pow(x, 0))},
    {"pow_2", ON_X(pow(x, 2)), OF_X(x * x)},
    {"pow_3", ON_X(x.pow(3)), OF_X(x * x * x)},
    {"pow_half", ON_X(pow(x, 0.5)), std::sqrt, 0.1},
    {"pow_minus_1", ON_X(pow(x, -1)), OF_X(1 / x), 0.3},
    {"number_pow", ON_X(pow(1.5, x)), OF_X(std::pow(1.5, x))},
    {"clamp", ON_X(clamp(x, -1, 0.5)), OF_X(std::clamp(x, -1.0, 0.5))},
    {"clamp_above", ON_X(clamp(x, {}, 0.5)), OF_X(std::min(x, 0.5))},
    {"cast_int", ON_X(cast(x, int32)), std::trunc},
    {"cast_round_trip", ON_X(x.to(float64).to(x.dtype())), OF_X(x)},
    {"isnan", ON_X(isnan(log(x))), OF_X(x < 0)},
    {"isinf", ON_X(isinf(1 / relu(x))), OF_X(x <= 0)},
    {"isfinite", ON_X(isfinite(log(x))), OF_X(x > 0)},
    {"logical_not", ON_X(logical_not(relu(x))), OF_X(x <= 0)},
    {"nan_to_num", ON_X(nan_to_num(where(x > 1, INFINITY, where(x < -1, NAN, x)), 5, 7)),
     OF_X(x > 1 ? 7 : (x < -1 ? 5 : x))},
    {"custom_op", cube_with_own_gradient, OF_X(x * x * x)},
    {"relu", relu, OF_X(std::max(x, 0.0))},
    {"silu", silu, OF_X(x * logistic(x))},
    {"gelu", ON_X(gelu(x)), OF_X(x / 2 * std::erfc(-x / std::numbers::sqrt2))},
    {"gelu_tanh", ON_X(gelu(x, GeluApproximation::Tanh)), gelu_tanh},
    {"leaky_relu", ON_X(leaky_relu(x, 0.2)), OF_X(x > 0 ? x : 0.2 * x)},
    {"relu6", relu6, OF_X(std::clamp(x, 0.0, 6.0)), -3, 9},
    {"elu", ON_X(elu(x, 0.7)), OF_X(x > 0 ? x : 0.7 * std::expm1(x))},
    {"selu", selu, OF_X(1.0507009873554805 * (x > 0 ? x : 1.6732632423543772 * std::expm1(x)))},
    {"celu", ON_X(celu(x, 0.7)), OF_X(x > 0 ? x : 0.7 * std::expm1(x / 0.7))},
    {"softplus", ON_X(softplus(x)), OF_X(std::log1p(std::exp(x)))},
    {"softplus_beta", ON_X(softplus(x, 2, 5)), OF_X(x > 2.5 ? x : std::log1p(std::exp(2 * x)) / 2)},
    {"softsign", softsign, OF_X(x / (1 + std::abs(x)))},
    {"mish", mish, OF_X(x * std::tanh(std::log1p(std::exp(x))))},
    {"hardtanh", ON_X(hardtanh(x, -0.5, 2)), OF_X(std::clamp(x, -0.5, 2.0))},
    {"hardsigmoid", hardsigmoid, OF_X(std::clamp(x / 6 + 0.5, 0.0, 1.0))},
    {"hardswish", hardswish, OF_X(x * std::clamp(x / 6 + 0.5, 0.0, 1.0))},
    {"logsigmoid", logsigmoid, OF_X(std::log(logistic(x)))},
};

struct Binary {
  const char* name;
  Tensor (*operation)(const TensorOrScalar&, const TensorOrScalar&);
  double (*reference)(double, double);
  /// Their shapes are filled in.
  Input a = {};
  Input b = {};
};

#define OF_AB(...) [](double a, double b) -> double { return __VA_ARGS__; }

int64_t whole(double x) { return static_cast<int64_t>(x); }

std::vector<Binary> binary_functions() {
  const Input positive = reals({}, 0.5, 2);
  const Input wide = reals({}, -5, 5);
  const Input small = integers({}, -2, 3);
  const Input large = integers({}, -100, 100, int32);
  const Input divisor = integers({}, -7, 0, int32);
  const Input shift = integers({}, 0, 9, int32);
  const auto floored = OF_AB(std::floor(a / b));
  const auto truncated = OF_AB(std::trunc(a / b));
  const auto rest = OF_AB(a - b * std::floor(a / b));
  return {
      {"add", add, OF_AB(a + b)},
      {"add", add, OF_AB(a + b), large, small},
      {"sub", sub, OF_AB(a - b)},
      {"mul", mul, OF_AB(a * b)},
      {"mul", mul, OF_AB(a * b), {}, small},
      {"div", div, OF_AB(a / b), {}, positive},
      {"floor_divide", floor_divide, floored, wide, positive},
      {"floor_divide", floor_divide, floored, large, divisor},
      {"trunc_divide", trunc_divide, truncated, wide, positive},
      {"trunc_divide", trunc_divide, truncated, large, divisor},
      {"remainder", remainder, rest, wide, positive},
      {"remainder", remainder, rest, large, divisor},
      {"fmod", fmod, std::fmod, wide, positive},
      {"fmod", fmod, std::fmod, large, divisor},
      {"pow", pow, std::pow, positive},
      {"pow", pow, std::pow, small, shift},
      {"atan2", atan2, std::atan2},
      {"minimum", minimum, std::fmin},
      {"maximum", maximum, std::fmax},
      {"maximum", maximum, std::fmax, large, large},
      {"eq", eq, OF_AB(a == b), small, small},
      {"ne", ne, OF_AB(a != b), small, small},
      {"lt", lt, OF_AB(a < b)},
      {"le", le, OF_AB(a <= b), small, small},
      {"gt", gt, OF_AB(a > b), small, small},
      {"ge", ge, OF_AB(a >= b)},
      {"logical_and", logical_and, OF_AB(a != 0 && b != 0), small, bools({})},
      {"logical_or", logical_or, OF_AB(a != 0 || b != 0), bools({}), bools({})},
      {"logical_xor", logical_xor, OF_AB((a != 0) != (b != 0)), small, small},
      {"bitwise_and", bitwise_and, OF_AB(whole(a) & whole(b)), large, large},
      {"bitwise_or", bitwise_or, OF_AB(whole(a) | whole(b)), large, large},
      {"bitwise_xor", bitwise_xor, OF_AB(whole(a) ^ whole(b)), large, large},
      {"left_shift", bitwise_left_shift, OF_AB(a * std::exp2(b)), large, shift},
      {"right_shift", bitwise_right_shift, OF_AB(std::floor(a / std::exp2(b))), large, shift},
  };
}

void add_three_operand_cases(Table& table, const Shape& a, const Shape& b) {
  const auto blend = [](double start, double end, double w) { return start + w * (end - start); };
  table.push_back(
      {"where",
       {bools(a), reals(b), reals(a)},
       OP(where(x[0], x[1], x[2])),
       REF(each(x[0], x[1], x[2], [](double c, double p, double q) { return c != 0 ? p : q; }))});
  table.push_back(
      {"addcmul",
       {reals(b), reals(a), reals(b)},
       OP(addcmul(x[0], x[1], x[2])),
       REF(each(x[0], x[1], x[2], [](double c, double p, double q) { return c + p * q; }))});
  table.push_back({"logaddexp",
                   {reals(b), reals(a)},
                   OP(logaddexp(x[0], x[1])),
                   REF(each(x[0], x[1], OF_AB(std::log(std::exp(a) + std::exp(b)))))});
  table.push_back({"lerp",
                   {reals(a), reals(b), reals(b, 0, 1)},
                   OP(lerp(x[0], x[1], x[2])),
                   REF(each(x[0], x[1], x[2], blend))});
  table.push_back({"moving_average",
                   {reals(a), reals(b), reals(b, 0, 1)},
                   OP(moving_average(x[0], x[1], x[2])),
                   REF(each(x[0], x[1], x[2], blend))});
  table.push_back({"clamp_tensors",
                   {reals(a), reals(b, -1, -0.1), reals(b, 0.1, 1)},
                   OP(clamp(x[0], x[1], x[2])),
                   REF(each(x[0], x[1], x[2],
                            [](double v, double p, double q) { return std::clamp(v, p, q); }))});
  table.push_back({"isclose",
                   {reals(a), reals(b)},
                   OP(isclose(x[0], x[1], 0.25, 0.5)),
                   REF(each(x[0], x[1], OF_AB(std::abs(a - b) <= 0.5 + 0.25 * std::abs(b))))});
}

void add_gated_cases(Table& table) {
  table.push_back({"glu",
                   {reals({3, 38})},
                   OP(glu(x[0])),
                   REF(generate({3, 19}, AT(x[0][i] * logistic(x[0][with(i, 1, i[1] + 19)]))))});
  table.push_back(
      {"swiglu",
       {reals({4, 9})},
       OP(swiglu(x[0], 0)),
       REF(generate({2, 9}, AT(x[0][i] * logistic(x[0][i]) * x[0][with(i, 0, i[0] + 2)])))});
  table.push_back({"swiglu",
                   {reals({3, 37}), reals({3, 37})},
                   OP(swiglu(x[0], x[1])),
                   REF(each(x[0], x[1], OF_AB(a * logistic(a) * b)))});
  for (const int64_t slopes : {1, 3}) {
    table.push_back({"prelu",
                     {reals({2, 3, 11}), reals({slopes})},
                     OP(prelu(x[0], x[1])),
                     REF(generate({2, 3, 11}, AT(x[0][i] * (x[0][i] > 0 ? 1 : x[1][{i[1]}]))))});
  }
  // So large that the composition is fused.
  table.push_back({"mish_large",
                   {reals({3, 5500})},
                   OP(mish(x[0])),
                   REF(each(x[0], OF_X(x * std::tanh(std::log1p(std::exp(x))))))});
}

}  // namespace

void add_elementwise_cases(Table& table) {
  for (const Shape& shape : assorted_shapes()) {
    for (const Unary& f : kUnary) {
      table.push_back({f.name,
                       {reals(shape, f.low, f.high)},
                       OP(f.operation(x[0])),
                       REF(each(x[0], f.reference))});
    }
    table.push_back({"bitwise_not",
                     {integers(shape, -100, 100, int16)},
                     OP(~x[0]),
                     REF(each(x[0], OF_X(-x - 1)))});
    table.push_back({"map",
                     {reals(shape)},
                     OP(map(x[0], OF_X(std::sin(x)), OF_X(std::cos(x)))),
                     REF(each(x[0], OF_X(std::sin(x)))),
                     Limit::NoSecondDerivative});
  }
  const std::pair<Shape, Shape> shapes[] = {
      {{}, {}}, {{0, 3}, {3}}, {{3, 37}, {3, 37}}, {{2, 1, 19}, {3, 1}}};
  for (const auto& [a, b] : shapes) {
    for (Binary f : binary_functions()) {
      f.a.shape = a;
      f.b.shape = b;
      table.push_back(
          {f.name, {f.a, f.b}, OP(f.operation(x[0], x[1])), REF(each(x[0], x[1], f.reference))});
    }
    add_three_operand_cases(table, a, b);
  }
  add_gated_cases(table);
}

}  // namespace tensel::test
