#pragma once

#include <cstdint>
#include <span>

#include "backends/cpu/simd/tail.h"

namespace tensel::cpu {

struct WindowTap {
  /// In elements of the image.
  int64_t offset;
  /// In the flattened spatial dimensions.
  int64_t position;
  /// Among all the taps of the kernel, in row-major order.
  int64_t ordinal;
};

/// A run of windows over a channels-last image. Each tap of window i starts at
/// `image + i * step + offset`, and is `channels` long.
template <class T>
struct WindowLine {
  const T* image;
  int64_t step;
  int64_t count;
  std::span<const WindowTap> taps;
  int64_t channels;
};

/// The inner loops that treat each channel apart. Weights are [ordinal][channels], and `y` is
/// [count][channels].
template <class T>
struct WindowLoops {
  /// y = the sum over the taps of image times weights, unless the tail has a result for that.
  void (*depthwise)(WindowLine<T> line, const T* weights, T* y, Tail<T> tail);
  /// weights += the sum over the windows of image times y.
  void (*depthwise_weight_grad)(const WindowLine<T>& line, const T* y, T* weights);
  /// The largest of the taps, of which there is at least one, and its position.
  void (*max_pool)(const WindowLine<T>& line, T* y, int32_t* positions);
  void (*max_values)(WindowLine<T> line, T* y);
};

template <class T>
WindowLoops<T> window_loops();
template <>
WindowLoops<float> window_loops();
template <>
WindowLoops<double> window_loops();

}  // namespace tensel::cpu
