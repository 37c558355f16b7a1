#pragma once

#include <functional>

#include "cli/ranks/ranks.h"
#include "cli/train/checkpoints.h"
#include "cli/train/network.h"
#include "cli/train/split.h"
#include "tensel/optim.h"

namespace tensel::cli {

/// Trains a network until its validation loss stalls. The arguments must outlive it.
class Trainer {
 public:
  /// Moves the network to `device`.
  Trainer(const Network& network, const Dataset& dataset, const Split& split,
          const Settings& settings, const Ranks& ranks, Device device);

  /// Leaves the best weights in the network. A loss that is not finite is a Failure, and so is
  /// SIGINT or SIGTERM, after a checkpoint.
  History run(const Checkpoints& checkpoints, bool resumes, double checkpoint_seconds);

  /// The rows that decide when to stop: those held out, or else all.
  const Tensor& judged_rows() const;
  /// What the network gives for these rows of the dataset, on the CPU.
  Tensor predict(const Tensor& rows) const;

 private:
  /// Tensors that a checkpoint restores in place.
  struct Snapshot : Stateful {
    explicit Snapshot(const nn::Module& module);
    StateDict tensors;
    StateDict state_dict() const override { return tensors; }
  };

  Tensor loss_of(const Tensor& outputs, const Tensor& targets) const;
  Score evaluate() const;
  int64_t steps_per_epoch() const;
  double take_step(const std::vector<int64_t>& order) const;
  void update_average() const;
  void end_epoch();
  bool is_done() const;
  void require_finite(double loss) const;
  void save(const Checkpoints& checkpoints) const;
  checkpoint::Parts parts() const;

  const Network& network_;
  const Dataset& dataset_;
  const Split& split_;
  const Settings& settings_;
  const Ranks& ranks_;
  Device device_;
  /// Brings a regression's errors near 1.
  double error_scale_ = 1;
  optim::AdamW optimizer_;
  std::function<Tensor(const Tensor&, const Tensor&)> step_;
  std::function<Tensor(const Tensor&)> infer_;
  /// Of the weights after recent epochs. It is what is judged and kept: with short epochs and few
  /// rows to judge on, the best single epoch is mostly the luckiest.
  Snapshot average_;
  Snapshot best_;
  History history_;
};

}  // namespace tensel::cli
