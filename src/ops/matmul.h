#pragma once

#include "tensel/ops/matmul.h"

namespace tensel {

/// The dimensions before those of the matrices.
inline Shape batch_of(const Tensor& x) { return x.shape().slice(0, x.shape().size() - 2); }

/// Writes or adds a finished `result` to `out`, under the rules of `matmul_out`.
void store_product(const Tensor& out, const Tensor& result, const MatmulOutOptions& options);

}  // namespace tensel
