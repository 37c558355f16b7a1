#pragma once

#include <array>
#include <vector>

#include "backends/cpu/partition.h"
#include "core/layout.h"

namespace tensel::cpu {

/// Operands that differ in shape along one axis at most, seen as the lines along that axis. Lines
/// that lie side by side in memory come in bundles, so that a kernel can step along all at once.
class Lines {
 public:
  static constexpr size_t kMaxOperands = 5;
  static constexpr int64_t kMaxBundle = 256;

  struct Bundle {
    /// Of the first element in each operand, in elements.
    std::array<int64_t, kMaxOperands> offsets;
    int64_t width;
  };

  /// The first layout decides the order. A bundle has at most `widest_bundle` lines; with `always`,
  /// it has
  /// several even if they do not lie side by side.
  Lines(std::vector<Layout> layouts, int64_t axis, double nanoseconds_per_line,
        int64_t widest_bundle = 1, bool always = false);

  /// In elements: from one element of a line to the next, and from one line of a bundle to the
  /// next.
  int64_t along(size_t operand) const { return along_[operand]; }
  int64_t across(size_t operand) const { return across_[operand]; }
  int threads() const { return partition_.threads(); }

  /// Calls `body(bundle, thread)` for each bundle, on several threads.
  template <class Body>
  void for_each(const Body& body) const {
    partition_.run([&](int64_t begin, int64_t end, int thread) {
      Bundle bundle{};
      int64_t line = inner_lines_;
      for (int64_t item = begin; item < end; ++item) {
        if (line >= inner_lines_) line = locate(item, bundle);
        bundle.width = std::min(bundle_width_, inner_lines_ - line);
        body(bundle, thread);
        line += bundle_width_;
        for (size_t i = 0; i < kMaxOperands; ++i) bundle.offsets[i] += bundle_width_ * across_[i];
      }
    });
  }

 private:
  /// Sets the offsets of bundle `item`, and returns its first line within the innermost dimension.
  int64_t locate(int64_t item, Bundle& bundle) const;

  /// Without the axis, and with at least one dimension.
  std::vector<Layout> layouts_;
  std::array<int64_t, kMaxOperands> along_{};
  std::array<int64_t, kMaxOperands> across_{};
  int64_t inner_lines_ = 1;
  int64_t bundle_width_ = 1;
  Partition partition_;
};

}  // namespace tensel::cpu
