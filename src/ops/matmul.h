#pragma once

#include "tensel/ops/matmul.h"

namespace tensel {

/// Writes or adds a finished `result` to `out`, under the rules of `matmul_out`.
void store_product(const Tensor& out, const Tensor& result, const MatmulOutOptions& options);

}  // namespace tensel
