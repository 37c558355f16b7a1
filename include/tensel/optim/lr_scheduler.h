#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "tensel/optim/optimizer.h"

namespace tensel::optim::lr_scheduler {

/// A handle to a schedule for the rates of an optimiser's groups. Making one sets the first rates.
/// As in PyTorch, most schedules scale the current rate, so several can drive one optimiser.
class TENSEL_API LRScheduler : public Stateful {
 public:
  /// Moving copies, so that no handle is ever empty.
  LRScheduler(const LRScheduler&) = default;
  /// A compiled function that stepped the earlier schedule is traced again.
  LRScheduler& operator=(const LRScheduler& other);

  /// Moves on by one epoch, in whatever unit the caller likes. It works inside a compiled function.
  void step() const;

  // These read on the host.

  /// The current rate of each group.
  std::vector<double> get_last_lr() const;
  /// How many steps have been taken.
  int64_t last_epoch() const;

  /// "last_epoch" and "base_lrs.G". The current rates are in the optimiser's state.
  StateDict state_dict() const override;
  std::function<void()> prepare_load(const StateDict& state) const override;

  struct Schedule;

 protected:
  LRScheduler(const Optimizer& optimizer, Schedule schedule);

 private:
  friend struct SequentialLR;
  struct State;
  std::shared_ptr<const State> state_;
};

/// Multiplies the rate by `gamma` every `step_size` epochs.
struct TENSEL_API StepLR : LRScheduler {
  StepLR(const Optimizer& optimizer, int64_t step_size, double gamma = 0.1);
};

/// Multiplies the rate by `gamma` at each milestone.
struct TENSEL_API MultiStepLR : LRScheduler {
  MultiStepLR(const Optimizer& optimizer, const std::vector<int64_t>& milestones,
              double gamma = 0.1);
};

/// Multiplies the rate by `gamma` every epoch.
struct TENSEL_API ExponentialLR : LRScheduler {
  ExponentialLR(const Optimizer& optimizer, double gamma);
};

/// Follows half a cosine wave down to `eta_min` at epoch `t_max`.
struct TENSEL_API CosineAnnealingLR : LRScheduler {
  CosineAnnealingLR(const Optimizer& optimizer, int64_t t_max, double eta_min = 0);
};

struct LinearLROptions {
  double start_factor = 1.0 / 3;
  double end_factor = 1;
  int64_t total_iters = 5;
};

/// Scales the rate by a factor that moves in a straight line and then stays: a warm-up.
struct TENSEL_API LinearLR : LRScheduler {
  explicit LinearLR(const Optimizer& optimizer, const LinearLROptions& options = {});
};

/// Scales the rate by `factor` for the first `total_iters` epochs.
struct TENSEL_API ConstantLR : LRScheduler {
  explicit ConstantLR(const Optimizer& optimizer, double factor = 1.0 / 3, int64_t total_iters = 5);
};

/// Sets the rate to the initial one times `lr_lambda(epoch)`.
struct TENSEL_API LambdaLR : LRScheduler {
  using Function = std::function<double(int64_t epoch)>;
  LambdaLR(const Optimizer& optimizer, const Function& lr_lambda);
  /// One function for each group.
  LambdaLR(const Optimizer& optimizer, const std::vector<Function>& lr_lambdas);
};

/// Follows each schedule in turn; the next starts from the initial rate at each milestone.
struct TENSEL_API SequentialLR : LRScheduler {
  SequentialLR(const Optimizer& optimizer, const std::vector<LRScheduler>& schedulers,
               const std::vector<int64_t>& milestones);

 private:
  static Schedule join(const Optimizer& optimizer, const std::vector<LRScheduler>& schedulers,
                       const std::vector<int64_t>& milestones);
};

}  // namespace tensel::optim::lr_scheduler
