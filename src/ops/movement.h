#pragma once

#include "tensel/tensor.h"

// For callers whose negative indices count from the end, as Python's and ONNX's do.

namespace tensel {

Tensor gather_wrapping(const Tensor& x, int64_t dim, const Tensor& index);
Tensor index_select_wrapping(const Tensor& x, int64_t dim, const Tensor& index);

/// The indices as int64, none negative. One that is out of range stays as it is, for the error.
Tensor wrapped_indices(const Tensor& indices, int64_t size);

}  // namespace tensel
