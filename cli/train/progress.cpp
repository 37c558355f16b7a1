#include "cli/train/progress.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "cli/common/text.h"

namespace tensel::cli {

void Progress::after_step(const History& history) {
  // The first step compiles, so it says little about the others.
  if (++steps_taken_ == 1) first_step_seconds_ = std::exchange(since_start_, {}).seconds();
  if (since_shown_.seconds() >= (is_terminal_ ? 0.1 : 5)) show(history, !is_terminal_);
}

void Progress::after_epoch(const History& history, bool is_last) {
  const bool is_due = steps_taken_ <= steps_per_epoch_ || since_shown_.seconds() >= 1;
  if (is_last || (is_due && !is_terminal_)) show(history, true);
}

void Progress::show(const History& history, bool stays) {
  since_shown_ = {};
  const bool is_under_way = history.steps > 0;
  std::string line =
      fmt::format("epoch {}  loss {:.4f}", history.epochs_done() + (is_under_way ? 1 : 0),
                  is_under_way ? history.loss_sum / static_cast<double>(history.steps)
                               : history.epochs.back().training_loss);
  if (!history.epochs.empty())
    line += fmt::format("  validation {:.4f}", history.epochs.back().validation.loss);

  const double step_seconds = steps_taken_ > 1
                                  ? since_start_.seconds() / static_cast<double>(steps_taken_ - 1)
                                  : first_step_seconds_;
  line +=
      fmt::format("  {} rows/s",
                  grouped(std::llround(static_cast<double>(settings_.batch_size) / step_seconds)));
  // It ends between the epoch at which patience runs out and the last one.
  const auto time_for = [&](int64_t epochs) {
    const double steps = static_cast<double>(epochs) * static_cast<double>(steps_per_epoch_) -
                         static_cast<double>(history.steps);
    return duration_text(std::ceil(steps * step_seconds));
  };
  const int64_t most = settings_.epochs - history.epochs_done();
  const int64_t least = std::min(most, settings_.patience - history.epochs_stalled());
  if (least > 0) {
    line += time_for(least) == time_for(most)
                ? fmt::format("  {} left", time_for(most))
                : fmt::format("  {} to {} left", time_for(least), time_for(most));
  }
  stays ? print_note(line) : print_status(line);
}

}  // namespace tensel::cli
