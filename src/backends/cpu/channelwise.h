#pragma once

#include <optional>
#include <vector>

#include "backends/cpu/partition.h"
#include "backends/cpu/program_loop.h"
#include "backends/cpu/tail_pattern.h"
#include "backends/cpu/window_walk.h"

namespace tensel::cpu {

/// A correlation whose vectors run across the groups, over an image with no padding.
///
/// Each column of the groups' matrices is a depthwise convolution of all source channels. A result
/// is then the sum of those over the rows of its group, which is taken once, after all the taps.
template <class T>
class Channelwise {
 public:
  /// `layouts` are the epilogue's other operands, as [N, spatial..., channel].
  Channelwise(const Correlation& correlation, const Shape& image, const WeightMatrices& weight,
              const Program& epilogue, std::vector<Layout> layouts);

  size_t scratch_bytes() const { return thread_step_ * lines_.threads(); }
  /// As [column][tap][source channel]. `taps` are offsets into the weight.
  void pack(const T* weight, std::span<const int64_t> taps, T* packed) const;
  void run(const T* source, const T* packed, const Operands& operands, std::byte* scratch) const;

 private:
  /// Leaves the results at the start of `tiles`, of which there are three.
  void sum_groups(const WindowLine<T>& line, const T* packed, T* tiles) const;

  WeightMatrices weight_;
  WindowLoops<T> loops_;
  ProgramLoop epilogue_;
  std::optional<TailPattern> tail_;
  int64_t longest_run_;
  int64_t tile_elements_;
  WindowWalk walk_;
  Partition lines_;
  size_t thread_step_;
};

extern template class Channelwise<float>;
extern template class Channelwise<double>;

}  // namespace tensel::cpu
