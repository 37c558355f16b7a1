#pragma once

#include "primitives/primitive.h"
#include "tensel/tensor.h"

namespace tensel {

/// `x` itself if its dimensions nest in `order` with no gaps, and else such a copy.
Tensor dense_in_order(const Tensor& x, const Dims& order);

/// `x` with size 1 in each dimension along which it is broadcast, other than `kept`.
Tensor without_repeats(Tensor x, int64_t kept = -1);

/// Along `axis`, element j is the sum over t of `weights[t][j] * x[places[t][j]]`. `x` is float32
/// or float64, and the tables have one shape, with at least one row. The places must be in range.
Tensor blend(const Tensor& x, int64_t axis, const Tensor& places, const Tensor& weights);

/// As `scatter_add`, with a Prod, Max or Min for the sum. The index is int64.
Tensor scatter_fold(const Tensor& x, int64_t axis, const Tensor& index, const Tensor& source,
                    prim::Fold fold);

// For callers whose negative indices count from the end, as Python's and ONNX's do.

Tensor gather_wrapping(const Tensor& x, int64_t dim, const Tensor& index);
Tensor index_select_wrapping(const Tensor& x, int64_t dim, const Tensor& index);

/// The indices as int64, none negative. One that is out of range stays as it is, for the error.
Tensor wrapped_indices(const Tensor& indices, int64_t size);

}  // namespace tensel
