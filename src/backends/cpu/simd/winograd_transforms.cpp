#include "backends/cpu/simd/winograd_transforms.h"

#include "backends/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/winograd_transforms.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensel::cpu::HWY_NAMESPACE {
namespace {

template <size_t kRows, size_t kColumns>
struct Matrix {
  static constexpr size_t rows = kRows;
  static constexpr size_t columns = kColumns;
  float at[kRows][kColumns];

  constexpr Matrix<kColumns, kRows> transposed() const {
    Matrix<kColumns, kRows> result{};
    for (size_t i = 0; i < kRows; ++i) {
      for (size_t j = 0; j < kColumns; ++j) result.at[j][i] = at[i][j];
    }
    return result;
  }
};

// For the interpolation points 0, 1, -1 and infinity, and for those with 2 and -2.
constexpr Matrix<4, 4> kImage2{{{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, 1, 0, -1}}};
constexpr Matrix<4, 3> kWeight2{{{1, 0, 0}, {0.5F, 0.5F, 0.5F}, {0.5F, -0.5F, 0.5F}, {0, 0, 1}}};
constexpr Matrix<2, 4> kResult2{{{1, 1, 1, 0}, {0, 1, -1, -1}}};
constexpr Matrix<6, 6> kImage4{{{4, 0, -5, 0, 1, 0},
                                {0, -4, -4, 1, 1, 0},
                                {0, 4, -4, -1, 1, 0},
                                {0, -2, -1, 2, 1, 0},
                                {0, 2, -1, -2, 1, 0},
                                {0, 4, 0, -5, 0, 1}}};
constexpr Matrix<6, 3> kWeight4{{{1.0F / 4, 0, 0},
                                 {-1.0F / 6, -1.0F / 6, -1.0F / 6},
                                 {-1.0F / 6, 1.0F / 6, -1.0F / 6},
                                 {1.0F / 24, 1.0F / 12, 1.0F / 6},
                                 {1.0F / 24, -1.0F / 12, 1.0F / 6},
                                 {0, 0, 1}}};
constexpr Matrix<4, 6> kResult4{
    {{1, 1, 1, 1, 1, 0}, {0, 1, -1, 2, -2, 0}, {0, 1, 1, 4, 4, 0}, {0, 1, -1, 8, -8, 1}}};

/// The sum of `factors` times `values`. The factors are constants, so zeros and ones cost nothing.
template <size_t kCount>
HWY_INLINE Vec<float> combine(const float (&factors)[kCount], const Vec<float> (&values)[kCount]) {
  Vec<float> sum = values[0];
  bool is_first = true;
  HWY_UNROLL(6)
  for (size_t step = 1; step <= kCount; ++step) {
    const float factor = factors[kCount - step];
    const Vec<float> value = values[kCount - step];
    if (factor == 0) continue;
    if (is_first) {
      sum = factor == 1 ? value : value * splat(factor);
    } else {
      sum = factor == 1    ? sum + value
            : factor == -1 ? sum - value
                           : hn::MulAdd(value, splat(factor), sum);
    }
    is_first = false;
  }
  return sum;
}

/// M X M', where M is the matrix or its transpose.
template <const auto& kMatrix, bool kIsTransposed>
HWY_FLATTEN void transform(Grid from, Grid to, int64_t channels) {
  static constexpr auto kFactors = [] {
    if constexpr (kIsTransposed) {
      return kMatrix.transposed();
    } else {
      return kMatrix;
    }
  }();
  constexpr int64_t kIn = kFactors.columns;
  constexpr int64_t kOut = kFactors.rows;
  for_each_vector<float>(0, channels, [&](int64_t channel, auto access) HWY_ATTR {
    Vec<float> half[kOut][kIn];
    HWY_UNROLL(1)
    for (int64_t j = 0; j < kIn; ++j) {
      Vec<float> column[kIn];
      HWY_UNROLL(6)
      for (int64_t i = 0; i < kIn; ++i)
        column[i] = access.load(from.data + i * from.row_step + j * from.column_step + channel);
      HWY_UNROLL(6)
      for (int64_t i = 0; i < kOut; ++i) half[i][j] = combine(kFactors.at[i], column);
    }
    HWY_UNROLL(1)
    for (int64_t i = 0; i < kOut; ++i) {
      HWY_UNROLL(6)
      for (int64_t j = 0; j < kOut; ++j)
        access.store(combine(kFactors.at[j], half[i]),
                     to.data + i * to.row_step + j * to.column_step + channel);
    }
  });
}

template <const auto& kImage, const auto& kWeight, const auto& kResult>
WinogradTransforms transforms_of() {
  return {transform<kImage, false>, transform<kWeight, false>, transform<kResult, true>,
          transform<kResult, false>, transform<kWeight, true>};
}

WinogradTransforms find_transforms(int64_t m) {
  return m == 2 ? transforms_of<kImage2, kWeight2, kResult2>()
                : transforms_of<kImage4, kWeight4, kResult4>();
}

}  // namespace
}  // namespace tensel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensel::cpu {

HWY_EXPORT(find_transforms);

WinogradTransforms winograd_transforms(int64_t m) {
  return HWY_DYNAMIC_DISPATCH(find_transforms)(m);
}

}  // namespace tensel::cpu
#endif
