#include <algorithm>

#include "composed/common.h"
#include "onnx/operators/arguments.h"
#include "onnx/operators/steps.h"
#include "tensel/cancel.h"

namespace tensel::onnx {

using namespace composed;

namespace {

double epsilon_of(const Context& context) { return context.float_attribute("epsilon", 1e-5f); }

/// Input 0 in the dtype that statistics are taken in, which is never narrower than `stash_type`.
Tensor stashed_input(const Context& context) {
  require_floating(context.op_type(), context.input(0));
  const DType stash = context.dtype_attribute("stash_type", float32);
  require<TypeError>(is_floating_point(stash), "'stash_type' must be floating-point, got {}",
                     stash);
  return stash == float64 ? context.input(0).to(float64) : widened(context.input(0));
}

bool is_training(const Context& context) {
  if (context.opset() >= 14) return context.flag("training_mode");
  if (context.opset() < 7) return !context.flag("is_test");
  return context.wants_output(1) || context.wants_output(2) || context.wants_output(3) ||
         context.wants_output(4);
}

void batch_normalization(Context& context) {
  const Tensor input = stashed_input(context);
  require<ShapeError>(input.dim() > 0, "the input needs at least one dimension");
  const Tensor x = input.dim() == 1 ? input.unsqueeze(1) : input;
  // Without `spatial`, each position has statistics of its own.
  const Shape given = x.shape().slice(1, context.flag("spatial", true) ? 2 : x.dim());
  Shape broadcast = given;
  broadcast.append(Dims::filled(x.dim() - 1 - given.size(), 1));
  const auto parameter = [&](size_t index, std::string_view name) {
    require_shape("BatchNormalization", name, context.input(index), given);
    return context.input(index).to(x.dtype()).reshape(broadcast);
  };
  const Tensor weight = parameter(1, "the scale");
  const Tensor bias = parameter(2, "the bias");
  const Tensor running[] = {parameter(3, "the mean"), parameter(4, "the variance")};

  Tensor y;
  if (is_training(context)) {
    Dims dims = first_axes(x.dim()).slice(given.size() + 1, x.dim());
    dims.insert(0, 0);
    const Tensor center = mean(x, dims, true);
    const Tensor centered = x - center;
    const Tensor current[] = {center, mean(square(centered), dims, true)};
    y = addcmul(bias, centered, weight * rsqrt(current[1] + epsilon_of(context)));
    for (size_t i = 0; i < 2; ++i) {
      const DType dtype = context.input(3 + i).dtype();
      const Tensor moved = lerp(current[i], running[i], context.float_attribute("momentum", 0.9f));
      context.set_output(1 + i, moved.reshape(given).to(dtype));
      context.set_output(3 + i, current[i].reshape(given).to(dtype));
    }
  } else {
    // These two depend on the weights alone, so that a plan computes them once.
    const Tensor scale = weight * rsqrt(running[1] + epsilon_of(context));
    const Tensor shift = bias - running[0] * scale;
    y = addcmul(shift, x, scale);
  }
  context.set_output((input.dim() == 1 ? y.squeeze(1) : y).to(context.input(0).dtype()));
}

void instance_normalization(Context& context) {
  const Tensor& x = context.input(0);
  require<ShapeError>(x.dim() >= 3, "the input must be [N, C, spatial...], got {}", x.shape());
  context.set_output(group_norm(x, std::max<int64_t>(x.size(1), 1), context.input(1),
                                context.input(2), epsilon_of(context)));
}

void group_normalization(Context& context) {
  const Tensor x = stashed_input(context);
  const int64_t groups = context.int_attribute("num_groups");
  require<ShapeError>(x.dim() >= 2 && groups > 0 && x.size(1) % groups == 0,
                      "'num_groups' must divide the channels, got {} for shape {}", groups,
                      x.shape());
  // Before version 21 there is a scale and a bias for each group.
  const auto per_channel = [&](const Tensor& values) {
    if (context.opset() >= 21) return values;
    require_shape("GroupNormalization", "the scale and the bias", values, {groups});
    return repeat_interleave(values, x.size(1) / groups);
  };
  context.set_output(group_norm(x, groups, per_channel(context.input(1)),
                                per_channel(context.input(2)), epsilon_of(context))
                         .to(context.input(0).dtype()));
}

/// Layer and RMS normalisation. The kernel takes a scale and a bias of the normalised shape;
/// those that only broadcast are applied after it.
void trailing_normalization(Context& context) {
  const bool is_centered = context.op_type() == "LayerNormalization";
  const Tensor x = stashed_input(context);
  const int64_t axis = axis_attribute(context, x.dim(), -1);
  const Shape trailing = x.shape().slice(axis, x.dim());
  const Tensor weight = context.input(1).to(x.dtype());
  const Tensor bias = context.has_input(2) ? context.input(2).to(x.dtype()) : Tensor();
  const auto normalized = [&](const Tensor& scale, const Tensor& shift) {
    return is_centered ? layer_norm(x, trailing, scale, shift, epsilon_of(context))
                       : rms_norm(x, trailing, scale, epsilon_of(context));
  };
  Tensor y;
  if (weight.shape() == trailing && (!bias.defined() || bias.shape() == trailing)) {
    y = normalized(weight, bias);
  } else {
    require_broadcasts(context.op_type(), "the scale", weight, x.shape());
    if (bias.defined()) require_broadcasts(context.op_type(), "the bias", bias, x.shape());
    y = bias.defined() ? addcmul(bias, normalized({}, {}), weight) : normalized({}, {}) * weight;
  }
  context.set_output(y.to(context.input(is_centered ? 0 : 1).dtype()));

  const Dims dims = first_axes(x.dim()).slice(axis, x.dim());
  const DType stash = context.dtype_attribute("stash_type", float32);
  if (context.wants_output(1)) context.set_output(1, mean(x, dims, true).to(stash));
  if (context.wants_output(2))
    context.set_output(2, rsqrt(var(x, dims, 0, true) + epsilon_of(context)).to(stash));
}

void lp_normalization(Context& context) {
  const int64_t p = context.int_attribute("p", 2);
  require<ValueError>(p == 1 || p == 2, "'p' must be 1 or 2, got {}", p);
  const Tensor x = stashed_input(context);
  const Tensor length = norm(x, static_cast<double>(p), context.int_attribute("axis", -1), true);
  context.set_output((x / where(length == 0, 1, length)).to(context.input(0).dtype()));
}

void mean_variance_normalization(Context& context) {
  const Tensor x = stashed_input(context);
  const Dims dims =
      context.has_attribute("axes") ? Dims(context.ints_attribute("axes")) : Dims{0, 2, 3};
  const Tensor spread = stddev(x, dims, 0, true) + context.float_attribute("epsilon", 1e-9f);
  context.set_output(((x - mean(x, dims, true)) / spread).to(context.input(0).dtype()));
}

void lrn(Context& context) {
  const Tensor x = stashed_input(context);
  const int64_t size = context.int_attribute("size");
  require<ValueError>(size > 0, "'size' must be positive, got {}", size);
  require<ShapeError>(x.dim() >= 2, "the input must be [N, C, ...], got {}", x.shape());
  const int64_t channels = x.size(1);
  const int64_t before = std::min((size - 1) / 2, channels);
  const int64_t after = std::min(size / 2, channels);
  require_few_steps(before + after);
  const Tensor squares = pad_axis(square(x), 1, before, after);
  Tensor sums = squares.narrow(1, 0, channels);
  for (int64_t i = 1; i <= before + after; ++i) {
    throw_if_cancelled();
    sums = sums + squares.narrow(1, i, channels);
  }
  const double rate = context.float_attribute("alpha", 1e-4f) / static_cast<double>(size);
  const Tensor base = addcmul(context.float_attribute("bias", 1), sums, rate);
  context.set_output(
      (x * pow(base, -context.float_attribute("beta", 0.75f))).to(context.input(0).dtype()));
}

}  // namespace

Operators normalization_operators() {
  static constexpr Operator kTable[] = {
      {"BatchNormalization", 6, batch_normalization, "xxxss", "epsilon momentum spatial is_test",
       6},
      {"BatchNormalization", 7, batch_normalization, "xxxss", "epsilon momentum spatial", 8},
      {"BatchNormalization", 9, batch_normalization, "xxxss", "epsilon momentum", 13},
      {"BatchNormalization", 14, batch_normalization, "xxxss", "epsilon momentum training_mode"},
      {"InstanceNormalization", 1, instance_normalization, "xxx", "epsilon"},
      {"GroupNormalization", 18, group_normalization, "xxx", "epsilon num_groups stash_type"},
      {"LayerNormalization", 17, trailing_normalization, "xxx", "axis epsilon stash_type"},
      {"RMSNormalization", 23, trailing_normalization, "xx", "axis epsilon stash_type"},
      {"LpNormalization", 1, lp_normalization, "x", "axis p"},
      {"MeanVarianceNormalization", 9, mean_variance_normalization, "x", "axes epsilon"},
      {"LRN", 1, lrn, "x", "alpha beta bias size"},
  };
  return kTable;
}

}  // namespace tensel::onnx
