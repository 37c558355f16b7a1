#include "backends/cpu/simd/folds.h"

#include "backends/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/folds.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensel::cpu::HWY_NAMESPACE {
namespace {

using prim::Fold;

template <class T>
using Total = std::conditional_t<std::is_floating_point_v<T>, double,
                                 std::conditional_t<sizeof(T) == 1, int64_t, T>>;

/// What a part of a tile is folded in. It holds the sum of 256 bytes.
template <Fold kFold, class T>
using Subtotal = std::conditional_t<sizeof(T) == 1 && kFold == Fold::Sum, uint16_t, T>;

template <Fold kFold, class T>
HWY_INLINE T fold_scalars(T a, T b) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  if constexpr (kFold == Fold::Sum)
    return static_cast<T>(static_cast<Wrapping>(a) + static_cast<Wrapping>(b));
  if constexpr (kFold == Fold::Prod)
    return static_cast<T>(static_cast<Wrapping>(a) * static_cast<Wrapping>(b));
  return (kFold == Fold::Max ? a > b : a < b) || a != a ? a : b;
}

template <Fold kFold, class V>
HWY_INLINE V fold_vectors(V a, V b) {
  if constexpr (kFold == Fold::Sum) return a + b;
  if constexpr (kFold == Fold::Prod) return a * b;
  return kFold == Fold::Max ? maximum(a, b) : minimum(a, b);
}

template <Fold kFold, class T>
HWY_INLINE Vec<T> neutral() {
  return splat(static_cast<T>(kFold == Fold::Sum    ? 0
                              : kFold == Fold::Prod ? 1
                              : kFold == Fold::Max  ? -kInfinity
                                                    : kInfinity));
}

template <Fold kFold, class T>
HWY_INLINE T fold_lanes(Vec<T> value) {
  if constexpr (kFold == Fold::Sum) return sum_of_lanes(value);
  if constexpr (kFold == Fold::Prod) {
    T lanes[kLanes<T>];
    store(value, lanes);
    for (int64_t i = 1; i < kLanes<T>; ++i) lanes[0] *= lanes[i];
    return lanes[0];
  }
  if (!hn::AllFalse(Tag<T>(), hn::IsNaN(value))) return std::numeric_limits<T>::quiet_NaN();
  return extreme_lane<kFold == Fold::Max, T>(value);
}

template <bool kSquares, class V>
HWY_INLINE V term(V value) {
  if constexpr (kSquares) return value * value;
  return value;
}

template <Fold kFold, class T, bool kSquares>
HWY_INLINE Subtotal<kFold, T> fold_row(const T* row, int64_t columns) {
  if constexpr (std::is_floating_point_v<T>) {
    constexpr int64_t kChains = 4;
    Vec<T> chains[kChains];
    for (Vec<T>& chain : chains) chain = neutral<kFold, T>();
    int64_t j = 0;
    for (; j + kChains * kLanes<T> <= columns; j += kChains * kLanes<T>) {
      HWY_UNROLL(4)
      for (int64_t i = 0; i < kChains; ++i)
        chains[i] = fold_vectors<kFold>(chains[i], term<kSquares>(load(row + j + i * kLanes<T>)));
    }
    Vec<T> total = fold_vectors<kFold>(fold_vectors<kFold>(chains[0], chains[1]),
                                       fold_vectors<kFold>(chains[2], chains[3]));
    for_each_vector<T>(j, columns, [&](int64_t index, auto access) HWY_ATTR {
      total = fold_vectors<kFold>(
          total, access.or_else(term<kSquares>(access.load(row + index)), neutral<kFold, T>()));
    });
    return fold_lanes<kFold, T>(total);
  } else {
    Subtotal<kFold, T> total = kFold >= Fold::Max ? row[0] : kFold == Fold::Prod ? 1 : 0;
    for (int64_t j = 0; j < columns; ++j)
      total = fold_scalars<kFold, Subtotal<kFold, T>>(total, row[j]);
    return total;
  }
}

