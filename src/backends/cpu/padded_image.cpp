#include "backends/cpu/padded_image.h"

#include <algorithm>

#include "core/check.h"

namespace tensel::cpu {

PaddedImage::PaddedImage(const Layout& image, const Footprint& footprint, ScratchPlan& scratch)
    : padded_(image) {
  const Dims order = channels_last_order(image.rank());
  Shape shape = image.shape;
  Dims before = Dims::filled(image.rank(), 0);
  for (size_t axis = 2; axis < footprint.end.size() + 2; ++axis) {
    before[axis] = std::max<int64_t>(-footprint.first[axis - 2], 0);
    shape[axis] = before[axis] + std::max(footprint.end[axis - 2], image.shape[axis]);
  }
  checked_numel("convolution", shape);
  padded_ = dense_layout(image.dtype, shape, order);
  if (image.numel() == 0 || same_placement(padded_, image)) return;

  scratch_offset_ = scratch.add(padded_.numel() * padded_.element_bytes());
  Layout interior = padded_;
  for (size_t axis = 2; axis < image.rank(); ++axis) {
    const int64_t step = padded_.strides[axis] * padded_.element_bytes();
    const int64_t after = before[axis] + image.shape[axis];
    for (const auto& [start, length] :
         {std::pair<int64_t, int64_t>{0, before[axis]}, {after, shape[axis] - after}}) {
      if (length == 0) continue;
      Layout border = interior;
      border.shape[axis] = length;
      borders_.push_back(
          {ElementwiseKernel(Layout{border.dtype, border.shape, Dims::filled(border.rank(), 0)},
                             border),
           origin_ + start * step});
    }
    interior.shape[axis] = image.shape[axis];
    origin_ += before[axis] * step;
  }
  interior_.emplace(image, interior);
}

const std::byte* PaddedImage::prepare(const std::byte* image, std::byte* scratch) const {
  if (!interior_) return image;
  static constexpr double kZero = 0;
  std::byte* padded = scratch + scratch_offset_;
  for (const Part& border : borders_) border.copy.copy(&kZero, padded + border.offset);
  interior_->copy(image, padded + origin_);
  return padded + origin_;
}

}  // namespace tensel::cpu
