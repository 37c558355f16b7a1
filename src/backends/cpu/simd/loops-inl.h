// Included once for each target, as Highway requires.
#if defined(TENSEL_LOOPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSEL_LOOPS_INL_H
#undef TENSEL_LOOPS_INL_H
#else
#define TENSEL_LOOPS_INL_H
#endif

#include "backends/cpu/simd/targets.h"

#include <functional>

#include "backends/cpu/simd/loops.h"
#include "backends/cpu/simd/vector-inl.h"
#include "core/element.h"

HWY_BEFORE_NAMESPACE();
namespace tensel::cpu::HWY_NAMESPACE {

/// Calls `body(result, a, b, c)` with the start of each granule.
template <class Result, class A, class B = A, class C = B, class Body>
[[gnu::always_inline]] inline void for_each_granule(Stream result, Stream a, Stream b, Stream c,
                                                    int64_t rows, int64_t granules,
                                                    const Body& body) {
  for (int64_t row = 0; row < rows; ++row) {
    auto* out = reinterpret_cast<Result*>(result.data + row * result.row_step);
    const std::byte* first = a.data + row * a.row_step;
    const std::byte* second = b.data + row * b.row_step;
    const std::byte* third = c.data + row * c.row_step;
    for (const Result* end = out + granules * kGranule; out != end; out += kGranule) {
      body(out, reinterpret_cast<const A*>(first), reinterpret_cast<const B*>(second),
           reinterpret_cast<const C*>(third));
      first += a.granule_step;
      second += b.granule_step;
      third += c.granule_step;
    }
  }
}

/// A Loop from a function of one, two or three vectors of T.
template <class T, size_t kArity, auto kFunction>
HWY_FLATTEN void vector_loop(const Stream& result, const Stream& a, const Stream& b,
                             const Stream& c, int64_t rows, int64_t granules) {
  for_each_granule<T, T>(result, a, b, c, rows, granules,
                         [](T* out, const T* x, const T* y, const T* z) HWY_ATTR {
                           HWY_UNROLL(2)
                           for (int64_t i = 0; i < kGranule; i += kLanes<T>) {
                             if constexpr (kArity == 1) store(kFunction(load(x + i)), out + i);
                             if constexpr (kArity == 2)
                               store(kFunction(load(x + i), load(y + i)), out + i);
                             if constexpr (kArity == 3)
                               store(kFunction(load(x + i), load(y + i), load(z + i)), out + i);
                           }
                         });
}

/// A Loop from a function of three scalars, for the compiler to vectorise where it can.
template <class Result, class A, class B, class Function>
HWY_FLATTEN void scalar_loop(const Stream& result, const Stream& a, const Stream& b,
                             const Stream& c, int64_t rows, int64_t granules) {
  for_each_granule<Result, A, B>(result, a, b, c, rows, granules,
                                 [](Result* out, const A* x, const B* y, const B* z) HWY_ATTR {
                                   // Through a local array, which tells the compiler that the
                                   // stores change no operand.
                                   Result values[kGranule];
                                   HWY_UNROLL(1)
                                   for (int64_t i = 0; i < kGranule; ++i)
                                     values[i] = Function()(x[i], y[i], z[i]);
                                   std::memcpy(out, values, sizeof(values));
                                 });
}

template <class To, class From>
struct Convert {
  HWY_INLINE To operator()(From value, From /*unused*/, From /*unused*/) const {
    return convert<To>(value);
  }
};

template <class To, class From>
inline constexpr Loop kCastLoop = scalar_loop<To, From, From, Convert<To, From>>;

template <class T, class Compare>
struct Comparison {
  HWY_INLINE uint8_t operator()(T a, T b, T /*unused*/) const { return Compare()(a, b); }
};

template <class T>
Loop find_comparison(Op op) {
  if (op == Op::Equal) return scalar_loop<uint8_t, T, T, Comparison<T, std::equal_to<T>>>;
  if (op == Op::NotEqual) return scalar_loop<uint8_t, T, T, Comparison<T, std::not_equal_to<T>>>;
  if (op == Op::Less) return scalar_loop<uint8_t, T, T, Comparison<T, std::less<T>>>;
  return scalar_loop<uint8_t, T, T, Comparison<T, std::less_equal<T>>>;
}

}  // namespace tensel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
