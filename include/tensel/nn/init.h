#pragma once

#include <optional>
#include <string_view>

#include "tensel/tensor.h"

namespace tensel::nn::init {

// Each function fills its tensor in place, records nothing, and returns the tensor.

TENSEL_API Tensor constant_(const Tensor& tensor, Scalar value);
TENSEL_API Tensor zeros_(const Tensor& tensor);
TENSEL_API Tensor ones_(const Tensor& tensor);
TENSEL_API Tensor uniform_(const Tensor& tensor, double low = 0, double high = 1);
TENSEL_API Tensor normal_(const Tensor& tensor, double mean = 0, double std = 1);

/// The scale that keeps a signal's variance through `nonlinearity`: "linear", "conv2d" and its kin,
/// "sigmoid", "tanh", "relu", "selu", or "leaky_relu", whose slope is `param` (0.01 by default).
TENSEL_API double calculate_gain(std::string_view nonlinearity, std::optional<double> param = {});

// These take a weight of the layout [out, in, kernel...].

TENSEL_API Tensor xavier_uniform_(const Tensor& tensor, double gain = 1);
TENSEL_API Tensor xavier_normal_(const Tensor& tensor, double gain = 1);

struct KaimingOptions {
  /// The slope, for "leaky_relu".
  double a = 0;
  /// "fan_in" keeps the variance going forward, "fan_out" going backward.
  std::string_view mode = "fan_in";
  std::string_view nonlinearity = "leaky_relu";
};
TENSEL_API Tensor kaiming_uniform_(const Tensor& tensor, const KaimingOptions& options = {});
TENSEL_API Tensor kaiming_normal_(const Tensor& tensor, const KaimingOptions& options = {});

}  // namespace tensel::nn::init
