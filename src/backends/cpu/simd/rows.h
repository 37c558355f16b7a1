#pragma once

#include <cstdint>

namespace tensel::cpu {

inline constexpr int64_t kMaxSoftmaxColumns = 256;
inline constexpr int64_t kMaxNormalizedRows = 16;

/// Rows that lie `step` elements apart.
template <class T>
struct Rows {
  T* first;
  int64_t step;

  T* operator[](int64_t row) const { return first + row * step; }
};

template <class T>
struct Normalization {
  Rows<const T> x;
  /// Either may be null.
  const T* weight;
  const T* bias;
  bool is_centered;
  double eps;
  /// Each stage takes all the rows in turn, so that short ones do not wait for their sums.
  int64_t rows;
  int64_t n;
};

/// The steps of the composites, each on one row of `n` adjacent elements. An output may be an
/// input.
template <class T>
struct RowLoops {
  /// NaN may be missed; the exponentials that follow bring it back.
  T (*largest)(const T* x, int64_t n);
  /// The logarithm of the sum of exp(x - largest). The largest term's 1 is kept out of the sum,
  /// where it would swallow small ones.
  T (*log_of_exponentials)(const T* x, T largest, int64_t n);
  /// Stores exp(x - shift), and returns the sum.
  T (*exponentials)(const T* x, T shift, T* y, int64_t n);
  /// y = (x - shift) * scale + offset.
  void (*affine)(const T* x, T shift, T scale, T offset, T* y, int64_t n);
  /// The index of the first NaN, or else of the first extreme element.
  int64_t (*argmax)(const T* x, int64_t n);
  int64_t (*argmin)(const T* x, int64_t n);
  /// Adds x to the totals, and stores them in y.
  void (*accumulate)(const T* x, double* totals, T* y, int64_t n);

  /// The softmax of each of `width` adjacent columns of `n` elements; steps are between rows.
  void (*softmax_columns)(const T* x, int64_t x_step, bool is_log, T* y, int64_t y_step, int64_t n,
                          int64_t width);

  void (*softmax_grad)(const T* gradient, const T* y, bool is_log, T* result, int64_t n);
  void (*softmax_grad_columns)(const T* gradient, const T* y, bool is_log, T* result, int64_t step,
                               int64_t n, int64_t width);
  void (*normalize)(const Normalization<T>& norm, Rows<T> y);
  void (*normalize_grad)(const Normalization<T>& norm, Rows<const T> gradient, Rows<T> result,
                         Rows<T> normalized);
};

template <class T>
RowLoops<T> row_loops();
template <>
RowLoops<float> row_loops();
template <>
RowLoops<double> row_loops();

}  // namespace tensel::cpu
