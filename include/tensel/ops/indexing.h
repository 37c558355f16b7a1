#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "tensel/tensor.h"

namespace tensel {

/// Python's `start:end:step`. `Slice{}` takes the whole dimension.
struct Slice {
  std::optional<int64_t> start = {};
  std::optional<int64_t> end = {};
  int64_t step = 1;
};
/// Python's `None`: a new dimension of size 1.
struct NewAxis {};
/// Python's `...`: as many whole dimensions as the other items leave.
struct Ellipsis {};

/// One item between the brackets. A tensor holds integer indices, or is a bool mask over as many
/// dimensions as it has. Negative indices count from the end; one out of range is an IndexError.
using IndexItem = std::variant<int64_t, Slice, NewAxis, Ellipsis, Tensor>;

/// Python's `x[items]`: `index(x, {Ellipsis{}, 0, Slice{1, 3}})`. It is a view unless an item is a
/// mask or a tensor with dimensions. In a compiled function a mask is a TraceError, and a tensor of
/// rank 0 gives a read-only copy in place of the view.
TENSEL_API Tensor index(const Tensor& x, const std::vector<IndexItem>& items);
/// Python's `x[items] = values`, with `values` broadcast to what `index` gives. Of repeated indices
/// the last wins, unless `accumulate` adds them all to `x`. It can be compiled with a mask if that
/// is the only tensor among the items and the values are the same for each place that it marks.
TENSEL_API const Tensor& index_put_(const Tensor& x, const std::vector<IndexItem>& items,
                                    const TensorOrScalar& values, bool accumulate = false);

/// A copy of `x` with `value`, a number or a tensor of rank 0, where the bool `mask` holds.
TENSEL_API Tensor masked_fill(const Tensor& x, const Tensor& mask, const TensorOrScalar& value);
/// The elements where `mask` holds, as a vector. Inside a compiled function it is a TraceError.
TENSEL_API Tensor masked_select(const Tensor& x, const Tensor& mask);

// These take int64 or int32 indices, and one that is negative or past the end is an IndexError.

/// A copy of `x` with `alpha` times slice `i` of `source` added to slice `index[i]` of `dim`.
TENSEL_API Tensor index_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source,
                            Scalar alpha = 1);
/// Writes slice `i` of `source` to slice `index[i]` of `dim`, in place.
TENSEL_API const Tensor& index_copy_(const Tensor& x, int64_t dim, const Tensor& index,
                                     const Tensor& source);
/// `gather` that broadcasts the other dimensions; over the flattened tensors with no `dim`.
TENSEL_API Tensor take_along_dim(const Tensor& x, const Tensor& indices,
                                 std::optional<int64_t> dim = {});
/// The rows of `weight` [count, size] that `indices` name. Row `padding_idx` gets no gradient.
TENSEL_API Tensor embedding(const Tensor& indices, const Tensor& weight,
                            std::optional<int64_t> padding_idx = {});
/// int64 zeros and ones along a new last dimension. With `num_classes` -1 its size is read from the
/// largest index, which inside a compiled function is a TraceError.
TENSEL_API Tensor one_hot(const Tensor& indices, int64_t num_classes = -1);

}  // namespace tensel
