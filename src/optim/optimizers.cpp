#include "tensel/optim/optimizers.h"

#include <cmath>

#include "core/check.h"
#include "optim/rule.h"
#include "tensel/ops/creation.h"
#include "tensel/ops/elementwise.h"

// Each update is a short elementwise chain with no read on the host, so that the compiler can fuse
// it into the kernel that produces the gradient.

namespace tensel::optim {
namespace {

double number(bool flag) { return flag ? 1 : 0; }

Tensor decayed_gradient(const Operand& operand, double weight_decay) {
  return weight_decay == 0 ? operand.gradient
                           : addcmul(operand.gradient, operand.value, weight_decay);
}

/// Moves the slot `weight` of the way to `value`.
Tensor update_average(const Tensor& slot, const Tensor& value, double weight) {
  Tensor average = moving_average(slot, value, weight);
  slot.copy_(average);
  return average;
}

/// Makes the slot `momentum * slot + push`. With no push it decays to 0, not to a subnormal.
Tensor update_momentum(const Tensor& slot, double momentum, const Tensor& push) {
  Tensor velocity = moving_average(slot, zeros({}, options_of(slot)), 1 - momentum) + push;
  slot.copy_(velocity);
  return velocity;
}

void update_sgd(const GroupStep& step) {
  const OptionValues& options = step.options();
  const double momentum = options["momentum"];
  const double dampening = options["dampening"];
  const Tensor counts = momentum != 0 ? step.count_step() : Tensor();
  const bool damped = momentum != 0 && dampening != 0;
  // A parameter's first step is not damped.
  Coefficient share(damped ? 1 - dampening * (counts > 1).to(float64) : Tensor());
  Coefficient descent(-step.lr());
  for (const Operand& p : step.operands()) {
    Tensor direction = decayed_gradient(p, options["weight_decay"]);
    if (momentum != 0) {
      const Tensor push = damped ? direction * share(p) : direction;
      const Tensor velocity = update_momentum(step.slot(p, "momentum_buffer"), momentum, push);
      direction = options.on("nesterov") ? addcmul(direction, velocity, momentum) : velocity;
    }
    step.write(p, addcmul(p.value, direction, descent(p)));
  }
}

void check_sgd(const OptionValues& options) {
  require<ValueError>(
      !options.on("nesterov") || (options.on("momentum") && !options.on("dampening")),
      "SGD: nesterov needs momentum and no dampening, got {} and {}", options["momentum"],
      options["dampening"]);
}

void update_adam(const GroupStep& step, double gradient_decay, double parameter_decay) {
  const OptionValues& options = step.options();
  const double beta1 = options["beta1"];
  const double beta2 = options["beta2"];
  const Tensor counts = step.count_step();
  // beta^count - 1, without the cancellation.
  const auto decay = [&](double beta) { return expm1(counts * std::log(beta)); };
  Coefficient descent(step.lr() / decay(beta1));
  Coefficient root_correction(rsqrt(-decay(beta2)));
  Coefficient shrink(parameter_decay != 0 ? 1 - step.lr() * parameter_decay : Tensor());
  for (const Operand& p : step.operands()) {
    const Tensor gradient = decayed_gradient(p, gradient_decay);
    const Tensor mean = update_average(step.slot(p, "exp_avg"), gradient, 1 - beta1);
    Tensor power = update_average(step.slot(p, "exp_avg_sq"), square(gradient), 1 - beta2);
    if (options.on("amsgrad")) {
      const Tensor peak = step.slot(p, "max_exp_avg_sq");
      power = peak.copy_(maximum(peak, power));
    }
    const Tensor denominator = addcmul(options["eps"], sqrt(power), root_correction(p));
    const Tensor start = parameter_decay != 0 ? p.value * shrink(p) : p.value;
    step.write(p, addcmul(start, mean / denominator, descent(p)));
  }
}

void update_rmsprop(const GroupStep& step) {
  const OptionValues& options = step.options();
  const double weight = 1 - options["alpha"];
  step.count_step();
  Coefficient descent(-step.lr());
  for (const Operand& p : step.operands()) {
    const Tensor gradient = decayed_gradient(p, options["weight_decay"]);
    Tensor power = update_average(step.slot(p, "square_avg"), square(gradient), weight);
    if (options.on("centered")) {
      // Rounding can take this variance below 0 when the gradient is steady.
      power =
          maximum(power - square(update_average(step.slot(p, "grad_avg"), gradient, weight)), 0);
    }
    Tensor direction = gradient / (sqrt(power) + options["eps"]);
    if (options.on("momentum")) {
      direction = update_momentum(step.slot(p, "momentum_buffer"), options["momentum"], direction);
    }
    step.write(p, addcmul(p.value, direction, descent(p)));
  }
}

constexpr OptionSpec kSgdOptions[] = {{"momentum"},
                                      {"dampening"},
                                      {"weight_decay"},
                                      {"nesterov", Range::Flag},
                                      {"maximize", Range::Flag}};
constexpr SlotSpec kSgdSlots[] = {{"momentum_buffer", "momentum"}};
constexpr Optimizer::Rule kSgd{"SGD", kSgdOptions, kSgdSlots, update_sgd, check_sgd};

constexpr OptionSpec kAdamOptions[] = {
    {"beta1", Range::BelowOne}, {"beta2", Range::BelowOne}, {"eps"},
    {"weight_decay"},           {"amsgrad", Range::Flag},   {"maximize", Range::Flag}};
constexpr SlotSpec kAdamSlots[] = {{"exp_avg"}, {"exp_avg_sq"}, {"max_exp_avg_sq", "amsgrad"}};
constexpr Optimizer::Rule kAdam{"Adam", kAdamOptions, kAdamSlots, [](const GroupStep& step) {
                                  update_adam(step, step.options()["weight_decay"], 0);
                                }};
constexpr Optimizer::Rule kAdamW{"AdamW", kAdamOptions, kAdamSlots, [](const GroupStep& step) {
                                   update_adam(step, 0, step.options()["weight_decay"]);
                                 }};

template <class Options>
std::vector<double> adam_values(const Options& options) {
  return {options.lr,           options.betas[0],        options.betas[1],        options.eps,
          options.weight_decay, number(options.amsgrad), number(options.maximize)};
}

constexpr OptionSpec kRmspropOptions[] = {{"alpha", Range::BelowOne}, {"eps"},
                                          {"weight_decay"},           {"momentum"},
                                          {"centered", Range::Flag},  {"maximize", Range::Flag}};
constexpr SlotSpec kRmspropSlots[] = {
    {"square_avg"}, {"momentum_buffer", "momentum"}, {"grad_avg", "centered"}};
constexpr Optimizer::Rule kRmsprop{"RMSprop", kRmspropOptions, kRmspropSlots, update_rmsprop};

}  // namespace

SGD::SGD(const std::vector<Tensor>& params, const SGDOptions& options)
    : SGD(std::vector<Group<SGDOptions>>{{params, options}}) {}

SGD::SGD(const std::vector<Group<SGDOptions>>& groups) : Optimizer(kSgd) {
  for (const auto& [params, options] : groups) add_param_group(params, options);
  require_parameters();
}

void SGD::add_param_group(const std::vector<Tensor>& params, const SGDOptions& options) const {
  add_group(params, {options.lr, options.momentum, options.dampening, options.weight_decay,
                     number(options.nesterov), number(options.maximize)});
}

Adam::Adam(const std::vector<Tensor>& params, const AdamOptions& options)
    : Adam(std::vector<Group<AdamOptions>>{{params, options}}) {}

Adam::Adam(const std::vector<Group<AdamOptions>>& groups) : Optimizer(kAdam) {
  for (const auto& [params, options] : groups) add_param_group(params, options);
  require_parameters();
}

void Adam::add_param_group(const std::vector<Tensor>& params, const AdamOptions& options) const {
  add_group(params, adam_values(options));
}

AdamW::AdamW(const std::vector<Tensor>& params, const AdamWOptions& options)
    : AdamW(std::vector<Group<AdamWOptions>>{{params, options}}) {}

AdamW::AdamW(const std::vector<Group<AdamWOptions>>& groups) : Optimizer(kAdamW) {
  for (const auto& [params, options] : groups) add_param_group(params, options);
  require_parameters();
}

void AdamW::add_param_group(const std::vector<Tensor>& params, const AdamWOptions& options) const {
  add_group(params, adam_values(options));
}

RMSprop::RMSprop(const std::vector<Tensor>& params, const RMSpropOptions& options)
    : RMSprop(std::vector<Group<RMSpropOptions>>{{params, options}}) {}

RMSprop::RMSprop(const std::vector<Group<RMSpropOptions>>& groups) : Optimizer(kRmsprop) {
  for (const auto& [params, options] : groups) add_param_group(params, options);
  require_parameters();
}

void RMSprop::add_param_group(const std::vector<Tensor>& params,
                              const RMSpropOptions& options) const {
  add_group(params, {options.lr, options.alpha, options.eps, options.weight_decay, options.momentum,
                     number(options.centered), number(options.maximize)});
}

}  // namespace tensel::optim
