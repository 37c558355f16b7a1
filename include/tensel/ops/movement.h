#pragma once

#include <vector>

#include "tensel/tensor.h"

namespace tensel {

// Operations that copy elements to new places. Indices are int64 or int32, and one that is
// negative or past the end is an IndexError.

TENSEL_API Tensor cat(const std::vector<Tensor>& tensors, int64_t dim = 0);
TENSEL_API Tensor stack(const std::vector<Tensor>& tensors, int64_t dim = 0);

/// `pad` holds the amounts before and after the last dimension, then those of the one before it,
/// and so on. A negative amount crops.
TENSEL_API Tensor constant_pad(const Tensor& x, const std::vector<int64_t>& pad, Scalar value = 0);

/// `result[i][j] = x[i][index[i][j]]` for `dim` 1, and likewise for any rank and `dim`.
TENSEL_API Tensor gather(const Tensor& x, int64_t dim, const Tensor& index);
/// The slices of `dim` that a vector of indices names.
TENSEL_API Tensor index_select(const Tensor& x, int64_t dim, const Tensor& index);

/// A copy of `x` with `result[i][index[i][j]] = source[i][j]` for `dim` 1. Of repeated indices the
/// last wins.
TENSEL_API Tensor scatter(const Tensor& x, int64_t dim, const Tensor& index,
                          const TensorOrScalar& source);
/// The same, adding in index order.
TENSEL_API Tensor scatter_add(const Tensor& x, int64_t dim, const Tensor& index,
                              const Tensor& source);

/// The coordinates of the elements that are not zero, as [count, x.dim()]. Its shape depends on
/// values, so inside a compiled function it is a TraceError.
TENSEL_API Tensor nonzero(const Tensor& x);

}  // namespace tensel
