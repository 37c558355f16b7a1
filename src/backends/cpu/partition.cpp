#include "backends/cpu/partition.h"

#include "core/runtime.h"
#include "tensel/runtime.h"

namespace tensel::cpu {
namespace {

int available_threads() { return SingleThreaded::is_active() ? 1 : get_num_threads(); }

}  // namespace

int threads_for(double nanoseconds) {
  // Handing over costs little; it is the operands' move between caches that a share must repay.
  constexpr double kShortestShare = 4000;
  return static_cast<int>(std::clamp<double>(nanoseconds / kShortestShare, 1, available_threads()));
}

int threads_for(double nanoseconds, double moved_bytes) {
  constexpr double kHandOver = 1500;
  constexpr double kNanosecondsPerByte = 0.05;
  const double shares = nanoseconds / (kHandOver + moved_bytes * kNanosecondsPerByte);
  return std::max(threads_for(nanoseconds),
                  static_cast<int>(std::min<double>(shares, available_threads())));
}

Partition::Partition(int64_t items, double nanoseconds_per_item, int64_t grain) : items_(items) {
  // Several runs for each thread let the others make up for one that is delayed.
  constexpr double kLongestRun = 50'000;
  constexpr double kMostRuns = 16;
  const double total = static_cast<double>(items) * nanoseconds_per_item;
  const int64_t grains = std::max<int64_t>(ceil_div(items, grain), 1);
  threads_ = static_cast<int>(std::min<int64_t>(threads_for(total), grains));
  const auto runs =
      static_cast<int64_t>(std::clamp(total / threads_ / kLongestRun, 1.0, kMostRuns));
  run_length_ = ceil_div(grains, threads_ * runs) * grain;
}

}  // namespace tensel::cpu
