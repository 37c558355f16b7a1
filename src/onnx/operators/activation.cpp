#include "onnx/operators/activation.h"

#include <algorithm>
#include <cctype>

#include "composed/common.h"
#include "onnx/operators/arguments.h"

namespace tensel::onnx {

using namespace composed;

namespace {

Tensor hard_sigmoid(const Tensor& x, double alpha, double beta) {
  require_floating("HardSigmoid", x);
  return clamp(addcmul(beta, widened(x), alpha), 0, 1).to(x.dtype());
}

constexpr Activation kActivations[] = {
    {"Relu", [](const Tensor& x, double, double) { return relu(x); }},
    {"Tanh", [](const Tensor& x, double, double) { return tanh(x); }},
    {"Sigmoid", [](const Tensor& x, double, double) { return sigmoid(x); }},
    {"Softsign", [](const Tensor& x, double, double) { return softsign(x); }},
    // Above this threshold the result rounds to x even in float64.
    {"Softplus", [](const Tensor& x, double, double) { return softplus(x, 1, 40); }},
    {"LeakyRelu", [](const Tensor& x, double a, double) { return leaky_relu(x, a); }, 1, 0.01f},
    {"ThresholdedRelu", [](const Tensor& x, double a, double) { return where(x <= a, 0, x); }, 1,
     1},
    {"Elu", [](const Tensor& x, double a, double) { return elu(x, a); }, 1, 1},
    {"HardSigmoid", hard_sigmoid, 2, 0.2f, 0.5f},
    {"Affine", [](const Tensor& x, double a, double b) { return addcmul(b, x, a); }, 2, 1, 0},
    {"ScaledTanh", [](const Tensor& x, double a, double b) { return tanh(x * b) * a; }, 2, 1, 1},
};

void named_activation(Context& context) {
  const Activation f = activation_named(context.op_type());
  context.set_output(f.function(context.input(0), context.float_attribute("alpha", f.alpha),
                                context.float_attribute("beta", f.beta)));
}

void run_selu(Context& context) {
  const bool is_rounded = context.opset() < 6;
  const double alpha = context.float_attribute("alpha", is_rounded ? 1.6732f : 1.67326319f);
  const double gamma = context.float_attribute("gamma", is_rounded ? 1.0507f : 1.05070102f);
  const Tensor& x = context.input(0);
  context.set_output((elu(widened(x), alpha) * gamma).to(x.dtype()));
}

void run_celu(Context& context) {
  context.set_output(celu(context.input(0), context.float_attribute("alpha", 1)));
}
void run_mish(Context& context) { context.set_output(mish(context.input(0))); }
void hard_swish(Context& context) { context.set_output(hardswish(context.input(0))); }

void run_prelu(Context& context) {
  const Tensor& x = context.input(0);
  Tensor slope = context.input(1);
  if (context.opset() < 7 && slope.dim() == 1 && x.dim() > 1) slope = along(slope, 1, x.dim());
  require_broadcasts("PRelu", "the slope", slope, x.shape());
  context.set_output(where(x > 0, x, x * slope));
}

void shrink(Context& context) {
  const Tensor& input = context.input(0);
  const Tensor x = is_floating_point(input.dtype()) ? widened(input) : input.to(float64);
  const double bias = context.float_attribute("bias", 0);
  const double limit = context.float_attribute("lambd", 0.5f);
  context.set_output(where(x < -limit, x + bias, where(x <= limit, 0, x - bias)).to(input.dtype()));
}

/// Sets the output to `activated`, times the second input if the operator is a gated one.
void set_gated(Context& context, Tensor activated) {
  if (context.op_type().ends_with("GLU")) {
    require_shape(context.op_type(), "B", context.input(1), activated.shape());
    activated = activated * context.input(1);
  }
  context.set_output(activated.to(context.input(0).dtype()));
}

void run_gelu(Context& context) {
  const bool is_exact = context.choice("approximate", {"none", "tanh"}) == 0;
  set_gated(context, gelu(widened(context.input(0)),
                          is_exact ? GeluApproximation::None : GeluApproximation::Tanh));
}

void swish(Context& context) {
  const Tensor x = widened(context.input(0));
  const double alpha = context.float_attribute("alpha", 1);
  set_gated(context, alpha == 1 ? silu(x) : x * sigmoid(x * alpha));
}

Tensor hardmax(const Tensor& x, int64_t axis) {
  if (x.numel() == 0) return x;
  const Tensor places = along(arange(x.size(axis), x.device()), axis, x.dim());
  return (places == argmax(x, axis, true)).to(x.dtype());
}

/// Before version 13 these work on all the dimensions from the axis on, taken together.
template <Tensor (*Function)(const Tensor&, int64_t)>
void along_axis(Context& context) {
  const Tensor& x = context.input(0);
  const bool flattens = context.opset() < 13;
  const int64_t axis = axis_attribute(context, x.dim(), flattens ? 1 : -1);
  context.set_output(flattens && axis + 1 < x.dim()
                         ? Function(flatten(x, axis), axis).reshape(x.shape())
                         : Function(x, axis));
}

/// The ratio of the elements to drop: 0 unless the node is set to train.
double dropout_ratio(const Context& context) {
  if (context.opset() < 7)
    return context.flag("is_test") ? 0 : context.float_attribute("ratio", 0.5f);
  if (!context.has_input(2) || !context.host_scalar(2).to<bool>()) return 0;
  return context.has_input(1) ? context.host_scalar(1).to<double>() : 0.5;
}

void run_dropout(Context& context) {
  const Tensor& x = context.input(0);
  const double ratio = dropout_ratio(context);
  require<ValueError>(ratio >= 0 && ratio < 1, "the ratio must be in [0, 1), got {}", ratio);
  const auto thinned = [&](const Tensor& values) {
    return drawn(context, [&] { return dropout(values, ratio); });
  };
  if (!context.wants_output(1)) return context.set_output(thinned(x));
  const Tensor factors = thinned(ones(x.shape(), {working_dtype(x.dtype()), x.device()}));
  context.set_output(ratio == 0 ? x : (x * factors).to(x.dtype()));
  context.set_output(1, (factors != 0).to(context.opset() < 10 ? x.dtype() : bool_));
}

}  // namespace

Activation activation_named(std::string_view name) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  for (const Activation& activation : kActivations) {
    if (std::ranges::equal(activation.name, name, {}, lower, lower)) return activation;
  }
  fail<ValueError>("there is no activation named '{}'", name);
}

