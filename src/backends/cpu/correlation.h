#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "primitives/primitive.h"

namespace tensel::cpu {

inline constexpr int64_t kWidestNarrowGroup = 4;

/// The weight as a matrix [source channel, result channel] for each group and tap.
struct WeightMatrices {
  int64_t groups;
  int64_t rows;
  int64_t columns;
  int64_t group_step;
  int64_t row_step;
  int64_t column_step;
  /// The taps of a kernel if the weight is contiguous, and else 0.
  int64_t dense_area;

  WeightMatrices(const Layout& weight, int64_t group_count, bool is_transposed)
      : groups(group_count),
        rows(weight.shape[1]),
        columns(weight.shape[0] / groups),
        group_step(columns * weight.strides[0]),
        row_step(weight.strides[1]),
        column_step(weight.strides[0]),
        dense_area(is_contiguous(weight) ? weight.shape.slice(2, weight.rank()).product() : 0) {
    if (!is_transposed) return;
    std::swap(rows, columns);
    std::swap(row_step, column_step);
  }

  bool is_depthwise() const { return rows == 1 && columns == 1 && groups > 1; }
  /// True for groups so narrow that vectors had better run across them.
  bool is_channelwise() const {
    return is_depthwise() || (std::max(rows, columns) <= kWidestNarrowGroup && groups * rows >= 8);
  }
};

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
