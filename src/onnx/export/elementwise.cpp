#include <cmath>
#include <limits>
#include <numbers>

#include "core/check.h"
#include "core/element.h"
#include "onnx/export/translate.h"
#include "onnx/wire/model.h"
#include "ops/apply.h"
#include "tensel/ops/creation.h"
#include "tensel/ops/elementwise.h"

namespace tensel::onnx::exporter {
namespace {

using Inputs = std::span<const Tensor>;

struct Equivalent {
  Op op;
  std::string_view name;
  /// Where integers need another operator. Empty if they need a formula.
  std::string_view on_integers = name;
};

// clang-format off
constexpr Equivalent kEquivalents[] = {
    {Op::Neg, "Neg"}, {Op::Abs, "Abs"}, {Op::Sign, "Sign"}, {Op::Floor, "Floor"},
    {Op::Ceil, "Ceil"}, {Op::Round, "Round"}, {Op::Sqrt, "Sqrt"}, {Op::Exp, "Exp"},
    {Op::Log, "Log"}, {Op::Sin, "Sin"}, {Op::Cos, "Cos"}, {Op::Tan, "Tan"}, {Op::Asin, "Asin"},
    {Op::Acos, "Acos"}, {Op::Atan, "Atan"}, {Op::Sinh, "Sinh"}, {Op::Cosh, "Cosh"},
    {Op::Tanh, "Tanh"}, {Op::Asinh, "Asinh"}, {Op::Acosh, "Acosh"}, {Op::Atanh, "Atanh"},
    {Op::Erf, "Erf"}, {Op::Sigmoid, "Sigmoid"}, {Op::Relu, "Relu", ""},
    {Op::Gelu, "Gelu"}, {Op::GeluTanh, "Gelu"},
    {Op::Add, "Add"}, {Op::Sub, "Sub"}, {Op::Mul, "Mul"}, {Op::Div, "Div"}, {Op::Pow, "Pow"},
    {Op::TruncDiv, "", "Div"}, {Op::Remainder, "", "Mod"}, {Op::Fmod, "Mod", ""},
    {Op::Min, "Min"}, {Op::Max, "Max"}, {Op::Select, "Where"},
    {Op::Equal, "Equal"}, {Op::Less, "Less"}, {Op::LessEqual, "LessOrEqual"},
    {Op::Not, "Not", "BitwiseNot"}, {Op::And, "And", "BitwiseAnd"},
    {Op::Or, "Or", "BitwiseOr"}, {Op::Xor, "Xor", "BitwiseXor"},
};
// clang-format on

constexpr bool is_logical(Op op) { return op == Op::Not || (op >= Op::And && op <= Op::Xor); }

/// Runtimes implement few operators on the narrow dtypes, and Tensel computes 16-bit floats in
/// float32 itself. An integer result wraps around alike when it is converted back.
DType working_dtype(Op op, DType dtype) {
  if (op == Op::Cast || is_logical(op)) return dtype;
  if (is_floating_point(dtype)) return compute_dtype(dtype);
  return dtype == int32 || (dtype == uint64 && op != Op::Neg && op != Op::Pow) ? dtype : int64;
}

Tensor arctangent(const Tensor& y, const Tensor& x) {
  // A reciprocal has the sign of a zero.
  const auto is_negative = [](const Tensor& v) { return (v < 0) | (1 / v < 0); };
  const Tensor ratio = where(abs(y) == abs(x), sign(y) * sign(x), y / x);
  const Tensor pi = full({}, std::numbers::pi, options_of(x));
  return atan(ratio) + where(is_negative(x), where(is_negative(y), -pi, pi), 0);
}

/// The operation in others that ONNX has. Undefined if there is no formula.
Tensor formula(Op op, Inputs in) {
  const Tensor& a = in[0];
  const Tensor& b = in[in.size() > 1 ? 1 : 0];
  const bool is_real = is_floating_point(a.dtype());
  switch (op) {
    case Op::Trunc: return where(a < 0, ceil(a), floor(a));
    case Op::Rsqrt: return 1 / sqrt(a);
    case Op::Exp2: return pow(2.0, a);
    case Op::Expm1:
      // Unlike exp(a) - 1, this and the next keep their digits near 0.
      return tanh(a * 0.5) * (exp(a) + 1);
    case Op::Log1p: {
      const Tensor u = a + 1;
      const Tensor is_exact = (u == 1) | (u == std::numeric_limits<double>::infinity());
      return where(is_exact, a, log(u) * (a / (u - 1)));
    }
    case Op::Log2: return log(a) / std::numbers::ln2;
    // In float64, so that powers of ten give whole numbers in the narrower dtypes.
    case Op::Log10: return (log(a.to(float64)) / std::numbers::ln10).to(a.dtype());
    case Op::Cube: return a * a * a;
    case Op::Erfc: return 1 - erf(a);
    case Op::Relu: return maximum(a, 0);
    case Op::HardSwish: return a * clamp(a + 3, 0, 6) / 6;
    case Op::Silu: return a * sigmoid(a);
    case Op::Gelu: return a * (erf(a / std::numbers::sqrt2) + 1) * 0.5;
    case Op::GeluTanh:
      return a * (tanh((a + a * a * a * 0.044715) * std::sqrt(2 / std::numbers::pi)) + 1) * 0.5;
    case Op::FloorDiv: {
      const Tensor multiple = a - remainder(a, b);
      if (!is_real) return trunc_divide(multiple, b);
      return where(isfinite(a / b), round(multiple / b), a / b);
    }
    case Op::TruncDiv: return trunc(a / b);
    case Op::Remainder: {
      const Tensor rest = fmod(a, b);
      return where((rest != 0) & logical_xor(rest < 0, b < 0), rest + b, rest);
    }
    case Op::Fmod: return a - trunc_divide(a, b) * b;
    case Op::Atan2: return arctangent(a, b);
    case Op::ShiftLeft: return a * pow(2, b);
    case Op::ShiftRight: return floor_divide(a, pow(2, b));
    case Op::NotEqual: return logical_not(a == b);
    case Op::ReluGrad: return where(b <= 0, 0, a);
    case Op::SigmoidGrad: return a * b * (1 - b);
    case Op::TanhGrad: return a * (1 - b * b);
    case Op::MulAdd: return a * b + in[2];
    case Op::Lerp:
    case Op::MovingAverage: return a + in[2] * (b - a);
    default: return {};
  }
}

/// Leaves the broadcasting to the operator, and expands only a result that needs it.
Id broadcasting(Recorder& recorder, std::string_view op, Inputs inputs, Attributes attributes,
                DType dtype) {
  Draft& draft = recorder.draft();
  std::vector<Id> operands;
  Shape shape;
  for (const Tensor& input : inputs) {
    operands.push_back(recorder.unexpanded(input));
    shape = broadcast_shapes(shape, draft.values[operands.back()].shape.value());
  }
  const Id result = draft.add(op, operands, std::move(attributes));
  if (shape == inputs[0].shape()) return result;
  draft.values[result].shape = shape;
  draft.values[result].dtype = dtype;
  return draft.add("Expand", {result, draft.ints(inputs[0].shape())});
}

}  // namespace

Id translate_elementwise(Recorder& recorder, const prim::Elementwise& primitive, Inputs inputs) {
  const Op op = primitive.op;
  const DType dtype = inputs.back().dtype();
  if (op == Op::Cast && dtype == primitive.dtype) return recorder.value(inputs[0]);
  if (op == Op::Cast) {
    return broadcasting(recorder, "Cast", inputs, {{"to", wire::to_data_type(primitive.dtype)}},
                        primitive.dtype);
  }
  if (const DType working = working_dtype(op, dtype); working != dtype) {
    std::vector<Tensor> wide(inputs.begin(), inputs.end());
    for (size_t i = op == Op::Select ? 1 : 0; i < wide.size(); ++i) wide[i] = wide[i].to(working);
    const prim::Elementwise widened{op, is_comparison(op) ? bool_ : working};
    return recorder.value(tensel::apply(widened, wide).to(primitive.dtype));
  }
  for (const Equivalent& equivalent : kEquivalents) {
    if (equivalent.op != op) continue;
    const std::string_view name = is_integer(dtype) ? equivalent.on_integers : equivalent.name;
    if (name.empty() || !recorder.has(name)) break;
    Attributes attributes;
    if (op == Op::Fmod) attributes.push_back({"fmod", 1});
    if (op == Op::GeluTanh) attributes.push_back({"approximate", "tanh"});
    return broadcasting(recorder, name, inputs, attributes, primitive.dtype);
  }
  if (const Tensor result = formula(op, inputs); result.defined()) return recorder.value(result);
  return recorder.draft().refusal(
      fmt::format("{} on {} has no ONNX form at opset {}", to_string(op), dtype, recorder.opset()));
}

}  // namespace tensel::onnx::exporter
