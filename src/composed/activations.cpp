#include "composed/common.h"
#include "ops/apply.h"

namespace tensel {

using namespace composed;

namespace {

Tensors halves(std::string_view operation, const Tensor& x, int64_t dim) {
  require_floating(operation, x);
  const int64_t size = size_along(operation, x, dim);
  require<ShapeError>(size % 2 == 0, "{}: dimension {} must have an even size, got shape {}",
                      operation, dim, x.shape());
  return split_with_sizes(x, {size / 2, size / 2}, dim);
}

/// `scale * x` above 0, and otherwise `alpha * scale * expm1(rate * x)`.
Tensor exponential_unit(const char* operation, const Tensor& input, double alpha, double scale = 1,
                        double rate = 1) {
  require_floating(operation, input);
  return pointwise_unary(
      operation, input,
      [](const Tensor& x, double above, double below, double steepness) {
        return where(x > 0, x * above, expm1(x * steepness) * below);
      },
      [](const Tensor& upstream, const Tensor& x, double above, double below, double steepness) {
        // The unused branch must stay finite, or the second derivative would be 0 * inf.
        const Tensor slope = exp(where(x > 0, 0, x) * steepness) * (below * steepness);
        return upstream * where(x > 0, above, slope);
      },
      scale, alpha * scale, rate);
}

/// `tanh(softplus(x))` with one exponential. From 20 up it is 1 in every dtype.
Tensor mish_gate(const Tensor& x) {
  const Tensor e = exp(clamp(x, {}, 20));
  const Tensor n = e * (e + 2);
  return n / (n + 2);
}

/// Multiplying is faster than dividing, and 6 times this still rounds to 1.
constexpr double kSixth = 1.0 / 6;

/// Drops the elements that share an index in the first `independent_dims` dimensions together.
Tensor drop(std::string_view operation, const Tensor& x, double p, bool training,
            int64_t independent_dims) {
  require<ValueError>(p >= 0 && p <= 1, "{}: p must be in [0, 1], got {}", operation, p);
  if (!training || p == 0) return x;
  require_floating(operation, x);
  Shape shape = x.shape();
  for (int64_t dim = independent_dims; dim < x.dim(); ++dim) shape[dim] = 1;
  return planned(
      [](const Tensor& values, const Tensor& draws, double chance) {
        const double scale = chance < 1 ? 1 / (1 - chance) : 0;
        return (widened(values) * (draws >= chance) * scale).to(values.dtype());
      },
      x, rand(shape, {float32, x.device()}), p);
}

Tensor drop_channels(std::string_view operation, const Tensor& x, double p, bool training,
                     int64_t spatial_dims) {
  const int64_t leading = x.dim() - spatial_dims;
  require<ShapeError>(leading == 1 || leading == 2, "{}: needs rank {} or {}, got shape {}",
                      operation, spatial_dims + 1, spatial_dims + 2, x.shape());
  return drop(operation, x, p, training, leading);
}

}  // namespace

Tensor glu(const Tensor& x, int64_t dim) {
  return planned([](const Tensors& parts) { return parts[0] * sigmoid(parts[1]); },
                 halves("glu", x, dim));
}

Tensor swiglu(const Tensor& x, int64_t dim) {
  const Tensors parts = halves("swiglu", x, dim);
  return swiglu(parts[0], parts[1]);
}

Tensor swiglu(const Tensor& gate, const Tensor& up) {
  require_shape("swiglu", "up", up, gate.shape());
  return planned([](const Tensor& a, const Tensor& b) { return silu(a) * b; }, gate, up);
}

Tensor leaky_relu(const Tensor& input, double negative_slope) {
  require_floating("leaky_relu", input);
  const Tensor result = pointwise_unary(
      "leaky_relu", input, [](const Tensor& x, double slope) { return where(x > 0, x, x * slope); },
      [](const Tensor& upstream, const Tensor& x, double slope) {
        return where(x > 0, upstream, upstream * slope);
      },
      negative_slope);
  return announced(result, "leaky_relu", input, negative_slope);
}

Tensor prelu(const Tensor& x, const Tensor& weight) {
  require_floating("prelu", x);
  const int64_t channels = x.dim() < 2 ? 1 : x.size(1);
  require<ShapeError>(weight.dim() <= 1 && (weight.numel() == 1 || weight.numel() == channels),
                      "prelu: needs one slope or one for each of {} channels, got shape {}",
                      channels, weight.shape());
  const Tensor slope = weight.numel() == 1 ? weight.reshape({}) : along(weight, 1, x.dim());
  return Pointwise{
      "prelu",
      [](const Tensors& in, const Constants&) { return where(in[0] > 0, in[0], in[0] * in[1]); },
      [](const Tensor& upstream, const Tensors& in, size_t which, const Constants&) {
        if (which == 0) return where(in[0] > 0, upstream, upstream * in[1]);
        return where(in[0] > 0, 0, upstream * in[0]);
      }}({x, slope});
}

Tensor relu6(const Tensor& x) { return hardtanh(x, 0, 6); }

Tensor elu(const Tensor& x, double alpha) {
  return announced(exponential_unit("elu", x, alpha), "elu", x, alpha);
}

Tensor selu(const Tensor& x) {
  return exponential_unit("selu", x, 1.6732632423543772848, 1.0507009873554804934);
}

Tensor celu(const Tensor& x, double alpha) {
  require<ValueError>(alpha != 0, "celu: alpha must not be 0");
  return announced(exponential_unit("celu", x, alpha, 1, 1 / alpha), "celu", x, alpha);
}

Tensor softplus(const Tensor& input, double beta, double threshold) {
  require_floating("softplus", input);
  require<ValueError>(beta != 0, "softplus: beta must not be 0");
  const Tensor result = pointwise_unary(
      "softplus", input,
      [](const Tensor& x, double scale, double limit) {
        const Tensor z = x * scale;
        return where(z > limit, x, (relu(z) + softplus_excess(z)) / scale);
      },
      [](const Tensor& upstream, const Tensor& x, double scale, double limit) {
        const Tensor z = x * scale;
        return where(z > limit, upstream, upstream * sigmoid(z));
      },
      beta, threshold);
  return announced(result, "softplus", input, beta, threshold);
}

Tensor softsign(const Tensor& input) {
  require_floating("softsign", input);
  return pointwise_unary(
      "softsign", input, [](const Tensor& x) { return x / (abs(x) + 1); },
      [](const Tensor& upstream, const Tensor& x) {
        return upstream * square(reciprocal(abs(x) + 1));
      });
}

Tensor mish(const Tensor& input) {
  require_floating("mish", input);
  return pointwise_unary(
      "mish", input, [](const Tensor& x) { return x * mish_gate(x); },
      [](const Tensor& upstream, const Tensor& x) {
        const Tensor gate = mish_gate(x);
        return upstream * (gate + x * (sigmoid(x) * (1 - square(gate))));
      });
}

Tensor hardtanh(const Tensor& input, double min_val, double max_val) {
  require<ValueError>(min_val <= max_val,
                      "hardtanh: min_val must not exceed max_val, got {} and {}", min_val, max_val);
  if (!is_floating_point(input.dtype())) {
    return clamp(input, Scalar(min_val).to<int64_t>(), Scalar(max_val).to<int64_t>());
  }
  const Tensor result = pointwise_unary(
      "hardtanh", input,
      [](const Tensor& x, double low, double high) { return clamp(x, low, high); },
      [](const Tensor& upstream, const Tensor& x, double low, double high) {
        return where(x <= low, 0, where(x >= high, 0, upstream));
      },
      min_val, max_val);
  return announced(result, "hardtanh", input, min_val, max_val);
}

Tensor hardsigmoid(const Tensor& input) {
  require_floating("hardsigmoid", input);
  return pointwise_unary(
      "hardsigmoid", input, [](const Tensor& x) { return clamp(x + 3, 0, 6) * kSixth; },
      [](const Tensor& upstream, const Tensor& x) {
        return where(abs(x) < 3, upstream * kSixth, 0);
      });
}

Tensor hardswish(const Tensor& input) {
  require_floating("hardswish", input);
  return pointwise_unary(
      "hardswish", input,
      [](const Tensor& x) { return call(prim::Elementwise{Op::HardSwish, x.dtype()}, x); },
      [](const Tensor& upstream, const Tensor& x) {
        return upstream * where(x <= -3, 0, where(x >= 3, 1, addcmul(0.5, x, 1.0 / 3)));
      });
}

Tensor logsigmoid(const Tensor& input) {
  require_floating("logsigmoid", input);
  return pointwise_unary(
      "logsigmoid", input, [](const Tensor& x) { return minimum(x, 0) - softplus_excess(x); },
      [](const Tensor& upstream, const Tensor& x) { return upstream * sigmoid(-x); });
}

Tensor dropout(const Tensor& x, double p, bool training) {
  return drop("dropout", x, p, training, x.dim());
}

Tensor dropout1d(const Tensor& x, double p, bool training) {
  return drop_channels("dropout1d", x, p, training, 1);
}

Tensor dropout2d(const Tensor& x, double p, bool training) {
  require<ShapeError>(x.dim() == 3 || x.dim() == 4, "dropout2d: needs rank 3 or 4, got shape {}",
                      x.shape());
  return drop("dropout2d", x, p, training, 2);
}

Tensor dropout3d(const Tensor& x, double p, bool training) {
  return drop_channels("dropout3d", x, p, training, 3);
}

}  // namespace tensel
