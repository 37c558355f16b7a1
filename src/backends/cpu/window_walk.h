#pragma once

#include "backends/cpu/correlation.h"
#include "backends/cpu/simd/windows.h"
#include "tensel/function_ref.h"

namespace tensel::cpu {

/// Walks windows over a channels-last image that has no padding, one line of results at a time.
/// Along a line, the windows that lie wholly inside share their list of taps; each of the others
/// has its own, without the taps that fall outside.
class WindowWalk {
 public:
  struct Run {
    /// Among all windows of the batch, in row-major order.
    int64_t first;
    int64_t count;
    /// Their offsets are from the start of the batch.
    std::span<const WindowTap> taps;
  };

  /// `image` is [N, C, spatial...]. Runs have at most `longest_run` windows.
  WindowWalk(Correlation correlation, const Shape& image, int64_t longest_run = INT64_MAX);

  int64_t lines() const { return lines_; }
  int64_t line_length() const { return correlation_.back().count; }
  int64_t tap_count() const { return tap_count_; }
  size_t scratch_bytes() const { return round_up<size_t>(tap_count_ * sizeof(WindowTap), 128); }

  void walk(int64_t line, std::byte* scratch, FunctionRef<void(const Run&)> visit) const;

  template <class T>
  WindowLine<T> windows(const T* batch, const Run& run) const {
    return {batch, correlation_.back().step * channels_, run.count, run.taps, channels_};
  }

 private:
  WindowTap* collect_taps(const Dims& index, size_t axis, int64_t position, int64_t ordinal,
                          WindowTap* next) const;

  Correlation correlation_;
  Shape sizes_;
  int64_t channels_;
  int64_t longest_run_;
  int64_t lines_;
  int64_t tap_count_ = 1;
};

}  // namespace tensel::cpu
