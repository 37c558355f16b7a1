#pragma once

#include "tensel/tensor.h"

namespace tensel {

/// `x` itself if its dimensions nest in `order` with no gaps, and else such a copy.
Tensor dense_in_order(const Tensor& x, const Dims& order);

/// Along `axis`, element j is the sum over t of `weights[t][j] * x[places[t][j]]`. `x` is float32
/// or float64, and the tables have one shape, with at least one row. The places must be in range.
Tensor blend(const Tensor& x, int64_t axis, const Tensor& places, const Tensor& weights);

// For callers whose negative indices count from the end, as Python's and ONNX's do.

Tensor gather_wrapping(const Tensor& x, int64_t dim, const Tensor& index);
Tensor index_select_wrapping(const Tensor& x, int64_t dim, const Tensor& index);

/// The indices as int64, none negative. One that is out of range stays as it is, for the error.
Tensor wrapped_indices(const Tensor& indices, int64_t size);

}  // namespace tensel
