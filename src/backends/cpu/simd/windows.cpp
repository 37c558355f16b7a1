#include "backends/cpu/simd/windows.h"

#include "backends/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/windows.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensel::cpu::HWY_NAMESPACE {
namespace {

template <class T, int64_t kWindows>
HWY_INLINE void depthwise_windows(const WindowLine<T> line, const T* image, const T* weights,
                                  T* y) {
  for_each_vector<T>(0, line.channels, [&](int64_t channel, auto access) HWY_ATTR {
    Vec<T> sums[kWindows];
    for (Vec<T>& sum : sums) sum = splat<T>(0);
    const T* weight = weights + channel;
    for (const int64_t tap : line.taps) {
      const Vec<T> factor = access.load(weight);
      HWY_UNROLL(8)
      for (int64_t i = 0; i < kWindows; ++i)
        sums[i] = hn::MulAdd(access.load(image + tap + i * line.step + channel), factor, sums[i]);
      weight += line.channels;
    }
    HWY_UNROLL(8)
    for (int64_t i = 0; i < kWindows; ++i) access.store(sums[i], y + i * line.channels + channel);
  });
}

template <class T>
HWY_FLATTEN void depthwise(const WindowLine<T>& line, const T* weights, T* y) {
  constexpr int64_t kWindows = 7;
  int64_t i = 0;
  for (; i + kWindows <= line.count; i += kWindows)
    depthwise_windows<T, kWindows>(line, line.image + i * line.step, weights,
                                   y + i * line.channels);
  for (; i < line.count; ++i)
    depthwise_windows<T, 1>(line, line.image + i * line.step, weights, y + i * line.channels);
}

template <class T, size_t kTaps>
HWY_INLINE void weight_grad_taps(const WindowLine<T> line, const int64_t* taps, const T* y,
                                 T* weights) {
  for_each_vector<T>(0, line.channels, [&](int64_t channel, auto access) HWY_ATTR {
    Vec<T> sums[kTaps];
    for (Vec<T>& sum : sums) sum = splat<T>(0);
    for (int64_t i = 0; i < line.count; ++i) {
      const Vec<T> factor = access.load(y + i * line.channels + channel);
      HWY_UNROLL(9)
      for (size_t t = 0; t < kTaps; ++t)
        sums[t] = hn::MulAdd(access.load(line.image + i * line.step + taps[t] + channel), factor,
                             sums[t]);
    }
    HWY_UNROLL(9)
    for (size_t t = 0; t < kTaps; ++t) {
      T* place = weights + t * line.channels + channel;
      access.store(access.load(place) + sums[t], place);
    }
  });
}

template <class T>
HWY_FLATTEN void depthwise_weight_grad(const WindowLine<T>& line, const T* y, T* weights) {
  constexpr size_t kTaps = 8;
  size_t t = 0;
  for (; t + kTaps <= line.taps.size(); t += kTaps)
    weight_grad_taps<T, kTaps>(line, &line.taps[t], y, weights + t * line.channels);
  for (; t < line.taps.size(); ++t)
    weight_grad_taps<T, 1>(line, &line.taps[t], y, weights + t * line.channels);
}

template <class T>
HWY_FLATTEN void max_pool(const WindowLine<T>& windows, const int32_t* tap_positions,
                          int32_t position_step, T* y, int32_t* positions) {
  using Index = hwy::MakeSigned<T>;
  const WindowLine<T> line = windows;
  for (int64_t i = 0; i < line.count; ++i, y += line.channels, positions += line.channels) {
    const T* window = line.image + i * line.step;
    const Vec<Index> origin = splat(static_cast<Index>(i * position_step));
    for_each_vector<T>(0, line.channels, [&](int64_t channel, auto access) HWY_ATTR {
      Vec<T> best = access.load(window + line.taps[0] + channel);
      Vec<Index> where = splat<Index>(tap_positions[0]);
      for (size_t t = 1; t < line.taps.size(); ++t) {
        const Vec<T> value = access.load(window + line.taps[t] + channel);
        const auto wins = hn::Or(hn::Gt(value, best), hn::IsNaN(value));
        best = hn::IfThenElse(wins, value, best);
        where = hn::IfThenElse(hn::RebindMask(Tag<Index>(), wins), splat<Index>(tap_positions[t]),
                               where);
      }
      access.store(best, y + channel);
      if constexpr (std::is_same_v<Index, int32_t>) {
        access.store(where + origin, positions + channel);
      } else {
        Index lanes[kLanes<T>];
        store(where + origin, lanes);
        for (int64_t j = 0; j < std::min(kLanes<T>, line.channels - channel); ++j)
          positions[channel + j] = static_cast<int32_t>(lanes[j]);
      }
    });
  }
}

template <class T>
WindowLoops<T> make_windows() {
  return {depthwise<T>, depthwise_weight_grad<T>, max_pool<T>};
}

WindowLoops<float> make_windows_f32() { return make_windows<float>(); }
WindowLoops<double> make_windows_f64() { return make_windows<double>(); }

}  // namespace
}  // namespace tensel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensel::cpu {

HWY_EXPORT(make_windows_f32);
HWY_EXPORT(make_windows_f64);

template <>
WindowLoops<float> window_loops() {
  return HWY_DYNAMIC_DISPATCH(make_windows_f32)();
}
template <>
WindowLoops<double> window_loops() {
  return HWY_DYNAMIC_DISPATCH(make_windows_f64)();
}

}  // namespace tensel::cpu
#endif
