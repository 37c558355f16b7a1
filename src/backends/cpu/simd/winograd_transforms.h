#pragma once

#include <cstdint>

namespace tensel::cpu {

/// A square of cells, each a run of adjacent channels. Steps are in elements.
struct Grid {
  float* data;
  int64_t row_step;
  int64_t column_step;
};

/// The transforms of F(m x m, 3 x 3) (Lavin and Gray, "Fast algorithms for convolutional neural
/// networks"). Each maps one grid to another, channel by channel; m + 2 is called n.
struct WinogradTransforms {
  using Transform = void (*)(Grid from, Grid to, int64_t channels);

  /// n x n of the image, 3 x 3 of a weight and m x m of a result's gradient, each to n x n.
  Transform image;
  Transform weight;
  Transform result_grad;
  /// From n x n products to m x m of the result, and to 3 x 3 of a weight's gradient.
  Transform result;
  Transform weight_grad;
};

/// `m` is 2 or 4.
WinogradTransforms winograd_transforms(int64_t m);

}  // namespace tensel::cpu
