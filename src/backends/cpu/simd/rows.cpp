#include "backends/cpu/simd/rows.h"

#include <array>
#include <cmath>

#include "backends/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/rows.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/exponential-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensel::cpu::HWY_NAMESPACE {
namespace {

/// The sum of each `term(index, access)` over a row, in blocks whose sums are added in float64.
template <class T, class... Terms>
HWY_INLINE std::array<double, sizeof...(Terms)> sums_over(int64_t n, const Terms&... terms) {
  constexpr int64_t kBlock = 1024;
  constexpr size_t kCount = sizeof...(Terms);
  std::array<double, kCount> totals{};
  const auto add = [&](Vec<T>* sums, int64_t i, auto access) HWY_ATTR {
    ((*sums = *sums + access.or_else(terms(i, access), splat<T>(0)), ++sums), ...);
  };
  for (int64_t begin = 0; begin < n; begin += kBlock) {
    const int64_t end = std::min(begin + kBlock, n);
    Vec<T> even[kCount];
    Vec<T> odd[kCount];
    for (size_t k = 0; k < kCount; ++k) even[k] = odd[k] = splat<T>(0);
    int64_t i = begin;
    for (; i + 2 * kLanes<T> <= end; i += 2 * kLanes<T>) {
      add(even, i, Whole{});
      add(odd, i + kLanes<T>, Whole{});
    }
    for_each_vector<T>(i, end,
                       [&](int64_t index, auto access) HWY_ATTR { add(even, index, access); });
    HWY_UNROLL(4)
    for (size_t k = 0; k < kCount; ++k) totals[k] += sum_of_lanes(even[k] + odd[k]);
  }
  return totals;
}

template <class T, class Term>
HWY_INLINE double sum_over(int64_t n, const Term& term) {
  return sums_over<T>(n, term)[0];
}

template <class T, class Term>
HWY_INLINE T largest_over(int64_t n, const Term& term) {
  const Vec<T> lowest = splat<T>(-kInfinity);
  Vec<T> best = lowest;
  for_each_vector<T>(0, n, [&](int64_t i, auto access) HWY_ATTR {
    best = hn::Max(best, access.or_else(term(i, access), lowest));
  });
  return extreme_lane<true, T>(best);
}

template <class T>
HWY_FLATTEN T largest(const T* x, int64_t n) {
  return largest_over<T>(n, [&](int64_t i, auto access) HWY_ATTR { return access.load(x + i); });
}

template <class T>
HWY_FLATTEN T log_of_exponentials(const T* x, T largest, int64_t n) {
  Vec<T> ties = splat<T>(0);
  const double others = sum_over<T>(n, [&](int64_t i, auto access) HWY_ATTR {
    const Vec<T> shifted = access.or_else(access.load(x + i) - splat(largest), splat<T>(-1));
    const auto is_largest = hn::Eq(shifted, splat<T>(0));
    ties = ties + hn::IfThenElseZero(is_largest, splat<T>(1));
    return hn::IfThenZeroElse(is_largest, normal_exp_of_negative(shifted));
  });
  return std::log1p(static_cast<T>(others + (sum_of_lanes(ties) - 1)));
}

template <class T>
HWY_FLATTEN T exponentials(const T* x, T shift, T* y, int64_t n) {
  return static_cast<T>(sum_over<T>(n, [&](int64_t i, auto access) HWY_ATTR {
    const Vec<T> term = normal_exp_of_negative(access.load(x + i) - splat(shift));
    access.store(term, y + i);
    return term;
  }));
}

template <class T>
HWY_FLATTEN void affine(const T* x, T shift, T scale, T offset, T* y, int64_t n) {
  for_each_vector<T>(0, n, [&](int64_t i, auto access) HWY_ATTR {
    access.store(hn::MulAdd(access.load(x + i) - splat(shift), splat(scale), splat(offset)), y + i);
  });
}

/// A block that holds nothing better costs one comparison a vector, which a NaN fails too.
template <class T, bool kIsMax>
HWY_FLATTEN int64_t place_of_extreme(const T* x, int64_t n) {
  constexpr int64_t kBlock = 4 * kLanes<T>;
  const Tag<T> tag;
  const auto by_scalars = [&](int64_t place) {
    for (int64_t i = place + 1; i < n && !std::isnan(x[place]); ++i)
      place = (kIsMax ? x[i] <= x[place] : x[i] >= x[place]) ? place : i;
    return place;
  };
  if (n < kLanes<T>) return by_scalars(0);
  // A vector that would pass the end is moved back.
  const auto start = [&](int64_t i) { return std::min(i, n - kLanes<T>); };
  const auto values = [&](int64_t i)
                          HWY_ATTR { return kIsMax ? load(x + i) : hn::Neg(load(x + i)); };
  int64_t place = 0;
  Vec<T> best = splat<T>(-kInfinity);
  for (int64_t block = 0; block < n; block += kBlock) {
    for (; block + kBlock <= n; block += kBlock) {
      auto stays = hn::Le(values(block), best);
      HWY_UNROLL(3)
      for (int64_t i = kLanes<T>; i < kBlock; i += kLanes<T>)
        stays = hn::And(stays, hn::Le(values(block + i), best));
      if (!hn::AllTrue(tag, stays)) break;
    }
    Vec<T> better = best;
    for (int64_t i = 0; i < kBlock; i += kLanes<T>)
      better = maximum(better, values(start(block + i)));
    if (!hn::AllFalse(tag, hn::IsNaN(better))) return by_scalars(block);
    if (!hn::AllTrue(tag, hn::Le(better, best))) place = block;
    best = splat(extreme_lane<true, T>(better));
  }
  while (hn::AllFalse(tag, hn::Eq(values(start(place)), best))) place += kLanes<T>;
  return start(place) + hn::FindFirstTrue(tag, hn::Eq(values(start(place)), best));
}

template <class T>
void accumulate(const T* x, double* __restrict totals, T* y, int64_t n) {
  for (int64_t i = 0; i < n; ++i) y[i] = static_cast<T>(totals[i] += x[i]);
}

template <class T>
HWY_FLATTEN void softmax_columns(const T* x, int64_t x_step, bool is_log, T* y, int64_t y_step,
                                 int64_t n, int64_t width) {
  constexpr int64_t kBlock = 256;
  T shifts[kMaxSoftmaxColumns];
  T totals[kMaxSoftmaxColumns];
  T block_totals[kMaxSoftmaxColumns];
  // For the logarithm, the totals leave out the terms that are 1, which are counted apart.
  T ties[kMaxSoftmaxColumns];
  const auto each = [&](const auto& body) HWY_ATTR { for_each_vector<T>(0, width, body); };
  each([&](int64_t j, auto access) HWY_ATTR {
    store(access.load(x + j), shifts + j);
    store(splat<T>(0), totals + j);
    store(splat<T>(-1), ties + j);
  });
  for (int64_t i = 1; i < n; ++i) {
    each([&](int64_t j, auto access) HWY_ATTR {
      store(hn::Max(load(shifts + j), access.load(x + i * x_step + j)), shifts + j);
    });
  }
  for (int64_t i = 0; i < n; ++i) {
    const bool starts_block = i % kBlock == 0;
    const bool ends_block = (i + 1) % kBlock == 0 || i + 1 == n;
    each([&](int64_t j, auto access) HWY_ATTR {
      const Vec<T> shifted = access.load(x + i * x_step + j) - load(shifts + j);
      Vec<T> term = normal_exp_of_negative(shifted);
      access.store(is_log ? shifted : term, y + i * y_step + j);
      if (is_log) {
        const auto is_largest = hn::Eq(shifted, splat<T>(0));
        store(load(ties + j) + hn::IfThenElseZero(is_largest, term), ties + j);
        term = hn::IfThenZeroElse(is_largest, term);
      }
      const Vec<T> sum = starts_block ? term : load(block_totals + j) + term;
      store(ends_block ? load(totals + j) + sum : sum, (ends_block ? totals : block_totals) + j);
    });
  }
  for (int64_t j = 0; j < width; j += kLanes<T>)
    store(is_log ? log1p(load(totals + j) + load(ties + j)) : splat<T>(1) / load(totals + j),
          totals + j);
  for (int64_t i = 0; i < n; ++i, y += y_step) {
    each([&](int64_t j, auto access) HWY_ATTR {
      access.store(
          is_log ? access.load(y + j) - load(totals + j) : access.load(y + j) * load(totals + j),
          y + j);
    });
  }
}

/// `total` is the sum of the gradients, each times its `y` unless `is_log`.
template <class V>
HWY_INLINE V softmax_slope(V gradient, V y, V total, bool is_log) {
  return is_log ? hn::NegMulAdd(normal_exp_of_negative(y), total, gradient)
                : y * (gradient - total);
}

template <class T>
HWY_FLATTEN void softmax_grad(const T* gradient, const T* y, bool is_log, T* result, int64_t n) {
  const Vec<T> total = splat(static_cast<T>(sum_over<T>(n, [&](int64_t i, auto access) HWY_ATTR {
    return is_log ? access.load(gradient + i) : access.load(gradient + i) * access.load(y + i);
  })));
  for_each_vector<T>(0, n, [&](int64_t i, auto access) HWY_ATTR {
    access.store(softmax_slope(access.load(gradient + i), access.load(y + i), total, is_log),
                 result + i);
  });
}

template <class T>
HWY_FLATTEN void softmax_grad_columns(const T* gradient, const T* y, bool is_log, T* result,
                                      int64_t step, int64_t n, int64_t width) {
  double sums[kMaxSoftmaxColumns] = {};
  for (int64_t i = 0; i < n * step; i += step) {
    for (int64_t j = 0; j < width; ++j) sums[j] += gradient[i + j] * (is_log ? 1 : y[i + j]);
  }
  T totals[kMaxSoftmaxColumns];
  std::copy_n(sums, kMaxSoftmaxColumns, totals);
  for (int64_t i = 0; i < n * step; i += step) {
    for_each_vector<T>(0, width, [&](int64_t j, auto access) HWY_ATTR {
      access.store(softmax_slope(access.load(gradient + i + j), access.load(y + i + j),
                                 load(totals + j), is_log),
                   result + i + j);
    });
  }
}

/// The mean is kept in two parts and the variance is taken around it, so that a large common
/// offset cancels nothing.
template <class T>
struct Moments {
  T mean[kMaxNormalizedRows];
  T mean_error[kMaxNormalizedRows];
  T inverse_deviation[kMaxNormalizedRows];

