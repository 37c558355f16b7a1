#pragma once

#include "backends/cpu/correlation.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/padded_image.h"
#include "backends/cpu/simd/winograd_transforms.h"

// Float32 3 x 3 convolutions of stride 1 with up to four times fewer multiplications. The result is
// cut into tiles of m x m; for each of the (m + 2)^2 points of a transformed tile there is one
// product over the channels.

namespace tensel::cpu {

/// Each returns null if the convolution is of another kind, or would be faster done directly.
KernelPointer prepare_winograd(const KernelRequest& request, const Correlation& correlation,
                               const WeightMatrices& weight);
KernelPointer prepare_winograd_weight_grad(const prim::ConvWeightGrad& primitive,
                                           const KernelRequest& request);

/// The tiles of all images of a batch, in row-major order.
struct WinogradTiling {
  /// The side m that is fastest, or 0 if the direct way is. `fixed_cycles` is what each pair of
  /// channels costs for each transformed point, however many tiles there are.
  static int64_t choose_side(const Correlation& correlation, const WeightMatrices& weight,
                             const Layout& image, double fixed_cycles);

  WinogradTiling(int64_t m, const Correlation& correlation, int64_t batch);

  struct Corner {
    int64_t image;
    int64_t row;
    int64_t column;
  };
  /// In the result.
  Corner corner(int64_t tile) const {
    return {tile / (down * across), tile / across % down * side, tile % across * side};
  }

  int64_t span() const { return side + 2; }
  int64_t points() const { return span() * span(); }

  /// A transformed tile within planes [point][tile][channel].
  Grid in_planes(float* first, int64_t plane_step) const {
    return {first, span() * plane_step, plane_step};
  }
  /// A spare line keeps the planes out of each other's cache sets.
  static int64_t plane_step(int64_t tiles, int64_t channels) {
    return round_up<int64_t>(tiles * channels, 32) + 16;
  }

  int64_t side;
  int64_t height;
  int64_t width;
  int64_t down;
  int64_t across;
  int64_t count;
  /// Of the first tap from a result's position.
  int64_t row_shift;
  int64_t column_shift;
  WinogradTransforms transforms;
};

/// Reads squares of a channels-last image, with zeros outside it.
class SquareReader {
 public:
  SquareReader(const Layout& image, ScratchPlan& scratch);

  const float* prepare(const std::byte* image, std::byte* scratch) const {
    return reinterpret_cast<const float*>(image_.prepare(image, scratch));
  }

  /// Applies `transform` to the square of `size` whose corner is given, for `channels` from `image`
  /// on.
  void transform(WinogradTransforms::Transform transform, const float* image, int64_t channels,
                 WinogradTiling::Corner corner, int64_t size, Grid to) const;

 private:
  Shape shape_;
  PaddedImage image_;
};

}  // namespace tensel::cpu
