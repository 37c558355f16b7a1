#pragma once

#include <vector>

#include "primitives/primitive.h"

namespace tensel::cpu {

/// How the windows of a convolution move along one spatial axis. Window i reads the source at
/// `i * step + shift` for each tap, and writes the result at `first_result + i * result_step`.
struct Sweep {
  struct Tap {
    int64_t shift;
    /// In the weight's kernel.
    int64_t index;
  };

  int64_t count;
  int64_t step;
  int64_t first_result;
  int64_t result_step;
  /// By increasing shift.
  std::vector<Tap> taps;
};

/// A sweep for each spatial axis.
using Correlation = std::vector<Sweep>;

Correlation forward_correlation(const prim::Window& window);

/// The input gradient, as one correlation over the output gradient for each remainder of the input
/// position by the stride. No zeros are inserted, and none are multiplied.
std::vector<Correlation> transposed_correlations(const prim::Window& window);

/// The source positions that the correlations read, from `first` up to `end`.
struct Footprint {
  Dims first;
  Dims end;
};
Footprint footprint_of(const std::vector<Correlation>& correlations);

/// For each tap in row-major order, its offset by `field` in an array [_, _, spatial...].
std::vector<int64_t> tap_offsets(const Correlation& correlation, int64_t Sweep::Tap::* field,
                                 const Dims& strides);

/// Where each window starts in a source with these strides, as [batch, spatial...].
Layout window_starts(const Correlation& correlation, DType dtype, int64_t batch,
                     const Dims& strides);

}  // namespace tensel::cpu
