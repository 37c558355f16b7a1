#include "backends/cpu/simd/planes.h"

#include "backends/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/planes.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensel::cpu::HWY_NAMESPACE {
namespace {

template <class T, bool kJoins, int64_t kPlanes>
HWY_FLATTEN void move_planes(const std::byte* from, std::byte* to, int64_t plane_step,
                             int64_t length) {
  constexpr auto kBytes = static_cast<int64_t>(sizeof(T));
  const hn::CappedTag<T, 32 / sizeof(T)> tag;
  constexpr auto kWidth = static_cast<int64_t>(hn::MaxLanes(tag));
  int64_t i = 0;
  for (; i + kWidth <= length; i += kWidth) {
    hn::Vec<decltype(tag)> v[kPlanes];
    if constexpr (kJoins) {
      for (int64_t j = 0; j < kPlanes; ++j)
        v[j] = hn::LoadU(tag, reinterpret_cast<const T*>(from + j * plane_step) + i);
      T* pixels = reinterpret_cast<T*>(to) + i * kPlanes;
      if constexpr (kPlanes == 2) hn::StoreInterleaved2(v[0], v[1], tag, pixels);
      if constexpr (kPlanes == 3) hn::StoreInterleaved3(v[0], v[1], v[2], tag, pixels);
      if constexpr (kPlanes == 4) hn::StoreInterleaved4(v[0], v[1], v[2], v[3], tag, pixels);
    } else {
      const T* pixels = reinterpret_cast<const T*>(from) + i * kPlanes;
      if constexpr (kPlanes == 2) hn::LoadInterleaved2(tag, pixels, v[0], v[1]);
      if constexpr (kPlanes == 3) hn::LoadInterleaved3(tag, pixels, v[0], v[1], v[2]);
      if constexpr (kPlanes == 4) hn::LoadInterleaved4(tag, pixels, v[0], v[1], v[2], v[3]);
      for (int64_t j = 0; j < kPlanes; ++j)
        hn::StoreU(v[j], tag, reinterpret_cast<T*>(to + j * plane_step) + i);
    }
  }
  for (int64_t element = i * kPlanes; element < length * kPlanes; ++element) {
    const int64_t apart = element % kPlanes * plane_step + element / kPlanes * kBytes;
    const int64_t together = element * kBytes;
    std::memcpy(to + (kJoins ? together : apart), from + (kJoins ? apart : together), kBytes);
  }
}

template <class T, bool kJoins>
PlaneLoop find_for_planes(int64_t planes) {
  if (planes == 2) return move_planes<T, kJoins, 2>;
  return planes == 3 ? move_planes<T, kJoins, 3> : move_planes<T, kJoins, 4>;
}

PlaneLoop find_planes(bool joins, int64_t planes, int64_t element_bytes) {
  if (element_bytes == 1)
    return joins ? find_for_planes<uint8_t, true>(planes) : find_for_planes<uint8_t, false>(planes);
  return joins ? find_for_planes<uint32_t, true>(planes) : find_for_planes<uint32_t, false>(planes);
}

}  // namespace
}  // namespace tensel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensel::cpu {

HWY_EXPORT(find_planes);

PlaneLoop find_plane_loop(bool joins, int64_t planes, int64_t element_bytes) {
  if (planes < 2 || planes > 4 || (element_bytes != 1 && element_bytes != 4)) return nullptr;
  return HWY_DYNAMIC_DISPATCH(find_planes)(joins, planes, element_bytes);
}

}  // namespace tensel::cpu
#endif
