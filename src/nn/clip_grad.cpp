#include "tensel/nn/clip_grad.h"

#include "nn/layer_support.h"
#include "tensel/autodiff.h"
#include "tensel/compile.h"
#include "tensel/ops/elementwise.h"
#include "tensel/ops/movement.h"
#include "tensel/ops/statistics.h"

namespace tensel::nn {
namespace {

std::vector<Tensor> gradients_of(const std::vector<Tensor>& parameters) {
  std::vector<Tensor> gradients;
  for (const Tensor& parameter : parameters) {
    const Tensor gradient = parameter.grad();
    if (gradient.defined() && gradient.numel() > 0) gradients.push_back(gradient);
  }
  return gradients;
}

}  // namespace

Tensor clip_grad_norm_(const std::vector<Tensor>& parameters, double max_norm, double norm_type) {
  require_not_negative("clip_grad_norm_", "max_norm", max_norm);
  require<ValueError>(norm_type > 0, "clip_grad_norm_: norm_type must be positive, got {}",
                      norm_type);
  const std::vector<Tensor> gradients = gradients_of(parameters);
  if (gradients.empty()) return zeros({});
  DType dtype = float32;
  for (const Tensor& gradient : gradients) dtype = promote_types(dtype, gradient.dtype());

  const NoGrad no_grad;
  Tensor total;
  fuse([&] {
    std::vector<Tensor> norms;
    norms.reserve(gradients.size());
    for (const Tensor& gradient : gradients) norms.push_back(norm(gradient.to(dtype), norm_type));
    total = norm(stack(norms), norm_type);
    const Tensor factor = minimum(max_norm / (total + 1e-6), 1);
    for (const Tensor& gradient : gradients) gradient.copy_(gradient.to(dtype) * factor);
  });
  return total;
}

void clip_grad_value_(const std::vector<Tensor>& parameters, double clip_value) {
  require_not_negative("clip_grad_value_", "clip_value", clip_value);
  const NoGrad no_grad;
  fuse([&] {
    for (const Tensor& gradient : gradients_of(parameters)) {
      gradient.copy_(clamp(gradient, -clip_value, clip_value));
    }
  });
}

}  // namespace tensel::nn
