#include "tensel/optim/optimizer.h"

#include <algorithm>
#include <unordered_set>

#include "core/check.h"
#include "nn/revision.h"
#include "optim/rule.h"
#include "tensel/autodiff.h"
#include "tensel/compile.h"
#include "tensel/ops/creation.h"

namespace tensel::optim {
namespace {

std::string option_key(size_t group, std::string_view name) {
  return fmt::format("param_groups.{}.{}", group, name);
}

std::string state_key(size_t parameter, std::string_view name) {
  return fmt::format("state.{}.{}", parameter, name);
}

bool in_use(const SlotSpec& slot, const OptionValues& options) {
  return slot.needs.empty() || options.on(slot.needs);
}

/// The options that `state` holds for a group. One that it lacks is reported by `prepare_copy`.
OptionValues options_in(const StateDict& state, size_t index, const ParamGroup::State& group) {
  std::vector<double> values = group.read_options().values();
  for (size_t i = 0; i < values.size(); ++i) {
    const Tensor value = state.find(option_key(index, group.rule.options[i].name));
    if (value.defined() && value.dim() == 0) values[i] = value.item<double>();
  }
  return {group.rule, std::move(values)};
}

/// What loading a state does. State that exists is overwritten, never replaced, because compiled
/// steps hold it.
struct Load {
  StateDict destination;
  /// State that the loaded optimiser did not have yet.
  std::vector<Tensor> to_zero;
  std::vector<std::pair<Tensor*, Tensor>> new_slots;
  std::vector<std::pair<Setting, double>> settings;