  HWY_INLINE explicit Moments(const Normalization<T>& norm) {
    const double share = 1 / static_cast<double>(norm.n);
    for (int64_t row = 0; row < norm.rows; ++row) {
      const auto element = [x = norm.x[row]](int64_t i, auto access)
                               HWY_ATTR { return access.load(x + i); };
      mean[row] = norm.is_centered ? static_cast<T>(sum_over<T>(norm.n, element) * share) : 0;
    }
    double variances[kMaxNormalizedRows] = {};
    for (int64_t row = 0; row < norm.rows; ++row) {
      const auto deviation = [x = norm.x[row], center = mean[row]](int64_t i, auto access)
                                 HWY_ATTR { return access.load(x + i) - splat(center); };
      const auto [rest, squares] =
          sums_over<T>(norm.n, deviation, [&](int64_t i, auto access) HWY_ATTR {
            return deviation(i, access) * deviation(i, access);
          });
      const double error = norm.is_centered ? rest * share : 0;
      mean_error[row] = static_cast<T>(error);
      variances[row] = std::max(squares * share - error * error, 0.0);
    }
    for (int64_t row = 0; row < norm.rows; ++row)
      inverse_deviation[row] = static_cast<T>(1 / std::sqrt(variances[row] + norm.eps));
  }

