#pragma once

#include "backends/cuda/source.h"

namespace tensel::cuda {

/// Where one tap of one window lies, as expressions.
struct Tap {
  /// False in the padding.
  std::string is_inside;
  /// The coordinates times the strides that were given.
  std::string offset;
};

/// `places` are the window's coordinates in the output, and the result is in the input. If
/// `is_reversed`, they are an input's, and the result is the output that reads it with this tap.
Tap locate_tap(Source& source, const prim::Window& window, std::span<const std::string> places,
               std::span<const std::string> taps, const Dims& strides, bool is_reversed = false);

}  // namespace tensel::cuda