  void add_parameter(const StateDict& state, ParamGroup::State& group, size_t index, size_t number,
                     const OptionValues& options) {
    const auto given = [&](const SlotSpec& slot) {
      return state.contains(state_key(number, slot.name));
    };
    const bool has_state = given({"step"}) || std::ranges::any_of(group.rule.slots, given);
    const Tensor step = group.steps[static_cast<int64_t>(index)];
    if (has_state) {
      destination.insert(state_key(number, "step"), step);
    } else {
      to_zero.push_back(step);
    }
    for (size_t i = 0; i < group.rule.slots.size(); ++i) {
      const SlotSpec& spec = group.rule.slots[i];
      Tensor& slot = group.slots[index][i];
      if (has_state && (in_use(spec, options) || given(spec))) {
        if (!slot.defined()) new_slots.emplace_back(&slot, new_slot(group.params[index]));
        destination.insert(state_key(number, spec.name),
                           slot.defined() ? slot : new_slots.back().second);
      } else if (slot.defined()) {
        to_zero.push_back(slot);
      }
    }
  }
};

}  // namespace

const std::vector<Tensor>& ParamGroup::params() const { return state_->params; }

double ParamGroup::lr() const { return state_->lr.item<double>(); }

void ParamGroup::set_lr(double lr) const {
  check_lr(state_->rule, lr);
  state_->lr.fill_(lr);
}

Tensor ParamGroup::lr_tensor() const { return state_->lr; }

Tensor ParamGroup::initial_lr_tensor() const {
  const Untraced untraced;
  if (!state_->initial_lr.defined()) state_->initial_lr = state_->lr.clone();
  return state_->initial_lr;
}

std::vector<std::string> ParamGroup::option_names() const {
  std::vector<std::string> names{"lr"};
  for (const OptionSpec& option : state_->rule.options) names.emplace_back(option.name);
  return names;
}

double ParamGroup::option(std::string_view name) const {
  return name == "lr" ? lr() : state_->options[option_index(state_->rule, name)].get();
}

void ParamGroup::set_option(std::string_view name, double value) const {
  if (name == "lr") return set_lr(value);
  const size_t index = option_index(state_->rule, name);
  std::vector<double> values = state_->read_options().values();
  values[index] = value;
  check_options(state_->rule, {state_->rule, std::move(values)});
  state_->options[index].set(value);
}

struct Optimizer::State {
  const Rule& rule;
  std::vector<ParamGroup> groups = {};
  Revision revision = {};
};

Optimizer::Optimizer(const Rule& rule) : state_(new State{rule}) {}

Optimizer& Optimizer::operator=(const Optimizer& other) {
  if (state_ != other.state_) state_->revision.advance();
  state_ = other.state_;
  return *this;
}

void Optimizer::add_group(const std::vector<Tensor>& params,
                          const std::vector<double>& values) const {
  const Untraced untraced;
  const Rule& rule = state_->rule;
  const OptionValues options(rule, {values.begin() + 1, values.end()});
  check_lr(rule, values[0]);
  check_options(rule, options);
  std::unordered_set<const TensorImpl*> taken;
  for (const ParamGroup& group : state_->groups) {
    for (const Tensor& parameter : group.params()) taken.insert(parameter.impl().get());
  }
  for (size_t i = 0; i < params.size(); ++i) {
    require<ValueError>(params[i].defined() && params[i].is_leaf(),
                        "{}: a parameter must be a leaf tensor, and number {} is not", rule.name,
                        i);
    require<TypeError>(is_floating_point(params[i].dtype()),
                       "{}: a parameter must be floating-point, got {} for number {}", rule.name,
                       params[i].dtype(), i);
    require<ValueError>(taken.insert(params[i].impl().get()).second,
                        "{}: a parameter may be given only once, and number {} is a repeat",
                        rule.name, i);
  }

  const TensorOptions scalars(float64, params.empty() ? Device() : params[0].device());
  const auto group = std::make_shared<ParamGroup::State>(
      ParamGroup::State{rule, params, full({}, values[0], scalars),
                        zeros({static_cast<int64_t>(params.size())}, scalars)});
  for (const double value : options.values()) group->options.emplace_back(value);
  group->slots.assign(params.size(), std::vector<Tensor>(rule.slots.size()));
  state_->groups.emplace_back(group);
  state_->revision.advance();
}

void Optimizer::require_parameters() const {
  require<ValueError>(
      std::ranges::any_of(state_->groups,
                          [](const ParamGroup& group) { return !group.params().empty(); }),
      "{}: there must be at least one parameter, got none", state_->rule.name);
}

const std::vector<ParamGroup>& Optimizer::param_groups() const {
  state_->revision.guard();
  return state_->groups;
}

void Optimizer::step() const {
  const NoGrad no_grad;
  fuse([&] {
    for (const ParamGroup& group : param_groups()) {
      const GroupStep step(group.state());
      if (!step.operands().empty()) state_->rule.update(step);
    }
  });
}

void Optimizer::zero_grad() const {
  for (const ParamGroup& group : param_groups()) {
    for (const Tensor& parameter : group.params()) parameter.set_grad({});
  }
}

StateDict Optimizer::state_dict() const {
  const Rule& rule = state_->rule;
  StateDict state;
  size_t number = 0;
  for (size_t g = 0; g < state_->groups.size(); ++g) {
    const ParamGroup::State& group = state_->groups[g].state();
    const OptionValues options = group.read_options();
    state.insert(option_key(g, "lr"), group.lr);
    for (const OptionSpec& option : rule.options) {
      state.insert(option_key(g, option.name), full({}, options[option.name], float64));
    }
    for (size_t p = 0; p < group.params.size(); ++p, ++number) {
      if (std::ranges::none_of(group.slots[p], &Tensor::defined)) continue;
      state.insert(state_key(number, "step"), group.steps[static_cast<int64_t>(p)]);
      for (size_t i = 0; i < rule.slots.size(); ++i) {
        const Tensor& slot = group.slots[p][i];
        if (!slot.defined() && !in_use(rule.slots[i], options)) continue;
        state.insert(state_key(number, rule.slots[i].name),
                     slot.defined() ? slot : new_slot(group.params[p]));
      }
    }
  }
  return state;
}

std::function<void()> Optimizer::prepare_load(const StateDict& state) const {
  const Rule& rule = state_->rule;
  Load load;
  size_t number = 0;
  for (size_t g = 0; g < state_->groups.size(); ++g) {
    ParamGroup::State& group = state_->groups[g].state();
    const OptionValues options = options_in(state, g, group);
    check_options(rule, options);
    load.destination.insert(option_key(g, "lr"), group.lr);
    for (size_t i = 0; i < rule.options.size(); ++i) {
      load.destination.insert(option_key(g, rule.options[i].name), empty({}, float64));
      load.settings.emplace_back(group.options[i], options.values()[i]);
    }
    for (size_t p = 0; p < group.params.size(); ++p, ++number) {
      load.add_parameter(state, group, p, number, options);
    }
  }
  auto copy = prepare_copy(load.destination, state);
  for (size_t g = 0; g < state_->groups.size(); ++g) {
    check_lr(rule, state.at(option_key(g, "lr")).item<double>());
  }
  return [keep_alive = state_, load = std::move(load), copy = std::move(copy)] {
    copy();
    for (const Tensor& tensor : load.to_zero) tensor.zero_();
    for (const auto& [slot, tensor] : load.new_slots) *slot = tensor;
    for (const auto& [setting, value] : load.settings) setting.set(value);
  };
}

}  // namespace tensel::optim
