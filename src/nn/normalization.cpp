#include "tensel/nn/normalization.h"

#include "nn/layer_support.h"
#include "tensel/autodiff.h"
#include "tensel/ops/elementwise.h"
#include "tensel/ops/fused.h"
#include "tensel/ops/normalization.h"

namespace tensel::nn {
namespace {

void add_affine(const Module& layer, const Shape& shape, bool weight, bool bias) {
  add_parameter(layer, "weight", weight ? ones(shape) : Tensor());
  add_parameter(layer, "bias", bias ? zeros(shape) : Tensor());
}

void require_normalized_shape(const char* name, const Shape& shape) {
  require<ValueError>(!shape.empty(), "{}: normalized_shape must not be empty", name);
  for (const int64_t size : shape) require_at_least(name, "normalized_shape", size, 0);
}

void require_channels(const Module& layer, const Tensor& x, int64_t channels) {
  require<ShapeError>(x.dim() >= 2 && x.size(1) == channels,
                      "{}: the input must have {} channels, got shape {}", layer.type_name(),
                      channels, x.shape());
}

/// A batch or instance normalisation around `forward`.
template <class Options, class Forward>
Layer with_running_statistics(const char* name, int64_t features, const Options& options,
                              Forward forward) {
  require_at_least(name, "num_features", features, 1);
  require_not_negative(name, "eps", options.eps);
  const std::optional<double> momentum = options.momentum;
  if (momentum) require_probability(name, "momentum", *momentum);
  Layer layer(name,
              fmt::format("{}, eps={}, momentum={}, affine={}, track_running_stats={}", features,
                          options.eps, momentum ? fmt::format("{}", *momentum) : "None",
                          flag(options.affine), flag(options.track_running_stats)),
              forward);
  add_affine(layer, {features}, options.affine, options.affine);
  const bool tracks = options.track_running_stats;
  layer.set_buffer("running_mean", tracks ? zeros({features}) : Tensor());
  layer.set_buffer("running_var", tracks ? ones({features}) : Tensor());
  layer.set_buffer("num_batches_tracked", tracks ? zeros({}, int64) : Tensor());
  return layer;
}

Tensor normalize_batch(const Module& layer, const Tensor& x, const BatchNormLayerOptions& options) {
  const Tensor mean = layer.get_buffer("running_mean");
  const Tensor var = layer.get_buffer("running_var");
  const BatchNormOptions call{.weight = layer.get_parameter("weight"),
                              .bias = layer.get_parameter("bias"),
                              .training = !mean.defined() || layer.is_training(),
                              .momentum = options.momentum.value_or(1),
                              .eps = options.eps};
  if (!mean.defined() || !call.training) return batch_norm(x, mean, var, call);

  // With no momentum the share of this batch depends on the count, which must stay in a tensor. So
  // a momentum of 1 hands over the batch's statistics, and they are averaged here.
  const Tensor new_mean = options.momentum ? mean : mean.clone();
  const Tensor new_var = options.momentum ? var : var.clone();
  Tensor y = batch_norm(x, new_mean, new_var, call);
  const Tensor count = layer.get_buffer("num_batches_tracked").add_(1);
  if (!options.momentum) {
    const NoGrad no_grad;
    const Tensor share = reciprocal(count.to(float64)).to(mean.dtype());
    mean.copy_(lerp(mean, new_mean, share));
    var.copy_(lerp(var, new_var, share));
  }
  return y;
}

Layer batch_norm_layer(const char* name, int64_t rank, int64_t features,
                       const BatchNormLayerOptions& options) {
  return with_running_statistics(name, features, options, [=](const Module& self, const Tensor& x) {
    require<ShapeError>(x.dim() == rank + 2 || (rank == 1 && x.dim() == 2),
                        "{}: the input must have {}{} dimensions, got shape {}", name,
                        rank == 1 ? "2 or " : "", rank + 2, x.shape());
    require_channels(self, x, features);
    return normalize_batch(self, x, options);
  });
}

Layer instance_norm_layer(const char* name, int64_t rank, int64_t features,
                          const InstanceNormLayerOptions& options) {
  return with_running_statistics(name, features, options, [=](const Module& self, const Tensor& x) {
    const bool batched = x.dim() == rank + 2;
    require<ShapeError>(batched || x.dim() == rank + 1,
                        "{}: the input must have {} or {} dimensions, got shape {}", name, rank + 1,
                        rank + 2, x.shape());
    const Tensor batch = batched ? x : x.unsqueeze(0);
    require_channels(self, batch, features);
    const Tensor y =
        instance_norm(batch, {.running_mean = self.get_buffer("running_mean"),
                              .running_var = self.get_buffer("running_var"),
                              .weight = self.get_parameter("weight"),
                              .bias = self.get_parameter("bias"),
                              .use_input_stats = !options.track_running_stats || self.is_training(),
                              .momentum = options.momentum,
                              .eps = options.eps});
    return batched ? y : y.squeeze(0);
  });
}

}  // namespace

BatchNorm1d::BatchNorm1d(int64_t num_features, const BatchNormLayerOptions& options)
    : Layer(batch_norm_layer("BatchNorm1d", 1, num_features, options)) {}

BatchNorm2d::BatchNorm2d(int64_t num_features, const BatchNormLayerOptions& options)
    : Layer(batch_norm_layer("BatchNorm2d", 2, num_features, options)) {}

BatchNorm3d::BatchNorm3d(int64_t num_features, const BatchNormLayerOptions& options)
    : Layer(batch_norm_layer("BatchNorm3d", 3, num_features, options)) {}

InstanceNorm1d::InstanceNorm1d(int64_t num_features, const InstanceNormLayerOptions& options)
    : Layer(instance_norm_layer("InstanceNorm1d", 1, num_features, options)) {}

InstanceNorm2d::InstanceNorm2d(int64_t num_features, const InstanceNormLayerOptions& options)
    : Layer(instance_norm_layer("InstanceNorm2d", 2, num_features, options)) {}

InstanceNorm3d::InstanceNorm3d(int64_t num_features, const InstanceNormLayerOptions& options)
    : Layer(instance_norm_layer("InstanceNorm3d", 3, num_features, options)) {}

LayerNorm::LayerNorm(const IntList& normalized_shape, const LayerNormOptions& options)
    : Layer("LayerNorm",
            fmt::format("{}, eps={}, elementwise_affine={}", normalized_shape, options.eps,
                        flag(options.elementwise_affine)),
            [=](const Module& self, const Tensor& x) {
              return layer_norm(x, normalized_shape, self.get_parameter("weight"),
                                self.get_parameter("bias"), options.eps);
            }) {
  require_normalized_shape("LayerNorm", normalized_shape);
  require_not_negative("LayerNorm", "eps", options.eps);
  add_affine(*this, normalized_shape, options.elementwise_affine,
             options.elementwise_affine && options.bias);
}

RMSNorm::RMSNorm(const IntList& normalized_shape, const RMSNormOptions& options)
    : Layer("RMSNorm",
            fmt::format("{}, eps={}, elementwise_affine={}", normalized_shape,
                        options.eps ? fmt::format("{}", *options.eps) : "None",
                        flag(options.elementwise_affine)),
            [=](const Module& self, const Tensor& x) {
              return rms_norm(x, normalized_shape, self.get_parameter("weight"), options.eps);
            }) {
  require_normalized_shape("RMSNorm", normalized_shape);
  require_not_negative("RMSNorm", "eps", options.eps.value_or(0));
  add_parameter(*this, "weight", options.elementwise_affine ? ones(normalized_shape) : Tensor());
}

GroupNorm::GroupNorm(int64_t num_groups, int64_t num_channels, const GroupNormOptions& options)
    : Layer("GroupNorm",
            fmt::format("{}, {}, eps={}, affine={}", num_groups, num_channels, options.eps,
                        flag(options.affine)),
            [=](const Module& self, const Tensor& x) {
              require_channels(self, x, num_channels);
              return group_norm(x, num_groups, self.get_parameter("weight"),
                                self.get_parameter("bias"), options.eps);
            }) {
  require_at_least("GroupNorm", "num_groups", num_groups, 1);
  require_at_least("GroupNorm", "num_channels", num_channels, 1);
  require<ValueError>(num_channels % num_groups == 0,
                      "GroupNorm: num_groups must divide num_channels, got {} and {}", num_groups,
                      num_channels);
  require_not_negative("GroupNorm", "eps", options.eps);
  add_affine(*this, {num_channels}, options.affine, options.affine);
}

}  // namespace tensel::nn
