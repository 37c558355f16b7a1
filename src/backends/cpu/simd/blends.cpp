#include "backends/cpu/simd/blends.h"

#include "backends/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/blends.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensel::cpu::HWY_NAMESPACE {
namespace {

/// Longer sums are taken in runs, which keeps their rounding errors small.
constexpr int64_t kRun = 128;
/// How many sums share each place and weight.
constexpr int64_t kTogether = 4;

/// Sums of adjacent vectors, for column `j` of the tables.
template <int64_t kCount, class T, class Access>
HWY_INLINE void blend_vectors(const BlendPart<T>& part, const T* from, T* to, int64_t j,
                              Access access) {
  for (int64_t first = 0; first < part.taps; first += kRun) {
    Vec<T> sums[kCount];
    for (Vec<T>& sum : sums) sum = splat<T>(0);
    HWY_UNROLL(1)
    for (int64_t t = first; t < std::min(first + kRun, part.taps); ++t) {
      const T* line = from + part.places[t * part.tap_step + j] * part.pitch;
      const Vec<T> weight = splat(part.weights[t * part.tap_step + j]);
      for (int64_t i = 0; i < kCount; ++i)
        sums[i] = hn::MulAdd(weight, access.load(line + i * kLanes<T>), sums[i]);
    }
    for (int64_t i = 0; i < kCount; ++i)
      access.store(first == 0 ? sums[i] : sums[i] + access.load(to + i * kLanes<T>),
                   to + i * kLanes<T>);
  }
}

/// Where the axis is the innermost, the sums are single elements of several matrices.
template <int64_t kCount, class T>
HWY_INLINE void blend_elements(BlendPart<T>& part) {
  for (; part.matrices >= kCount; part.matrices -= kCount) {
    for (int64_t first = 0; first < part.taps; first += kRun) {
      const int64_t end = std::min(first + kRun, part.taps) * part.tap_step;
      for (int64_t j = 0; j < part.count; ++j) {
        T sums[kCount] = {};
        HWY_UNROLL(1)
        for (int64_t at = first * part.tap_step + j; at < end; at += part.tap_step) {
          for (int64_t i = 0; i < kCount; ++i)
            sums[i] += part.weights[at] * part.from[i * part.from_step + part.places[at]];
        }
        for (int64_t i = 0; i < kCount; ++i) {
          T& result = part.to[i * part.to_step + j];
          result = first == 0 ? sums[i] : result + sums[i];
        }
      }
    }
    part.from += kCount * part.from_step;
    part.to += kCount * part.to_step;
  }
}

template <class T>
HWY_FLATTEN void blend(const BlendPart<T>& given) {
  BlendPart<T> part = given;
  if (part.pitch == 1) {
    blend_elements<kTogether>(part);
    return blend_elements<1>(part);
  }
  for (; part.matrices > 0; --part.matrices, part.from += part.from_step, part.to += part.to_step) {
    for (int64_t j = 0; j < part.count; ++j) {
      T* to = part.to + j * part.pitch;
      int64_t done = 0;
      for (; done + kTogether * kLanes<T> <= part.width; done += kTogether * kLanes<T>)
        blend_vectors<kTogether>(part, part.from + done, to + done, j, Whole{});
      for_each_vector<T>(done, part.width, [&](int64_t i, auto access) HWY_ATTR {
        blend_vectors<1>(part, part.from + i, to + i, j, access);
      });
    }
  }
}

template <class T>
HWY_FLATTEN void spread(const BlendPart<T>& given) {
  const BlendPart<T> part = given;
  // Neighbouring columns add to the same places, so several matrices take turns.
  constexpr int64_t kMatrices = 16;
  const int64_t group = part.width < kLanes<T> ? kMatrices : 1;
  for (int64_t first = 0; first < part.matrices; first += group) {
    const int64_t count = std::min(group, part.matrices - first);
    for (int64_t j = 0; j < part.count; ++j) {
      const T* from = part.from + first * part.from_step + j * part.pitch;
      for (int64_t t = 0; t < part.taps; ++t) {
        T* to = part.to + first * part.to_step + part.places[t * part.tap_step + j] * part.pitch;
        const T weight = part.weights[t * part.tap_step + j];
        int64_t i = 0;
        for (; i + kLanes<T> <= part.width; i += kLanes<T>)
          store(splat(weight) * load(from + i) + load(to + i), to + i);
        HWY_UNROLL(1)
        for (; i < part.width; ++i) {
          HWY_UNROLL(1)
          for (int64_t m = 0; m < count; ++m)
            to[m * part.to_step + i] += weight * from[m * part.from_step + i];
        }
      }
    }
  }
}

BlendLoops<float> make_blends_f32() { return {blend<float>, spread<float>}; }
BlendLoops<double> make_blends_f64() { return {blend<double>, spread<double>}; }

}  // namespace
}  // namespace tensel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensel::cpu {

HWY_EXPORT(make_blends_f32);
HWY_EXPORT(make_blends_f64);

template <>
BlendLoops<float> blend_loops() {
  return HWY_DYNAMIC_DISPATCH(make_blends_f32)();
}
template <>
BlendLoops<double> blend_loops() {
  return HWY_DYNAMIC_DISPATCH(make_blends_f64)();
}

}  // namespace tensel::cpu
#endif
