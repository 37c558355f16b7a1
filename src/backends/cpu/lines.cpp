#include "backends/cpu/lines.h"

#include <cstdlib>
#include <utility>

namespace tensel::cpu {

Lines::Lines(std::vector<Layout> layouts, int64_t axis, double nanoseconds_per_line,
             int64_t widest_bundle, bool always)
    : layouts_(std::move(layouts)) {
  const bool has_one_element = layouts_[0].shape[axis] == 1;
  for (size_t i = 0; i < layouts_.size(); ++i) {
    along_[i] = layouts_[i].strides[axis];
    layouts_[i].shape[axis] = 1;
  }
  const Dims order = memory_order(layouts_);
  for (Layout& layout : layouts_) layout = permuted(layout, order);
  if (collapse(layouts_, 0, order.size()) == 0) {
    for (Layout& layout : layouts_) layout = {layout.dtype, {1}, {0}};
  }
  for (size_t i = 0; i < layouts_.size(); ++i) across_[i] = layouts_[i].strides.back();

  inner_lines_ = std::max<int64_t>(layouts_[0].shape.back(), 1);
  const int64_t outer = layouts_[0].numel() / inner_lines_;
  if (always || has_one_element || std::abs(across_[0]) < std::abs(along_[0])) {
    // Narrower, down to a cache line, where that gives every thread a bundle.
    const int64_t parts = ceil_div<int64_t>(
        threads_for(nanoseconds_per_line * static_cast<double>(layouts_[0].numel())),
        std::max<int64_t>(outer, 1));
    bundle_width_ = std::min(
        {widest_bundle, inner_lines_, round_up<int64_t>(ceil_div(inner_lines_, parts), 16)});
  }
  partition_ = Partition(outer * ceil_div(inner_lines_, bundle_width_),
                         nanoseconds_per_line * static_cast<double>(bundle_width_));
}

int64_t Lines::locate(int64_t item, Bundle& bundle) const {
  const int64_t bundles = ceil_div(inner_lines_, bundle_width_);
  const int64_t line = item % bundles * bundle_width_;
  for (size_t i = 0; i < layouts_.size(); ++i) {
    bundle.offsets[i] =
        offset_of(layouts_[i], layouts_[i].rank() - 1, item / bundles) + line * across_[i];
  }
  return line;
}

}  // namespace tensel::cpu
