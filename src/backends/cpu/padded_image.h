#pragma once

#include <optional>

#include "backends/cpu/correlation.h"
#include "backends/cpu/elementwise.h"

namespace tensel::cpu {

/// An image [N, C, spatial...] as the convolution loops read it: channels-last, with real zeros
/// around it, so that no window needs a test. It is the input itself if that already fits.
class PaddedImage {
 public:
  /// All of `footprint` can be read. An empty one adds no padding.
  PaddedImage(const Layout& image, const Footprint& footprint, ScratchPlan& scratch);

  /// Returns position 0, which `strides()` are relative to.
  const std::byte* prepare(const std::byte* image, std::byte* scratch) const;
  const Dims& strides() const { return padded_.strides; }

 private:
  struct Part {
    ElementwiseKernel copy;
    int64_t offset;
  };

  Layout padded_;
  size_t scratch_offset_ = 0;
  int64_t origin_ = 0;
  std::optional<ElementwiseKernel> interior_;
  std::vector<Part> borders_;
};

}  // namespace tensel::cpu
