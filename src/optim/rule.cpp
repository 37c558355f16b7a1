#include "optim/rule.h"

#include <algorithm>
#include <cmath>

#include "core/check.h"
#include "tensel/ops/creation.h"
#include "tensel/ops/elementwise.h"

namespace tensel::optim {
namespace {

DType state_dtype(const Tensor& parameter) { return promote_types(parameter.dtype(), float32); }

void check_range(const Optimizer::Rule& rule, const OptionSpec& option, double value) {
  const auto expect = [&](bool holds, const char* range) {
    require<ValueError>(holds, "{}: {} must be {}, got {}", rule.name, option.name, range, value);
  };
  switch (option.range) {
    case Range::NotNegative:
      return expect(value >= 0 && std::isfinite(value), "finite and not negative");
    case Range::BelowOne: return expect(value >= 0 && value < 1, "in [0, 1)");
    case Range::Flag: return expect(value == 0 || value == 1, "0 or 1");
  }
}

}  // namespace

void check_lr(const Optimizer::Rule& rule, double lr) { check_range(rule, {"lr"}, lr); }

void check_options(const Optimizer::Rule& rule, const OptionValues& options) {
  for (const OptionSpec& option : rule.options) check_range(rule, option, options[option.name]);
  if (rule.check != nullptr) rule.check(options);
}

size_t option_index(const Optimizer::Rule& rule, std::string_view name) {
  const auto found = std::ranges::find(rule.options, name, &OptionSpec::name);
  require<ValueError>(found != rule.options.end(), "{}: there is no option '{}'", rule.name, name);
  return static_cast<size_t>(found - rule.options.begin());
}

Tensor new_slot(const Tensor& parameter) {
  const Untraced untraced;
  return zeros_like(parameter, state_dtype(parameter));
}

double OptionValues::operator[](std::string_view name) const {
  return values_[option_index(*rule_, name)];
}

OptionValues ParamGroup::State::read_options() const {
  std::vector<double> values;
  values.reserve(options.size());
  for (const Setting& option : options) values.push_back(option.get());
  return {rule, std::move(values)};
}

Tensor Coefficient::operator()(const Operand& operand) {
  const Tensor& like = operand.value;
  if (!cast_.defined() || cast_.dtype() != like.dtype() || cast_.device() != like.device()) {
    cast_ = values_.to(like.dtype()).to(like.device());
  }
  return cast_.dim() == 0 ? cast_ : cast_[static_cast<int64_t>(operand.index)];
}

GroupStep::GroupStep(ParamGroup::State& group) : group_(group), options_(group.read_options()) {
  const bool maximize = options_.on("maximize");
  for (size_t i = 0; i < group.params.size(); ++i) {
    const Tensor& parameter = group.params[i];
    const Tensor gradient = parameter.grad();
    if (!gradient.defined()) continue;
    const DType dtype = state_dtype(parameter);
    operands_.push_back(
        {i, parameter.to(dtype), maximize ? -gradient.to(dtype) : gradient.to(dtype)});
  }
}

const Tensor& GroupStep::lr() const { return group_.lr; }

Tensor GroupStep::count_step() const {
  if (operands_.size() == group_.params.size()) return group_.steps.add_(1);
  std::vector<double> mask(group_.params.size());
  for (const Operand& operand : operands_) mask[operand.index] = 1;
  return group_.steps.add_(tensor(mask, options_of(group_.steps)));
}

Tensor GroupStep::slot(const Operand& operand, std::string_view name) const {
  const auto specs = group_.rule.slots;
  const auto position = std::ranges::find(specs, name, &SlotSpec::name) - specs.begin();
  Tensor& slot = group_.slots[operand.index].at(static_cast<size_t>(position));
  const Tensor& parameter = group_.params[operand.index];
  if (!slot.defined()) slot = new_slot(parameter);
  require<ShapeError>(slot.shape() == parameter.shape(),
                      "{}: a parameter's shape must not change between steps, got {} and then {}",
                      group_.rule.name, slot.shape(), parameter.shape());
  if (slot.dtype() != state_dtype(parameter) || slot.device() != parameter.device()) {
    // The state follows a module that was converted.
    const Untraced untraced;
    slot.set_data(new_slot(parameter).copy_(slot));
  }
  return slot;
}

void GroupStep::write(const Operand& operand, const Tensor& value) const {
  group_.params[operand.index].copy_(value);
}

}  // namespace tensel::optim
