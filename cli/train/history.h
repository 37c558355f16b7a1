#pragma once

#include <cstdint>
#include <vector>

namespace tensel::cli {

/// How a model does on some rows.
struct Score {
  /// Cross-entropy, or the squared error over the variance of the target.
  double loss = 0;
  /// The accuracy, or the root of the mean squared error.
  double metric = 0;
};

struct Epoch {
  double training_loss = 0;
  Score validation;
  double lr = 0;
};

/// How far a run has come. With the weights and the optimiser, it is all that a run needs to go on.
struct History {
  std::vector<Epoch> epochs;
  /// Counted from 1; 0 stands for the weights before training.
  int64_t best_epoch = 0;
  Score best;
  /// The last epoch that gained enough to count, and its loss.
  int64_t gain_epoch = 0;
  double gain_loss = 0;
  /// Of the epoch under way.
  int64_t steps = 0;
  double loss_sum = 0;

  int64_t epochs_done() const { return static_cast<int64_t>(epochs.size()); }
  int64_t epochs_stalled() const { return epochs_done() - gain_epoch; }
};

}  // namespace tensel::cli
