#pragma once

#include <cstdint>
#include <span>

namespace tensel::cpu {

/// A line of windows over a channels-last image. Tap t of window i starts at
/// `image + i * step + taps[t]`, and is `channels` long.
template <class T>
struct WindowLine {
  const T* image;
  int64_t step;
  int64_t count;
  std::span<const int64_t> taps;
  int64_t channels;
};

/// The inner loops that treat each channel apart. Weights are [taps][channels], and `y` is
/// [count][channels].
template <class T>
struct WindowLoops {
  /// y = the sum over the taps of image times weights.
  void (*depthwise)(const WindowLine<T>& line, const T* weights, T* y);
  /// weights += the sum over the windows of image times y.
  void (*depthwise_weight_grad)(const WindowLine<T>& line, const T* y, T* weights);
  /// The largest of the taps, of which there is at least one. Its position is
  /// `i * position_step + tap_positions[t]`.
  void (*max_pool)(const WindowLine<T>& line, const int32_t* tap_positions, int32_t position_step,
                   T* y, int32_t* positions);
};

template <class T>
WindowLoops<T> window_loops();
template <>
WindowLoops<float> window_loops();
template <>
WindowLoops<double> window_loops();

}  // namespace tensel::cpu
