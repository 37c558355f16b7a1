// Included once for each target, as Highway requires.
#if defined(TENSEL_VECTOR_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSEL_VECTOR_INL_H
#undef TENSEL_VECTOR_INL_H
#else
#define TENSEL_VECTOR_INL_H
#endif

#include "backends/cpu/simd/targets.h"

#include <hwy/highway.h>

#include <algorithm>
#include <cstring>
#include <limits>

HWY_BEFORE_NAMESPACE();
namespace tensel::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::ScalableTag<T>;
template <class T>
using Vec = hn::Vec<Tag<T>>;
template <class T>
inline constexpr int64_t kLanes = static_cast<int64_t>(hn::MaxLanes(Tag<T>()));

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

template <class T>
HWY_INLINE Vec<T> splat(T value) {
  return hn::Set(Tag<T>(), value);
}

/// `value` in every lane of a vector of the argument's type.
template <class V>
HWY_INLINE V like(V /*model*/, double value) {
  return splat(static_cast<hn::TFromV<V>>(value));
}

template <class T>
HWY_INLINE Vec<T> load(const T* from) {
  return hn::LoadU(Tag<T>(), from);
}
template <class T>
HWY_INLINE void store(Vec<T> value, T* to) {
  hn::StoreU(value, Tag<T>(), to);
}

/// Access to a whole vector.
struct Whole {
  template <class T>
  HWY_INLINE Vec<T> load(const T* from) const {
    return hn::LoadU(Tag<T>(), from);
  }
  template <class T>
  HWY_INLINE void store(Vec<T> value, T* to) const {
    hn::StoreU(value, Tag<T>(), to);
  }
  template <class V>
  HWY_INLINE V or_else(V value, V /*filler*/) const {
    return value;
  }
};

/// The first `count` lanes, modulo the tag's, with zeros after them. It takes a piece for each bit.
template <class D>
HWY_INLINE hn::Vec<D> load_pieces(D tag, const hn::TFromD<D>* from, int64_t count) {
  if constexpr (hn::MaxLanes(D()) == 1) {
    return hn::Zero(tag);
  } else {
    const hn::Half<D> half;
    const int64_t piece = count & static_cast<int64_t>(hn::MaxLanes(half));
    const auto rest = load_pieces(half, from + piece, count);
    return piece != 0 ? Combine(tag, rest, hn::LoadU(half, from)) : ZeroExtendVector(tag, rest);
  }
}

template <class D>
HWY_INLINE void store_pieces(hn::Vec<D> value, D /*tag*/, hn::TFromD<D>* to, int64_t count) {
  if constexpr (hn::MaxLanes(D()) > 1) {
    const hn::Half<D> half;
    auto rest = hn::LowerHalf(half, value);
    if ((count & static_cast<int64_t>(hn::MaxLanes(half))) != 0) {
      hn::StoreU(rest, half, to);
      to += hn::MaxLanes(half);
      rest = UpperHalf(half, value);
    }
    store_pieces(rest, half, to, count);
  }
}

/// Access to the first `count` lanes, which are not all. It touches no memory past them.
struct Partial {
  int64_t count;

  template <class T>
  HWY_INLINE Vec<T> load(const T* from) const {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
    return hn::MaskedLoad(hn::FirstN(Tag<T>(), count), Tag<T>(), from);
#else
    return load_pieces(Tag<T>(), from, count);
#endif
  }
  template <class T>
  HWY_INLINE void store(Vec<T> value, T* to) const {
    // AVX2's masked stores are slow on AMD.
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
    hn::BlendedStore(value, hn::FirstN(Tag<T>(), count), Tag<T>(), to);
#else
    store_pieces(value, Tag<T>(), to, count);
#endif
  }
  /// `filler` in the lanes past `count`.
  template <class V>
  HWY_INLINE V or_else(V value, V filler) const {
    return hn::IfThenElse(hn::FirstN(hn::DFromV<V>(), count), value, filler);
  }
};

/// Calls `body(index, access)` for each vector of [begin, end).
template <class T, class Body>
HWY_INLINE void for_each_vector(int64_t begin, int64_t end, const Body& body) {
  for (; begin + kLanes<T> <= end; begin += kLanes<T>) body(begin, Whole{});
  if (begin < end) body(begin, Partial{end - begin});
}

template <class V>
HWY_INLINE hn::TFromV<V> sum_of_lanes(V value) {
  return hn::GetLane(hn::SumOfLanes(hn::DFromV<V>(), value));
}

template <bool kIsMax, class T>
HWY_INLINE T extreme_lane(Vec<T> value) {
  // Highway's emulation gives a finite number for lanes that are all infinite.
#if HWY_TARGET == HWY_EMU128
  T lanes[kLanes<T>];
  store(value, lanes);
  return kIsMax ? std::ranges::max(lanes) : std::ranges::min(lanes);
#else
  return hn::GetLane(kIsMax ? hn::MaxOfLanes(Tag<T>(), value) : hn::MinOfLanes(Tag<T>(), value));
#endif
}

// `x`, or a limit that is not NaN. A NaN in `x` stays: the x86 instructions then give their second
// operand.
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE4
template <class V>
HWY_INLINE V at_most(V x, V limit) {
  return hn::Min(limit, x);
}
template <class V>
HWY_INLINE V at_least(V x, V limit) {
  return hn::Max(limit, x);
}
#else
template <class V>
HWY_INLINE V at_most(V x, V limit) {
  return hn::IfThenElse(hn::Gt(x, limit), limit, x);
}
template <class V>
HWY_INLINE V at_least(V x, V limit) {
  return hn::IfThenElse(hn::Lt(x, limit), limit, x);
}
#endif

/// The larger and the smaller, or `a` of two equals. NaN comes through, which the instructions do
/// not promise: any bits joined with a NaN's are one. A `b` that stays the same costs least.
template <class V>
HWY_INLINE V maximum(V a, V b) {
  return hn::Or(at_least(a, b), hn::IfThenElseZero(hn::IsNaN(b), b));
}
template <class V>
HWY_INLINE V minimum(V a, V b) {
  return hn::Or(at_most(a, b), hn::IfThenElseZero(hn::IsNaN(b), b));
}
template <class V>
HWY_INLINE V relu(V x) {
  return at_least(x, like(x, 0));
}

}  // namespace tensel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
