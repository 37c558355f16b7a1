#pragma once

#include "tensel/tensor.h"

namespace tensel {

// Inputs are [N, C, spatial...], and results keep their layout. Weights, biases and running
// statistics are [C] or undefined. `layer_norm` and `rms_norm` are in "tensel/ops/fused.h".

struct BatchNormOptions {
  Tensor weight = {};
  Tensor bias = {};
  /// Normalises by the batch's statistics, and moves the running ones towards them in place.
  bool training = false;
  double momentum = 0.1;
  double eps = 1e-5;
};

TENSEL_API Tensor batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                             const BatchNormOptions& options = {});

struct InstanceNormOptions {
  Tensor running_mean = {};
  Tensor running_var = {};
  Tensor weight = {};
  Tensor bias = {};
  /// Normalises by each sample's statistics, and moves the running ones towards their mean.
  bool use_input_stats = true;
  double momentum = 0.1;
  double eps = 1e-5;
};

TENSEL_API Tensor instance_norm(const Tensor& x, const InstanceNormOptions& options = {});

TENSEL_API Tensor group_norm(const Tensor& x, int64_t num_groups, const Tensor& weight = {},
                             const Tensor& bias = {}, double eps = 1e-5);

/// Divides a tensor of any shape by its `p`-norm along `dims`, or by `eps` if that is larger.
TENSEL_API Tensor normalize(const Tensor& x, double p = 2, const IntList& dims = 1,
                            double eps = 1e-12);

/// The cosine of the angle between the vectors along `dim`, after broadcasting. A norm below `eps`
/// counts as `eps`.
TENSEL_API Tensor cosine_similarity(const Tensor& a, const Tensor& b, int64_t dim = 1,
                                    double eps = 1e-8);

}  // namespace tensel
