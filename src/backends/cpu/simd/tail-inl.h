// Included once for each target, as Highway requires.
#if defined(TENSEL_TAIL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSEL_TAIL_INL_H
#undef TENSEL_TAIL_INL_H
#else
#define TENSEL_TAIL_INL_H
#endif

#include "backends/cpu/simd/targets.h"

#include "backends/cpu/simd/tail.h"
#include "backends/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensel::cpu::HWY_NAMESPACE {

/// A tile of sums in registers, as rows of adjacent vectors. Each `last` is the access to the last
/// vector of a row.
template <class T, int64_t kRows, int64_t kVectors>
struct Sums {
  Vec<T> at[kRows][kVectors];

  HWY_INLINE Sums() {
    each([](Vec<T>& sum, int64_t, int64_t) HWY_ATTR { sum = splat<T>(0); });
  }

  template <class Access>
  HWY_INLINE void add(const T* values, int64_t row_step, Access last) {
    each([&](Vec<T>& sum, int64_t i, int64_t j) HWY_ATTR {
      const T* from = values + i * row_step + j;
      sum = sum + (j == kLast ? last.load(from) : load(from));
    });
  }

  template <class Access>
  HWY_INLINE void write(T* values, int64_t row_step, Access last) {
    each([&](Vec<T>& sum, int64_t i, int64_t j) HWY_ATTR {
      T* to = values + i * row_step + j;
      j == kLast ? last.store(sum, to) : store(sum, to);
    });
  }

  /// Stores the sums at `plain`, unless the tail has a result; they are at `column` of that.
  template <class Access>
  HWY_INLINE void finish(const Tail<T>& tail, int64_t column, T* plain, int64_t row_step,
                         Access last) {
    if (std::is_same_v<T, float> && tail.result != nullptr) {
      if (tail.bias != nullptr) add(tail.bias + column, 0, last);
      if (tail.addend != nullptr) add(tail.addend + column, tail.addend_step, last);
      if (tail.lower != nullptr)
        each([bound = *tail.lower](Vec<T>& sum, int64_t, int64_t)
                 HWY_ATTR { sum = at_least(sum, splat(bound)); });
      if (tail.upper != nullptr)
        each([bound = *tail.upper](Vec<T>& sum, int64_t, int64_t)
                 HWY_ATTR { sum = at_most(sum, splat(bound)); });
      plain = tail.result + column;
      row_step = tail.result_step;
    }
    write(plain, row_step, last);
  }

 private:
  static constexpr int64_t kLast = (kVectors - 1) * kLanes<T>;

  /// Calls `body(sum, row, column)`.
  template <class Body>
  HWY_INLINE void each(const Body& body) {
    HWY_UNROLL(24)
    for (int64_t index = 0; index < kRows * kVectors; ++index)
      body(at[index / kVectors][index % kVectors], index / kVectors, index % kVectors * kLanes<T>);
  }
};

}  // namespace tensel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