template <Fold kFold, class T, bool kSquares = false>
HWY_FLATTEN void along(const void* data, int64_t row_step, int64_t rows, int64_t columns,
                       void* totals, int64_t total_step) {
  constexpr int64_t kShortRow = 8;
  if (columns < kShortRow && total_step == 1) {
    // Column by column, so that the rows' totals do not wait for each other.
    auto* out = static_cast<Total<T>*>(totals);
    for (const T* column = static_cast<const T*>(data); columns-- > 0; ++column) {
      for (int64_t i = 0; i < rows; ++i)
        out[i] = fold_scalars<kFold, Total<T>>(out[i], term<kSquares>(column[i * row_step]));
    }
    return;
  }
  for (int64_t i = 0; i < rows; ++i) {
    Total<T>& total = static_cast<Total<T>*>(totals)[i * total_step];
    const T* row = static_cast<const T*>(data) + i * row_step;
    // A run is the same number of terms for each lane on every target.
    constexpr int64_t kRun = sizeof(T) == 1 && kFold == Fold::Sum ? 256 : 256 * kLanes<float>;
    for (int64_t first = 0; first < columns; first += kRun)
      total = fold_scalars<kFold, Total<T>>(
          total, fold_row<kFold, T, kSquares>(row + first, std::min(kRun, columns - first)));
  }
}

template <Fold kFold, class T, bool kSquares = false>
HWY_FLATTEN void across(const void* data, int64_t row_step, int64_t rows, int64_t columns,
                        void* totals) {
  const T* tile = static_cast<const T*>(data);
  auto* out = static_cast<Total<T>*>(totals);
  if constexpr (std::is_floating_point_v<T>) {
    // Few rows at a time, since each is a stream of its own for the prefetcher.
    constexpr int64_t kRowsAtOnce = 8;
    constexpr int64_t kWidth = 512;
    T partial[kWidth];
    for (int64_t first = 0; first < columns; first += kWidth) {
      const int64_t width = std::min(kWidth, columns - first);
      for (int64_t i = 0; i < rows; i += kRowsAtOnce) {
        for_each_vector<T>(0, width, [&](int64_t j, auto access) HWY_ATTR {
          const T* column = tile + i * row_step + first + j;
          Vec<T> total = term<kSquares>(access.load(column));
          for (int64_t k = 1; k < std::min(kRowsAtOnce, rows - i); ++k)
            total = fold_vectors<kFold>(total, term<kSquares>(access.load(column + k * row_step)));
          store(i == 0 ? total : fold_vectors<kFold>(load(partial + j), total), partial + j);
        });
      }
      for (int64_t j = 0; j < width; ++j)
        out[first + j] = fold_scalars<kFold, double>(out[first + j], partial[j]);
    }
  } else if constexpr (sizeof(T) == 1) {
    constexpr int64_t kWidth = 1024;
    Subtotal<kFold, T> partial[kWidth];
    for (int64_t first = 0; first < columns; first += kWidth) {
      const int64_t width = std::min(kWidth, columns - first);
      std::copy_n(tile + first, width, partial);
      for (int64_t i = 1; i < rows; ++i) {
        for (int64_t j = 0; j < width; ++j)
          partial[j] =
              fold_scalars<kFold, Subtotal<kFold, T>>(partial[j], tile[i * row_step + first + j]);
      }
      for (int64_t j = 0; j < width; ++j)
        out[first + j] = fold_scalars<kFold, int64_t>(out[first + j], partial[j]);
    }
  } else {
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j)
        out[j] = fold_scalars<kFold>(out[j], tile[i * row_step + j]);
    }
  }
}

template <Fold kFold>
FoldLoops find_for_dtype(DType dtype) {
  if (dtype == float32) return {along<kFold, float>, across<kFold, float>};
  if (dtype == float64) return {along<kFold, double>, across<kFold, double>};
  if constexpr (kFold != Fold::Prod) {
    if (element_size(dtype) == 1) return {along<kFold, uint8_t>, across<kFold, uint8_t>};
  }
  if (dtype == int64 && kFold >= Fold::Max) return {along<kFold, int64_t>, across<kFold, int64_t>};
  return {along<kFold, uint64_t>, across<kFold, uint64_t>};
}

FoldLoops find_folds(Fold fold, DType dtype) {
  if (fold == Fold::Sum) return find_for_dtype<Fold::Sum>(dtype);
  if (fold == Fold::Prod) return find_for_dtype<Fold::Prod>(dtype);
  return fold == Fold::Max ? find_for_dtype<Fold::Max>(dtype) : find_for_dtype<Fold::Min>(dtype);
}

FoldLoops find_squares() { return {along<Fold::Sum, float, true>, across<Fold::Sum, float, true>}; }

}  // namespace
}  // namespace tensel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensel::cpu {

HWY_EXPORT(find_folds);
HWY_EXPORT(find_squares);

FoldLoops find_square_sum_loops() { return HWY_DYNAMIC_DISPATCH(find_squares)(); }

FoldLoops find_fold_loops(prim::Fold fold, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(find_folds)(fold, dtype);
}

}  // namespace tensel::cpu
#endif
