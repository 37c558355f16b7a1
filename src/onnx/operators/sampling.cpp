#include "onnx/operators/sampling.h"

#include "composed/common.h"
#include "onnx/operators/steps.h"
#include "ops/movement.h"
#include "ops/window.h"
#include "tensel/cancel.h"

namespace tensel::onnx {

Tensor filter_weights(const Tensor& distances, std::optional<double> cubic) {
  const Tensor d = abs(distances);
  if (!cubic) return relu(1 - d);
  const double a = *cubic;
  const Tensor near = ((a + 2) * d - (a + 3)) * d * d + 1;
  const Tensor far = (((d - 5) * d + 8) * d - 4) * a;
  return where(d >= 2, 0, where(d <= 1, near, far));
}

Taps linear_taps(const Tensor& places) {
  const Tensor below = floor(places.detach());
  const Tensor fraction = places - below;
  return {{below, 1 - fraction}, {below + 1, fraction}};
}

Taps cubic_taps(const Tensor& places, double coefficient) {
  const Tensor below = floor(places.detach());
  Taps taps;
  for (int offset = -1; offset <= 2; ++offset) {
    const Tensor place = below + offset;
    taps.push_back({place, filter_weights(places - place, coefficient)});
  }
  return taps;
}

Tensor clamped_indices(const Tensor& places, int64_t low, int64_t high) {
  return minimum(where(places > low, minimum(places, high), low).to(int64), high);
}

Pixels::Pixels(const Tensor& images, Outside outside)
    : sizes_(spatial_shape(images)), margin_(outside == Outside::Zero ? 1 : 0) {
  require<ShapeError>(!sizes_.contains(0), "the image must not be empty, got shape {}",
                      images.shape());
  rows_ = movedim(images, 1, -1).contiguous();
  if (margin_ > 0) {
    std::vector<int64_t> amounts(2 * sizes_.size() + 2, margin_);
    amounts[0] = amounts[1] = 0;
    rows_ = constant_pad(rows_, amounts);
  }
  rows_ = rows_.flatten(0, -2);
}

Tensor Pixels::blended(const Taps& corners) const {
  Shape shape = corners[0].place.shape();
  std::vector<Tensor> places;
  std::vector<Tensor> weights;
  for (const Tap& corner : corners) {
    places.push_back(corner.place);
    weights.push_back(corner.weight.to(rows_.dtype()).expand(shape));
  }
  shape.push_back(rows_.size(1));
  return blend(rows_, 0, stack(places).flatten(1), stack(weights).flatten(1)).reshape(shape);
}

Tensor Pixels::sample(const Tensor& image, const std::vector<Taps>& axes, Join join) const {
  // Here a tap's place is a row, of the axes so far.
  int64_t count = 1;
  for (const Taps& taps : axes) count *= std::ssize(taps);
  require_few_steps(count);
  Taps corners{{image}};
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    Taps extended;
    for (const Tap& tap : axes[axis]) {
      const Tensor index =
          clamped_indices(tap.place, -margin_, sizes_[axis] - 1 + margin_) + margin_;
      for (const Tap& corner : corners) {
        throw_if_cancelled();
        extended.push_back({addcmul(index, corner.place, sizes_[axis] + 2 * margin_),
                            corner.weight.defined() ? corner.weight * tap.weight : tap.weight});
      }
    }
    corners = std::move(extended);
  }
  if (join == Join::Sum && corners[0].weight.defined()) return blended(corners);
  Tensor result;
  for (const Tap& corner : corners) {
    throw_if_cancelled();
    Tensor term = embedding(corner.place, rows_);
    if (corner.weight.defined()) term = term * corner.weight.unsqueeze(-1).to(term.dtype());
    result = result.defined() ? maximum(result, term) : term;
  }
  return result;
}

}  // namespace tensel::onnx