  /// Gives the function that normalises a vector of that row.
  HWY_INLINE auto of_row(int64_t row) const {
    return [center = mean[row], error = mean_error[row], scale = inverse_deviation[row]](Vec<T> x)
               HWY_ATTR { return (x - splat(center) - splat(error)) * splat(scale); };
  }
};

template <class T>
HWY_FLATTEN void normalize(const Normalization<T>& norm, Rows<T> result) {
  const Moments<T> moments(norm);
  const T* weight = norm.weight;
  const T* bias = norm.bias;
  for (int64_t row = 0; row < norm.rows; ++row) {
    const auto standardize = moments.of_row(row);
    const T* x = norm.x[row];
    T* y = result[row];
    for_each_vector<T>(0, norm.n, [&](int64_t i, auto access) HWY_ATTR {
      Vec<T> value = standardize(access.load(x + i));
      if (weight != nullptr)
        value = hn::MulAdd(value, access.load(weight + i),
                           bias != nullptr ? access.load(bias + i) : splat<T>(0));
      access.store(value, y + i);
    });
  }
}

template <class T>
HWY_FLATTEN void normalize_grad(const Normalization<T>& norm, Rows<const T> gradient,
                                Rows<T> result, Rows<T> normalized) {
  const Moments<T> moments(norm);
  const double share = 1 / static_cast<double>(norm.n);
  const auto weighted_row = [&](int64_t row) HWY_ATTR {
    return [g = gradient[row], weight = norm.weight](int64_t i, auto access) HWY_ATTR {
      return weight != nullptr ? access.load(g + i) * access.load(weight + i) : access.load(g + i);
    };
  };
  T means[kMaxNormalizedRows];
  T projections[kMaxNormalizedRows];
  for (int64_t row = 0; row < norm.rows; ++row) {
    const auto standardize = moments.of_row(row);
    const auto weighted = weighted_row(row);
    const T* x = norm.x[row];
    const auto [total, along] =
        sums_over<T>(norm.n, weighted, [&](int64_t i, auto access) HWY_ATTR {
          return weighted(i, access) * standardize(access.load(x + i));
        });
    means[row] = static_cast<T>(norm.is_centered ? total * share : 0);
    projections[row] = static_cast<T>(along * share);
  }
  for (int64_t row = 0; row < norm.rows; ++row) {
    const auto standardize = moments.of_row(row);
    const auto weighted = weighted_row(row);
    const T* x = norm.x[row];
    const Vec<T> mean = splat(means[row]);
    const Vec<T> projection = splat(projections[row]);
    const Vec<T> scale = splat(moments.inverse_deviation[row]);
    for_each_vector<T>(0, norm.n, [&](int64_t i, auto access) HWY_ATTR {
      const Vec<T> value = standardize(access.load(x + i));
      access.store(hn::NegMulAdd(value, projection, weighted(i, access) - mean) * scale,
                   result[row] + i);
      access.store(value, normalized[row] + i);
    });
  }
}

template <class T>
RowLoops<T> make_rows() {
  return {largest<T>,
          log_of_exponentials<T>,
          exponentials<T>,
          affine<T>,
          place_of_extreme<T, true>,
          place_of_extreme<T, false>,
          accumulate<T>,
          softmax_columns<T>,
          softmax_grad<T>,
          softmax_grad_columns<T>,
          normalize<T>,
          normalize_grad<T>};
}

RowLoops<float> make_rows_f32() { return make_rows<float>(); }
RowLoops<double> make_rows_f64() { return make_rows<double>(); }

}  // namespace
}  // namespace tensel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensel::cpu {

HWY_EXPORT(make_rows_f32);
HWY_EXPORT(make_rows_f64);

template <>
RowLoops<float> row_loops() {
  return HWY_DYNAMIC_DISPATCH(make_rows_f32)();
}
template <>
RowLoops<double> row_loops() {
  return HWY_DYNAMIC_DISPATCH(make_rows_f64)();
}

}  // namespace tensel::cpu
#endif
