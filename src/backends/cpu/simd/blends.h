#pragma once

#include <cstdint>

namespace tensel::cpu {

/// Part of a Blend of [outer][size][inner] to [outer][count][inner]. Steps are in elements.
template <class T>
struct BlendPart {
  const T* from;
  T* to;
  /// How many of the outer positions, and the steps between them.
  int64_t matrices;
  int64_t from_step;
  int64_t to_step;
  /// How many of the inner positions, of `pitch`.
  int64_t width;
  int64_t pitch;
  /// `count` columns of tables with `taps` rows.
  const int64_t* places;
  const T* weights;
  int64_t count;
  int64_t taps;
  int64_t tap_step;
};

template <class T>
struct BlendLoops {
  void (*blend)(const BlendPart<T>& part);
  /// The transpose: adds each line of `from`, weighted, to the lines of `to` at its places.
  void (*spread)(const BlendPart<T>& part);
};

template <class T>
BlendLoops<T> blend_loops();
template <>
BlendLoops<float> blend_loops();
template <>
BlendLoops<double> blend_loops();

}  // namespace tensel::cpu
