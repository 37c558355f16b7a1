#include "tensel/nn/losses.h"

#include "nn/layer_support.h"

namespace tensel::nn {
namespace {

/// Calls `loss` with the module's current "weight" buffer.
template <class Options>
auto weighted(Tensor (*loss)(const Tensor&, const Tensor&, const Options&),
              const Options& options) {
  return [=](const Module& self, const Tensor& input, const Tensor& target) {
    Options current = options;
    current.weight = self.get_buffer("weight");
    if constexpr (requires { current.pos_weight; })
      current.pos_weight = self.get_buffer("pos_weight");
    return loss(input, target, current);
  };
}

}  // namespace

Loss::Loss(std::string type_name, Reduction reduction, Function function)
    : Module(std::move(type_name)), function_(std::move(function)) {
  require<ValueError>(reduction != Reduction::BatchMean || this->type_name() == "KLDivLoss",
                      "{}: only KLDivLoss takes the reduction BatchMean", this->type_name());
}

CrossEntropyLoss::CrossEntropyLoss(const CrossEntropyOptions& options)
    : Loss("CrossEntropyLoss", options.reduction, weighted(cross_entropy, options)) {
  require_probability("CrossEntropyLoss", "label_smoothing", options.label_smoothing);
  set_buffer("weight", options.weight);
}

NLLLoss::NLLLoss(const NllLossOptions& options)
    : Loss("NLLLoss", options.reduction, weighted(nll_loss, options)) {
  set_buffer("weight", options.weight);
}

BCELoss::BCELoss(const BinaryCrossEntropyOptions& options)
    : Loss("BCELoss", options.reduction, weighted(binary_cross_entropy, options)) {
  set_buffer("weight", options.weight);
}

BCEWithLogitsLoss::BCEWithLogitsLoss(const BinaryCrossEntropyWithLogitsOptions& options)
    : Loss("BCEWithLogitsLoss", options.reduction,
           weighted(binary_cross_entropy_with_logits, options)) {
  set_buffer("weight", options.weight);
  set_buffer("pos_weight", options.pos_weight);
}

MSELoss::MSELoss(Reduction reduction)
    : Loss("MSELoss", reduction, [=](const Module&, const Tensor& input, const Tensor& target) {
        return mse_loss(input, target, reduction);
      }) {}

L1Loss::L1Loss(Reduction reduction)
    : Loss("L1Loss", reduction, [=](const Module&, const Tensor& input, const Tensor& target) {
        return l1_loss(input, target, reduction);
      }) {}

HuberLoss::HuberLoss(Reduction reduction, double delta)
    : Loss("HuberLoss", reduction, [=](const Module&, const Tensor& input, const Tensor& target) {
        return huber_loss(input, target, reduction, delta);
      }) {
  require<ValueError>(delta > 0, "HuberLoss: delta must be positive, got {}", delta);
}

SmoothL1Loss::SmoothL1Loss(Reduction reduction, double beta)
    : Loss("SmoothL1Loss", reduction,
           [=](const Module&, const Tensor& input, const Tensor& target) {
             return smooth_l1_loss(input, target, reduction, beta);
           }) {
  require_not_negative("SmoothL1Loss", "beta", beta);
}

KLDivLoss::KLDivLoss(Reduction reduction, bool log_target)
    : Loss("KLDivLoss", reduction, [=](const Module&, const Tensor& input, const Tensor& target) {
        return kl_div(input, target, reduction, log_target);
      }) {}

}  // namespace tensel::nn
