#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tensel/state_dict.h"
#include "tensel/tensor.h"

namespace tensel::optim {

/// A handle to some of an optimiser's parameters and the options that they share.
class TENSEL_API ParamGroup {
 public:
  struct State;
  explicit ParamGroup(std::shared_ptr<State> state) : state_(std::move(state)) {}

  const std::vector<Tensor>& params() const;

  /// Reads the rate on the host, so inside a compiled function it is a TraceError.
  double lr() const;
  /// A compiled step sees the new rate with no new trace.
  void set_lr(double lr) const;
  /// The live rate as a float64 tensor of rank 0. Writing to it changes the rate.
  Tensor lr_tensor() const;
  /// Likewise, the rate that the group had when this was first called. Schedules start from it.
  Tensor initial_lr_tensor() const;

  /// "lr", then the other fields of the optimiser's options; `betas` is "beta1" and "beta2".
  std::vector<std::string> option_names() const;
  /// A flag is 0 or 1.
  double option(std::string_view name) const;
  /// Each new value of an option other than "lr" costs a compiled step a new trace.
  void set_option(std::string_view name, double value) const;

  /// For Tensel's own use.
  State& state() const { return *state_; }

 private:
  std::shared_ptr<State> state_;
};

/// A handle to an update rule, its parameters and its state. Copies are the same optimiser.
class TENSEL_API Optimizer : public Stateful {
 public:
  /// Moving copies, so that no handle is ever empty.
  Optimizer(const Optimizer&) = default;
  /// A compiled function that used the earlier optimiser is traced again.
  Optimizer& operator=(const Optimizer& other);

  /// Updates each parameter that has a gradient.
  void step() const;
  /// Makes the gradients undefined.
  void zero_grad() const;
  const std::vector<ParamGroup>& param_groups() const;

  /// "param_groups.G.OPTION", and "state.P.NAME" for each parameter that has state, under PyTorch's
  /// names such as "step" and "exp_avg". P counts parameters through all groups.
  StateDict state_dict() const override;
  std::function<void()> prepare_load(const StateDict& state) const override;

  struct Rule;

 protected:
  explicit Optimizer(const Rule& rule);
  /// `values` holds the rate, then the rule's options in order.
  void add_group(const std::vector<Tensor>& params, const std::vector<double>& values) const;
  void require_parameters() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// Parameters with options of their own.
template <class Options>
struct Group {
  std::vector<Tensor> params = {};
  Options options = {};
};

}  // namespace tensel::optim
