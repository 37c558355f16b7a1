#include "tensel/nn/init.h"

#include <cmath>
#include <numbers>

#include "core/check.h"
#include "tensel/autodiff.h"

namespace tensel::nn::init {
namespace {

struct Fans {
  double in;
  double out;
};

Fans fans_of(std::string_view operation, const Tensor& weight) {
  require<ShapeError>(weight.dim() >= 2, "{}: the weight must have at least 2 dimensions, got {}",
                      operation, weight.shape());
  const int64_t kernel = weight.shape().slice(2, weight.shape().size()).product();
  return {static_cast<double>(weight.size(1) * kernel),
          static_cast<double>(weight.size(0) * kernel)};
}

double deviation(double gain, double fan) { return fan > 0 ? gain / std::sqrt(fan) : 0; }

double xavier_deviation(std::string_view operation, const Tensor& weight, double gain) {
  const Fans fans = fans_of(operation, weight);
  return deviation(gain, (fans.in + fans.out) / 2);
}

double kaiming_deviation(std::string_view operation, const Tensor& weight,
                         const KaimingOptions& options) {
  require<ValueError>(options.mode == "fan_in" || options.mode == "fan_out",
                      "{}: mode must be 'fan_in' or 'fan_out', got '{}'", operation, options.mode);
  const Fans fans = fans_of(operation, weight);
  return deviation(calculate_gain(options.nonlinearity, options.a),
                   options.mode == "fan_in" ? fans.in : fans.out);
}

Tensor uniform_with_deviation(const Tensor& tensor, double std) {
  return uniform_(tensor, -std::numbers::sqrt3 * std, std::numbers::sqrt3 * std);
}

}  // namespace

Tensor constant_(const Tensor& tensor, Scalar value) {
  const NoGrad no_grad;
  return tensor.fill_(value);
}

Tensor zeros_(const Tensor& tensor) { return constant_(tensor, 0); }
Tensor ones_(const Tensor& tensor) { return constant_(tensor, 1); }

Tensor uniform_(const Tensor& tensor, double low, double high) {
  const NoGrad no_grad;
  return tensor.uniform_(low, high);
}

Tensor normal_(const Tensor& tensor, double mean, double std) {
  const NoGrad no_grad;
  return tensor.normal_(mean, std);
}

double calculate_gain(std::string_view nonlinearity, std::optional<double> param) {
  for (const char* linear : {"linear", "conv1d", "conv2d", "conv3d", "conv_transpose1d",
                             "conv_transpose2d", "conv_transpose3d", "sigmoid"}) {
    if (nonlinearity == linear) return 1;
  }
  if (nonlinearity == "tanh") return 5.0 / 3;
  if (nonlinearity == "relu") return std::numbers::sqrt2;
  if (nonlinearity == "selu") return 0.75;
  require<ValueError>(nonlinearity == "leaky_relu", "calculate_gain: unknown nonlinearity '{}'",
                      nonlinearity);
  const double slope = param.value_or(0.01);
  return std::sqrt(2 / (1 + slope * slope));
}

Tensor xavier_uniform_(const Tensor& tensor, double gain) {
  return uniform_with_deviation(tensor, xavier_deviation("xavier_uniform_", tensor, gain));
}

Tensor xavier_normal_(const Tensor& tensor, double gain) {
  return normal_(tensor, 0, xavier_deviation("xavier_normal_", tensor, gain));
}

Tensor kaiming_uniform_(const Tensor& tensor, const KaimingOptions& options) {
  return uniform_with_deviation(tensor, kaiming_deviation("kaiming_uniform_", tensor, options));
}

Tensor kaiming_normal_(const Tensor& tensor, const KaimingOptions& options) {
  return normal_(tensor, 0, kaiming_deviation("kaiming_normal_", tensor, options));
}

}  // namespace tensel::nn::init
