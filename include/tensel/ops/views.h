#pragma once

#include <optional>
#include <vector>

#include "tensel/tensor.h"

namespace tensel {

// Each result shares the memory of `x`, unless a comment says otherwise.

/// One size may be -1. Copies if no strides can express the new shape.
TENSEL_API Tensor reshape(const Tensor& x, const Shape& shape);
/// `reshape` for callers who rely on shared memory. Kernels choose their results' strides, so a
/// view that PyTorch allows may not exist here; then the copy is read-only, and no write is lost.
TENSEL_API Tensor view(const Tensor& x, const Shape& shape);
/// Copies when `reshape` would.
TENSEL_API Tensor flatten(const Tensor& x, int64_t start_dim = 0, int64_t end_dim = -1);
TENSEL_API Tensor unflatten(const Tensor& x, int64_t dim, const Shape& sizes);
/// Drops those of `dims` whose size is 1; of all dimensions if `dims` is empty.
TENSEL_API Tensor squeeze(const Tensor& x, const IntList& dims = {});
TENSEL_API Tensor unsqueeze(const Tensor& x, int64_t dim);

TENSEL_API Tensor permute(const Tensor& x, const Dims& dims);
TENSEL_API Tensor transpose(const Tensor& x, int64_t dim0, int64_t dim1);
/// Transposes a tensor of at most two dimensions.
TENSEL_API Tensor t(const Tensor& x);
TENSEL_API Tensor movedim(const Tensor& x, int64_t source, int64_t destination);

/// Broadcasts to `shape`, in which -1 keeps a size.
TENSEL_API Tensor expand(const Tensor& x, const Shape& shape);

/// Python's `start:end:step` along `dim`: bounds are clamped, and the step may be negative.
TENSEL_API Tensor slice(const Tensor& x, int64_t dim, std::optional<int64_t> start,
                        std::optional<int64_t> end = {}, int64_t step = 1);
/// Like `slice`, but a range that does not fit is an IndexError.
TENSEL_API Tensor narrow(const Tensor& x, int64_t dim, int64_t start, int64_t length);
TENSEL_API Tensor select(const Tensor& x, int64_t dim, int64_t index);

/// Consecutive parts whose sizes add up to the size of `dim`.
TENSEL_API std::vector<Tensor> split_with_sizes(const Tensor& x, const std::vector<int64_t>& sizes,
                                                int64_t dim = 0);
/// Parts of `size`; the last may be smaller.
TENSEL_API std::vector<Tensor> split(const Tensor& x, int64_t size, int64_t dim = 0);
/// At most `chunks` parts of equal size; the last may be smaller.
TENSEL_API std::vector<Tensor> chunk(const Tensor& x, int64_t chunks, int64_t dim = 0);
/// Each index of `dim`, with that dimension dropped.
TENSEL_API std::vector<Tensor> unbind(const Tensor& x, int64_t dim = 0);

}  // namespace tensel
