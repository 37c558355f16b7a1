#pragma once

#include "cli/common/console.h"
#include "cli/common/stopwatch.h"
#include "cli/train/history.h"
#include "cli/train/settings.h"

namespace tensel::cli {

/// Shows how training goes: one line that changes on a terminal, and elsewhere a line now and then.
class Progress {
 public:
  Progress(const Settings& settings, int64_t steps_per_epoch)
      : settings_(settings), steps_per_epoch_(steps_per_epoch) {}

  void after_step(const History& history);
  void after_epoch(const History& history, bool is_last);

 private:
  void show(const History& history, bool stays);

  const Settings& settings_;
  int64_t steps_per_epoch_;
  bool is_terminal_ = shows_status();
  int64_t steps_taken_ = 0;
  double first_step_seconds_ = 1;
  Stopwatch since_start_;
  Stopwatch since_shown_;
};

}  // namespace tensel::cli
