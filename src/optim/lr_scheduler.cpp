#include "tensel/optim/lr_scheduler.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/check.h"
#include "nn/revision.h"
#include "tensel/ops/creation.h"
#include "tensel/ops/elementwise.h"

namespace tensel::optim::lr_scheduler {

/// At each epoch a group's rate becomes `of_rate * rate + of_initial * initial rate + offset`. The
/// terms are host functions of the epoch, which reach a compiled function through `map`.
struct LRScheduler::Schedule {
  using Term = std::function<double(int64_t epoch, size_t group)>;
  static double zero(int64_t /*epoch*/, size_t /*group*/) { return 0; }

  Term of_rate = zero;
  Term of_initial = zero;
  Term offset = zero;
};

struct LRScheduler::State {
  Optimizer optimizer;
  Schedule schedule;
  size_t groups;
  Tensor epoch = zeros({}, float64);
  Revision revision = {};

  void set_rates(const Tensor& at_epoch) const {
    const std::vector<ParamGroup>& all = optimizer.param_groups();
    require<ValueError>(
        all.size() == groups,
        "lr_scheduler: the optimiser had {} groups when the schedule was made, and now has {}",
        groups, all.size());
    std::vector<Tensor> rates;
    for (size_t g = 0; g < groups; ++g) {
      const Tensor rate = all[g].lr_tensor();
      const auto value_of = [&](const Schedule::Term& term) {
        const auto at = [term, g](double count) { return term(static_cast<int64_t>(count), g); };
        return map(at_epoch, at).to(rate.device());
      };
      rates.push_back(value_of(schedule.of_rate) * rate +
                      value_of(schedule.of_initial) * all[g].initial_lr_tensor() +
                      value_of(schedule.offset));
    }
    // Only now, because a user's function may throw.
    for (size_t g = 0; g < groups; ++g) all[g].lr_tensor().copy_(rates[g]);
  }
};

namespace {

using Schedule = LRScheduler::Schedule;

void require_positive(const char* name, const char* option, int64_t value) {
  require<ValueError>(value > 0, "{}: {} must be positive, got {}", name, option, value);
}

void require_factor(const char* name, const char* option, double value) {
  require<ValueError>(value >= 0 && std::isfinite(value),
                      "{}: {} must be finite and not negative, got {}", name, option, value);
}

Schedule steps(const char* name, int64_t step_size, double gamma) {
  require_positive(name, "step_size", step_size);
  require_factor(name, "gamma", gamma);
  return {[=](int64_t epoch, size_t) { return epoch > 0 && epoch % step_size == 0 ? gamma : 1; }};
}

Schedule multi_step(const std::vector<int64_t>& milestones, double gamma) {
  require_factor("MultiStepLR", "gamma", gamma);
  return {[=](int64_t epoch, size_t) {
    return std::pow(gamma, std::ranges::count(milestones, epoch));
  }};
}

Schedule cosine(int64_t t_max, double eta_min) {
  require_positive("CosineAnnealingLR", "T_max", t_max);
  require_factor("CosineAnnealingLR", "eta_min", eta_min);
  const auto wave = [=](int64_t epoch) {
    return (1 +
            std::cos(std::numbers::pi * static_cast<double>(epoch) / static_cast<double>(t_max))) /
           2;
  };
  // At the bottom of the wave nothing is left to scale, so the initial rate lifts it again.
  const auto rises = [=](int64_t epoch) {
    return epoch > 1 && (epoch - 1) % t_max == 0 && (epoch - 1) / t_max % 2 == 1;
  };
  const auto of_rate = [=](int64_t epoch, size_t) {
    return epoch == 0 || rises(epoch) ? 1 : wave(epoch) / wave(epoch - 1);
  };
  const auto of_initial = [=](int64_t epoch, size_t) { return rises(epoch) ? 1 - wave(1) : 0; };
  return {of_rate, of_initial, [=](int64_t epoch, size_t group) {
            return eta_min * (1 - of_rate(epoch, group) - of_initial(epoch, group));
          }};
}

Schedule linear(const LinearLROptions& options) {
  const double start = options.start_factor;
  const double end = options.end_factor;
  const int64_t total = options.total_iters;
  require<ValueError>(
      start > 0 && start <= 1 && end >= 0 && end <= 1,
      "LinearLR: start_factor must be in (0, 1] and end_factor in [0, 1], got {} and {}", start,
      end);
  require_positive("LinearLR", "total_iters", total);
  const auto factor = [=](int64_t epoch) {
    return std::lerp(start, end, static_cast<double>(epoch) / static_cast<double>(total));
  };
  return {[=](int64_t epoch, size_t) {
    if (epoch == 0) return start;
    return epoch > total ? 1 : factor(epoch) / factor(epoch - 1);
  }};
}

Schedule constant(double factor, int64_t total_iters) {
  require<ValueError>(factor > 0 && factor <= 1, "ConstantLR: factor must be in (0, 1], got {}",
                      factor);
  require_positive("ConstantLR", "total_iters", total_iters);
  return {[=](int64_t epoch, size_t) {
    if (epoch == 0) return factor;
    return epoch == total_iters ? 1 / factor : 1;
  }};
}

Schedule lambdas(const Optimizer& optimizer, const std::vector<LambdaLR::Function>& functions) {
  require<ValueError>(functions.size() == optimizer.param_groups().size(),
                      "LambdaLR: there must be a function for each of {} groups, got {}",
                      optimizer.param_groups().size(), functions.size());
  for (const auto& function : functions) {
    require<ValueError>(function != nullptr, "LambdaLR: a function must not be empty");
  }
  // Shared, so that a function with state of its own is never copied again.
  const auto shared = std::make_shared<std::vector<LambdaLR::Function>>(functions);
  return {.of_initial = [shared](int64_t epoch, size_t group) {
    const double factor = (*shared)[group](epoch);
    require_factor("LambdaLR", "the function's result", factor);
    return factor;
  }};
}

}  // namespace

LRScheduler::LRScheduler(const Optimizer& optimizer, Schedule schedule)
    : state_(new State{optimizer, std::move(schedule), optimizer.param_groups().size()}) {
  state_->set_rates(state_->epoch);
}

LRScheduler& LRScheduler::operator=(const LRScheduler& other) {
  if (state_ != other.state_) state_->revision.advance();
  state_ = other.state_;
  return *this;
}

void LRScheduler::step() const {
  state_->revision.guard();
  const Tensor next = state_->epoch + 1;
  state_->set_rates(next);
  state_->epoch.copy_(next);
}

std::vector<double> LRScheduler::get_last_lr() const {
  std::vector<double> rates;
  for (const ParamGroup& group : state_->optimizer.param_groups()) rates.push_back(group.lr());
  return rates;
}

int64_t LRScheduler::last_epoch() const { return state_->epoch.item<int64_t>(); }

StateDict LRScheduler::state_dict() const {
  StateDict state{{"last_epoch", state_->epoch}};
  for (size_t g = 0; g < state_->groups; ++g) {
    state.insert(fmt::format("base_lrs.{}", g),
                 state_->optimizer.param_groups()[g].initial_lr_tensor());
  }
  return state;
}

std::function<void()> LRScheduler::prepare_load(const StateDict& state) const {
  auto copy = Stateful::prepare_load(state);
  const auto epoch = state.at("last_epoch").item<double>();
  require<ValueError>(epoch >= 0 && epoch < 0x1p53,
                      "lr_scheduler: last_epoch must be a count, got {}", epoch);
  return copy;
}

StepLR::StepLR(const Optimizer& optimizer, int64_t step_size, double gamma)
    : LRScheduler(optimizer, steps("StepLR", step_size, gamma)) {}

MultiStepLR::MultiStepLR(const Optimizer& optimizer, const std::vector<int64_t>& milestones,
                         double gamma)
    : LRScheduler(optimizer, multi_step(milestones, gamma)) {}

ExponentialLR::ExponentialLR(const Optimizer& optimizer, double gamma)
    : LRScheduler(optimizer, steps("ExponentialLR", 1, gamma)) {}

CosineAnnealingLR::CosineAnnealingLR(const Optimizer& optimizer, int64_t t_max, double eta_min)
    : LRScheduler(optimizer, cosine(t_max, eta_min)) {}

LinearLR::LinearLR(const Optimizer& optimizer, const LinearLROptions& options)
    : LRScheduler(optimizer, linear(options)) {}

ConstantLR::ConstantLR(const Optimizer& optimizer, double factor, int64_t total_iters)
    : LRScheduler(optimizer, constant(factor, total_iters)) {}

LambdaLR::LambdaLR(const Optimizer& optimizer, const Function& lr_lambda)
    : LambdaLR(optimizer, std::vector<Function>(optimizer.param_groups().size(), lr_lambda)) {}

LambdaLR::LambdaLR(const Optimizer& optimizer, const std::vector<Function>& lr_lambdas)
    : LRScheduler(optimizer, lambdas(optimizer, lr_lambdas)) {}

SequentialLR::SequentialLR(const Optimizer& optimizer, const std::vector<LRScheduler>& schedulers,
                           const std::vector<int64_t>& milestones)
    : LRScheduler(optimizer, join(optimizer, schedulers, milestones)) {}

Schedule SequentialLR::join(const Optimizer& optimizer, const std::vector<LRScheduler>& schedulers,
                            const std::vector<int64_t>& milestones) {
  require<ValueError>(
      schedulers.size() == milestones.size() + 1,
      "SequentialLR: there must be one more schedule than milestones, got {} and {}",
      schedulers.size(), milestones.size());
  std::vector<int64_t> starts{0};
  for (const int64_t milestone : milestones) {
    require<ValueError>(milestone >= starts.back(),
                        "SequentialLR: milestones must rise from 0, got {} after {}", milestone,
                        starts.back());
    starts.push_back(milestone);
  }
  std::vector<Schedule> parts;
  for (const LRScheduler& scheduler : schedulers) {
    const State& part = *scheduler.state_;
    require<ValueError>(&part.optimizer.param_groups() == &optimizer.param_groups() &&
                            part.groups == optimizer.param_groups().size(),
                        "SequentialLR: each schedule must be for the same optimiser and groups");
    parts.push_back(part.schedule);
  }
  // Gives `term` the schedule in force, and the epoch as that schedule counts it.
  const auto in_turn = [&](double (*term)(const Schedule&, int64_t, size_t)) {
    return [=](int64_t epoch, size_t group) {
      const auto turn =
          static_cast<size_t>(std::ranges::upper_bound(starts, epoch) - starts.begin() - 1);
      return term(parts[turn], epoch - starts[turn], group);
    };
  };
  // On its first epoch a schedule takes the initial rate for the current one.
  return {in_turn([](const Schedule& part, int64_t epoch, size_t group) {
            return epoch == 0 ? 0 : part.of_rate(epoch, group);
          }),
          in_turn([](const Schedule& part, int64_t epoch, size_t group) {
            return part.of_initial(epoch, group) + (epoch == 0 ? part.of_rate(0, group) : 0);
          }),
          in_turn([](const Schedule& part, int64_t epoch, size_t group) {
            return part.offset(epoch, group);
          })};
}

}  // namespace tensel::optim::lr_scheduler
