#include "backends/cpu/simd/windows.h"

#include "backends/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/windows.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/tail-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensel::cpu::HWY_NAMESPACE {
namespace {

/// Adds `kTaps` taps that lie a window's step apart, so that each load serves as many windows.
template <int64_t kTaps, class T, int64_t kWindows, int64_t kVectors, class Access>
HWY_INLINE void add_taps(Sums<T, kWindows, kVectors>& sums, const WindowLine<T>& line,
                         const WindowTap* taps, const T* weights, int64_t channel, Access access) {
  HWY_UNROLL(8)
  for (int64_t j = 0; j < kVectors; ++j, channel += kLanes<T>) {
    Vec<T> factors[kTaps];
    HWY_UNROLL(3)
    for (int64_t t = 0; t < kTaps; ++t)
      factors[t] = access.load(weights + taps[t].ordinal * line.channels + channel);
    const T* image = line.image + taps->offset + channel;
    HWY_UNROLL(8)
    for (int64_t i = 0; i < kWindows + kTaps - 1; ++i, image += line.step) {
      const Vec<T> value = access.load(image);
      HWY_UNROLL(3)
      for (int64_t t = 0; t < kTaps; ++t) {
        if (i - t >= 0 && i - t < kWindows)
          sums.at[i - t][j] = hn::MulAdd(value, factors[t], sums.at[i - t][j]);
      }
    }
  }
}

/// `kVectors` of channels for each of `kWindows`, which makes enough sums to hide their latency.
template <class T, int64_t kWindows, int64_t kVectors, class Access>
HWY_INLINE void depthwise_tile(const WindowLine<T>& line, const T* weights, int64_t channel, T* y,
                               const Tail<T>& tail, Access access) {
  constexpr bool kShares = kWindows > 1 && kVectors > 1 && std::is_same_v<T, float>;
  Sums<T, kWindows, kVectors> sums;
  const WindowTap* end = line.taps.data() + line.taps.size();
  for (const WindowTap* tap = line.taps.data(); tap != end;) {
    if (kShares && end - tap >= 3 && tap[1].offset - tap[0].offset == line.step &&
        tap[2].offset - tap[1].offset == line.step) {
      add_taps<3>(sums, line, tap, weights, channel, access);
      tap += 3;
    } else {
      add_taps<1>(sums, line, tap++, weights, channel, access);
    }
  }
  sums.finish(tail, channel, y + channel, line.channels, access);
}

/// Takes windows from the front of the line, `kWindows` at a time.
template <class T, int64_t kWindows, int64_t kVectors>
HWY_INLINE void depthwise_windows(WindowLine<T>& line, const T* weights, T*& y, Tail<T>& tail) {
  for (; line.count >= kWindows; line.count -= kWindows) {
    int64_t channel = 0;
    for (; channel + kVectors * kLanes<T> <= line.channels; channel += kVectors * kLanes<T>)
      depthwise_tile<T, kWindows, kVectors>(line, weights, channel, y, tail, Whole{});
    for_each_vector<T>(channel, line.channels, [&](int64_t rest, auto access) HWY_ATTR {
      depthwise_tile<T, kWindows, 1>(line, weights, rest, y, tail, access);
    });
    line.image += kWindows * line.step;
    y += kWindows * line.channels;
    tail.move_by(kWindows, 0);
  }
}

template <class T>
HWY_FLATTEN void depthwise(WindowLine<T> line, const T* weights, T* y, Tail<T> tail) {
  depthwise_windows<T, 4, 2>(line, weights, y, tail);
  depthwise_windows<T, 1, 4>(line, weights, y, tail);
}

template <class T, size_t kTaps>
HWY_INLINE void weight_grad_taps(const WindowLine<T> line, const WindowTap* taps, const T* y,
                                 T* weights) {
  for_each_vector<T>(0, line.channels, [&](int64_t channel, auto access) HWY_ATTR {
    Vec<T> sums[kTaps];
    for (Vec<T>& sum : sums) sum = splat<T>(0);
    for (int64_t i = 0; i < line.count; ++i) {
      const Vec<T> factor = access.load(y + i * line.channels + channel);
      HWY_UNROLL(9)
      for (size_t t = 0; t < kTaps; ++t)
        sums[t] = hn::MulAdd(access.load(line.image + i * line.step + taps[t].offset + channel),
                             factor, sums[t]);
    }
    HWY_UNROLL(9)
    for (size_t t = 0; t < kTaps; ++t) {
      T* place = weights + taps[t].ordinal * line.channels + channel;
      access.store(access.load(place) + sums[t], place);
    }
  });
}

template <class T>
HWY_FLATTEN void depthwise_weight_grad(const WindowLine<T>& line, const T* y, T* weights) {
  size_t t = 0;
  for (; t + 9 <= line.taps.size(); t += 9) weight_grad_taps<T, 9>(line, &line.taps[t], y, weights);
  for (; t + 3 <= line.taps.size(); t += 3) weight_grad_taps<T, 3>(line, &line.taps[t], y, weights);
  for (; t < line.taps.size(); ++t) weight_grad_taps<T, 1>(line, &line.taps[t], y, weights);
}

template <class T>
HWY_FLATTEN void max_values(WindowLine<T> line, T* y) {
  for (int64_t i = 0; i < line.count; ++i, y += line.channels) {
    const T* window = line.image + i * line.step;
    for_each_vector<T>(0, line.channels, [&](int64_t channel, auto access) HWY_ATTR {
      Vec<T> best = access.load(window + line.taps[0].offset + channel);
      for (const WindowTap& tap : line.taps.subspan(1))
        best = maximum(best, access.load(window + tap.offset + channel));
      access.store(best, y + channel);
    });
  }
}

template <class T>
HWY_FLATTEN void max_pool(const WindowLine<T>& windows, T* y, int32_t* positions) {
  using Index = hwy::MakeSigned<T>;
  const WindowLine<T> line = windows;
  const int64_t position_step = line.step / line.channels;
  for (int64_t i = 0; i < line.count; ++i, y += line.channels, positions += line.channels) {
    const T* window = line.image + i * line.step;
    const Vec<Index> origin = splat(static_cast<Index>(i * position_step));
    for_each_vector<T>(0, line.channels, [&](int64_t channel, auto access) HWY_ATTR {
      Vec<T> best = access.load(window + line.taps[0].offset + channel);
      Vec<Index> where = splat(static_cast<Index>(line.taps[0].position));
      for (size_t t = 1; t < line.taps.size(); ++t) {
        const Vec<T> value = access.load(window + line.taps[t].offset + channel);
        const auto wins = hn::Or(hn::Gt(value, best), hn::IsNaN(value));
        best = hn::IfThenElse(wins, value, best);
        where = hn::IfThenElse(hn::RebindMask(Tag<Index>(), wins),
                               splat(static_cast<Index>(line.taps[t].position)), where);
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
  return {depthwise<T>, depthwise_weight_grad<T>, max_pool<T>, max_values<T>};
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
