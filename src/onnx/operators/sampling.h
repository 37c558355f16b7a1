#pragma once

#include <optional>
#include <vector>

#include "tensel/tensor.h"

// Reading an image between its pixels.

namespace tensel::onnx {

/// One of the pixels along an axis that a sample is made from. `place` holds whole floating-point
/// numbers. An undefined `weight` is 1.
struct Tap {
  Tensor place;
  Tensor weight = {};
};
using Taps = std::vector<Tap>;

/// The weights of the linear filter, or of Keys' cubic one with the coefficient `cubic`, at those
/// distances.
Tensor filter_weights(const Tensor& distances, std::optional<double> cubic);

Taps linear_taps(const Tensor& places);
Taps cubic_taps(const Tensor& places, double coefficient);

/// `places` as int64 in [low, high]. NaN gives `low`.
Tensor clamped_indices(const Tensor& places, int64_t low, int64_t high);

/// Images [N, C, spatial...], arranged so that the channels of a pixel are one look-up.
class Pixels {
 public:
  /// What lies beyond the edges.
  enum class Outside : uint8_t { Zero, Edge };
  /// What joins the weighted pixels of a sample.
  enum class Join : uint8_t { Sum, Max };

  Pixels(const Tensor& images, Outside outside);

  /// Samples with the taps of each spatial axis. `image` holds indices into N, and broadcasts with
  /// the taps to the shape of the result, which has C appended.
  Tensor sample(const Tensor& image, const std::vector<Taps>& axes, Join join = Join::Sum) const;

 private:
  /// The weighted sum of the rows that are the corners' places.
  Tensor blended(const Taps& corners) const;

  /// [pixels, C], with `margin_` zeros around each image.
  Tensor rows_;
  Shape sizes_;
  int64_t margin_;
};

}  // namespace tensel::onnx
