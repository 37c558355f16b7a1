#include "backends/cpu/window_walk.h"

#include <algorithm>

namespace tensel::cpu {

WindowWalk::WindowWalk(Correlation correlation, const Shape& image, int64_t longest_run)
    : correlation_(std::move(correlation)),
      sizes_(image.slice(2, image.size())),
      channels_(image[1]),
      longest_run_(longest_run),
      lines_(image[0]) {
  for (const Sweep& sweep : correlation_) {
    tap_count_ *= std::ssize(sweep.taps);
    if (&sweep != &correlation_.back()) lines_ *= sweep.count;
  }
}

WindowTap* WindowWalk::collect_taps(const Dims& index, size_t axis, int64_t position,
                                    int64_t ordinal, WindowTap* next) const {
  const Sweep& sweep = correlation_[axis];
  ordinal *= std::ssize(sweep.taps);
  for (const Sweep::Tap& tap : sweep.taps) {
    const int64_t at = index[axis] * sweep.step + tap.shift;
    if (at >= 0 && at < sizes_[axis]) {
      if (axis + 1 == sizes_.size()) {
        *next++ = {0, position * sizes_[axis] + at, ordinal};
      } else {
        next = collect_taps(index, axis + 1, position * sizes_[axis] + at, ordinal, next);
      }
    }
    ++ordinal;
  }
  return next;
}

void WindowWalk::walk(int64_t line, std::byte* scratch, FunctionRef<void(const Run&)> visit) const {
  auto* taps = reinterpret_cast<WindowTap*>(scratch);
  const Sweep& sweep = correlation_.back();
  Dims index = sizes_;
  int64_t image = line;
  for (size_t axis = sizes_.size() - 1; axis-- > 0;) {
    index[axis] = image % correlation_[axis].count;
    image /= correlation_[axis].count;
  }
  const int64_t origin = image * sizes_.product();
  const int64_t first_shift = sweep.taps.empty() ? 0 : sweep.taps.front().shift;
  const int64_t last_shift = sweep.taps.empty() ? 0 : sweep.taps.back().shift;

  for (int64_t first = 0, count = 1; first < sweep.count; first += count) {
    const int64_t room = sizes_.back() - 1 - (first * sweep.step + last_shift);
    const bool is_inside = first * sweep.step + first_shift >= 0 && room >= 0;
    count = is_inside ? std::min({room / sweep.step + 1, sweep.count - first, longest_run_}) : 1;
    index.back() = first;
    const std::span<WindowTap> inside(taps, collect_taps(index, 0, 0, 0, taps));
    for (WindowTap& tap : inside) tap.offset = (origin + tap.position) * channels_;
    visit({line * sweep.count + first, count, inside});
  }
}

}  // namespace tensel::cpu
