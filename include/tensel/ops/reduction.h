#pragma once

#include <optional>

#include "tensel/tensor.h"

namespace tensel {

// An empty list of dimensions means all of them. NaN comes through, and counts as the largest
// value where there is an order.

/// Integers and bool give int64, as in `prod` and `cumsum`. Partial sums are kept in float64, so
/// the error does not grow with the length.
TENSEL_API Tensor sum(const Tensor& x, const IntList& dims = {}, bool keepdim = false);
TENSEL_API Tensor mean(const Tensor& x, const IntList& dims = {}, bool keepdim = false);
TENSEL_API Tensor prod(const Tensor& x, const IntList& dims = {}, bool keepdim = false);
/// Ties share the gradient evenly.
TENSEL_API Tensor amax(const Tensor& x, const IntList& dims = {}, bool keepdim = false);
TENSEL_API Tensor amin(const Tensor& x, const IntList& dims = {}, bool keepdim = false);
TENSEL_API Tensor any(const Tensor& x, const IntList& dims = {}, bool keepdim = false);
TENSEL_API Tensor all(const Tensor& x, const IntList& dims = {}, bool keepdim = false);
/// Sums away what broadcasting `shape` to the shape of `x` would add.
TENSEL_API Tensor sum_to_size(const Tensor& x, const Shape& shape);

/// The first index of the extreme value, or of a NaN; into the flattened tensor with no `dim`.
TENSEL_API Tensor argmax(const Tensor& x, std::optional<int64_t> dim = {}, bool keepdim = false);
TENSEL_API Tensor argmin(const Tensor& x, std::optional<int64_t> dim = {}, bool keepdim = false);

struct ValuesAndIndices {
  Tensor values;
  Tensor indices;
};

inline Tensor max(const Tensor& x) { return amax(x); }
inline Tensor min(const Tensor& x) { return amin(x); }
/// The gradient goes to the returned index alone.
TENSEL_API ValuesAndIndices max(const Tensor& x, int64_t dim, bool keepdim = false);
TENSEL_API ValuesAndIndices min(const Tensor& x, int64_t dim, bool keepdim = false);

/// Sorted, with equal values in their original order.
TENSEL_API ValuesAndIndices topk(const Tensor& x, int64_t k, int64_t dim = -1, bool largest = true);
TENSEL_API ValuesAndIndices sort(const Tensor& x, int64_t dim = -1, bool descending = false);
TENSEL_API Tensor argsort(const Tensor& x, int64_t dim = -1, bool descending = false);

TENSEL_API Tensor cumsum(const Tensor& x, int64_t dim);
TENSEL_API Tensor cumprod(const Tensor& x, int64_t dim);

}  // namespace tensel