Operators activation_operators() {
  static constexpr Operator kTable[] = {
      {"Relu", 1, named_activation},
      {"Sigmoid", 1, named_activation},
      {"Softplus", 1, named_activation},
      {"Softsign", 1, named_activation},
      {"LeakyRelu", 1, named_activation, "x", "alpha"},
      {"ThresholdedRelu", 10, named_activation, "x", "alpha"},
      {"Elu", 1, named_activation, "x", "alpha"},
      {"HardSigmoid", 1, named_activation, "x", "alpha beta"},
      {"Selu", 1, run_selu, "x", "alpha gamma"},
      {"Celu", 12, run_celu, "x", "alpha"},
      {"Mish", 18, run_mish},
      {"HardSwish", 14, hard_swish},
      {"PRelu", 1, run_prelu, "xx"},
      {"Shrink", 9, shrink, "x", "bias lambd"},
      {"Gelu", 20, run_gelu, "x", "approximate"},
      {"GeGLU", 29, run_gelu, "xx", "approximate"},
      {"Swish", 24, swish, "x", "alpha"},
      {"SwiGLU", 28, swish, "xx", "alpha"},
      {"Softmax", 1, along_axis<softmax>, "x", "axis"},
      {"LogSoftmax", 1, along_axis<log_softmax>, "x", "axis"},
      {"Hardmax", 1, along_axis<hardmax>, "x", "axis"},
      {"Dropout", 1, run_dropout, "x", "is_test ratio", 6, true},
      {"Dropout", 7, run_dropout, "x", "ratio", 11},
      {.name = "Dropout",
       .since = 12,
       .run = run_dropout,
       .inputs = "xhh",
       .attributes = "seed",
       .is_random = true},
  };
  return kTable;
}

}  // namespace tensel::onnx
