#pragma once

#include <optional>

#include "tensel/nn/module.h"

namespace tensel::nn {

struct BatchNormLayerOptions {
  double eps = 1e-5;
  /// With none, the running statistics are the plain average over all batches.
  std::optional<double> momentum = 0.1;
  bool affine = true;
  bool track_running_stats = true;
};

// The buffers are "running_mean", "running_var" and "num_batches_tracked".

struct TENSEL_API BatchNorm1d : Layer {
  explicit BatchNorm1d(int64_t num_features, const BatchNormLayerOptions& options = {});
};
struct TENSEL_API BatchNorm2d : Layer {
  explicit BatchNorm2d(int64_t num_features, const BatchNormLayerOptions& options = {});
};
struct TENSEL_API BatchNorm3d : Layer {
  explicit BatchNorm3d(int64_t num_features, const BatchNormLayerOptions& options = {});
};

struct InstanceNormLayerOptions {
  double eps = 1e-5;
  double momentum = 0.1;
  bool affine = false;
  bool track_running_stats = false;
};

struct TENSEL_API InstanceNorm1d : Layer {
  explicit InstanceNorm1d(int64_t num_features, const InstanceNormLayerOptions& options = {});
};
struct TENSEL_API InstanceNorm2d : Layer {
  explicit InstanceNorm2d(int64_t num_features, const InstanceNormLayerOptions& options = {});
};
struct TENSEL_API InstanceNorm3d : Layer {
  explicit InstanceNorm3d(int64_t num_features, const InstanceNormLayerOptions& options = {});
};

struct LayerNormOptions {
  double eps = 1e-5;
  bool elementwise_affine = true;
  bool bias = true;
};

struct TENSEL_API LayerNorm : Layer {
  explicit LayerNorm(const IntList& normalized_shape, const LayerNormOptions& options = {});
};

struct RMSNormOptions {
  /// The dtype's machine epsilon by default.
  std::optional<double> eps = {};
  bool elementwise_affine = true;
};

struct TENSEL_API RMSNorm : Layer {
  explicit RMSNorm(const IntList& normalized_shape, const RMSNormOptions& options = {});
};

struct GroupNormOptions {
  double eps = 1e-5;
  bool affine = true;
};

struct TENSEL_API GroupNorm : Layer {
  GroupNorm(int64_t num_groups, int64_t num_channels, const GroupNormOptions& options = {});
};

}  // namespace tensel::nn
