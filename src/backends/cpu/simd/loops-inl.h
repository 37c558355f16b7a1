// Included once for each target, as Highway requires.
#if defined(TENSEL_LOOPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSEL_LOOPS_INL_H
#undef TENSEL_LOOPS_INL_H
#else
#define TENSEL_LOOPS_INL_H
#endif

#include "backends/cpu/simd/targets.h"

#include <functional>
#include <utility>

#include "backends/cpu/simd/loops.h"
#include "backends/cpu/simd/vector-inl.h"
#include "core/element.h"

HWY_BEFORE_NAMESPACE();
namespace tensel::cpu::HWY_NAMESPACE {

/// Calls `body(result, a, b, c, d)` with the start of each granule.
template <class Result, class A, class B = A, class Body>
HWY_INLINE void for_each_granule(const Stream result, const LoopOperands& operands, int64_t rows,
                                 int64_t granules, const Body& body) {
  const Stream a = *operands[0], b = *operands[1], c = *operands[2], d = *operands[3];
  for (int64_t row = 0; row < rows; ++row) {
    auto* out = reinterpret_cast<Result*>(result.data + row * result.row_step);
    const std::byte* first = a.data + row * a.row_step;
    const std::byte* second = b.data + row * b.row_step;
    const std::byte* third = c.data + row * c.row_step;
    const std::byte* fourth = d.data + row * d.row_step;
    for (const Result* end = out + granules * kGranule; out != end; out += kGranule) {
      body(out, reinterpret_cast<const A*>(first), reinterpret_cast<const B*>(second),
           reinterpret_cast<const B*>(third), reinterpret_cast<const B*>(fourth));
      first += a.granule_step;
      second += b.granule_step;
      third += c.granule_step;
      fourth += d.granule_step;
    }
  }
}

/// A Loop from a function of up to four vectors of T.
template <class T, size_t kArity, auto kFunction>
HWY_FLATTEN void vector_loop(const Stream& result, const LoopOperands& operands, int64_t rows,
                             int64_t granules) {
  for_each_granule<T, T>(result, operands, rows, granules,
                         [](T* out, const T* a, const T* b, const T* c, const T* d) HWY_ATTR {
                           const auto at = [&](int64_t i) HWY_ATTR {
                             if constexpr (kArity == 1) return kFunction(load(a + i));
                             if constexpr (kArity == 2) return kFunction(load(a + i), load(b + i));
                             if constexpr (kArity == 3)
                               return kFunction(load(a + i), load(b + i), load(c + i));
                             if constexpr (kArity == 4)
                               return kFunction(load(a + i), load(b + i), load(c + i), load(d + i));
                           };
                           if constexpr (kLanes<T> == kGranule) return store(at(0), out);
                           // Both loads precede the stores, which lets the compiler interleave the
                           // two vectors.
                           HWY_UNROLL(1)
                           for (int64_t i = 0; i < kGranule; i += 2 * kLanes<T>) {
                             const Vec<T> first = at(i);
                             const Vec<T> second = at(i + kLanes<T>);
                             store(first, out + i);
                             store(second, out + i + kLanes<T>);
                           }
                         });
}

/// The operands whose bit is set in `kRepeating` stay in registers, and the others share one index.
template <auto kFunction, uint32_t kRepeating, size_t... kIndex>
HWY_INLINE void flat_loop(const Stream result, const LoopOperands& operands, int64_t rows,
                          int64_t granules, std::index_sequence<kIndex...> /*arity*/) {
  for (int64_t row = 0; row < rows; ++row) {
    auto* out = reinterpret_cast<float*>(result.data + row * result.row_step);
    const float* const in[]{reinterpret_cast<const float*>(operands[kIndex]->data +
                                                           row * operands[kIndex]->row_step)...};
    const Vec<float> held[]{load(in[kIndex])...};
    const auto visit = [&](int64_t first) HWY_ATTR {
      HWY_UNROLL(4)
      for (int64_t i = 0; i < kGranule; i += kLanes<float>) {
        store(kFunction(((kRepeating >> kIndex & 1) != 0 ? held[kIndex]
                                                         : load(in[kIndex] + first + i))...),
              out + first + i);
      }
    };
    const int64_t start = granules % 2 * kGranule;
    if (start != 0) visit(0);
    for (int64_t first = start; first != granules * kGranule; first += 2 * kGranule) {
      visit(first);
      visit(first + kGranule);
    }
  }
}

/// A float32 `vector_loop` for a function so cheap that the loop's own work counts. Each of
/// `kCases` is a set of operands that repeat one value along their rows, and has a `flat_loop`. The
/// oldest targets have none, to save room.
template <size_t kArity, auto kFunction, uint32_t... kCases>
HWY_FLATTEN void cheap_loop(const Stream& result, const LoopOperands& operands, int64_t rows,
                            int64_t granules) {
  if constexpr (!HWY_ARCH_X86 || HWY_TARGET <= HWY_AVX2) {
    uint32_t repeating = 0;
    for (size_t i = 0; i < kArity; ++i) repeating |= operands[i]->granule_step == 0 ? 1U << i : 0;
    const auto runs = [&]<uint32_t kCase>(std::integral_constant<uint32_t, kCase>) HWY_ATTR {
      if (repeating != kCase) return false;
      flat_loop<kFunction, kCase>(result, operands, rows, granules,
                                  std::make_index_sequence<kArity>());
      return true;
    };
    if (granules > 2 && (runs(std::integral_constant<uint32_t, kCases>()) || ...)) return;
  }
  vector_loop<float, kArity, kFunction>(result, operands, rows, granules);
}

/// A Loop from a function of three scalars, for the compiler to vectorise where it can.
template <class Result, class A, class B, class Function>
HWY_FLATTEN void scalar_loop(const Stream& result, const LoopOperands& operands, int64_t rows,
                             int64_t granules) {
  for_each_granule<Result, A, B>(
      result, operands, rows, granules,
      [](Result* out, const A* a, const B* b, const B* c, const B* /*unused*/) HWY_ATTR {
  // The result may take an operand's place, but no element depends on another.
#ifndef __clang__
#pragma GCC ivdep
#endif
        HWY_UNROLL(1)
        for (int64_t i = 0; i < kGranule; ++i) out[i] = Function()(a[i], b[i], c[i]);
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
