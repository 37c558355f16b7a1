#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/check.h"
#include "onnx/operators/operator.h"
#include "tensel/function_ref.h"
#include "tensel/ops.h"

// Checked readings of a node's inputs and attributes, for the operators on plain tensors.

namespace tensel::onnx {

/// A family of dtypes that an operator takes. `Index` is int32 and int64.
enum class Takes : uint8_t { Anything, Numbers, Floats, Integers, Index, Bool };

const Tensor& typed_input(const Context& context, size_t index, Takes takes);
const Tensor& ranked_input(const Context& context, size_t index, int64_t rank,
                           Takes takes = Takes::Anything);
/// An input that must have the dtype of `model`, since ONNX never promotes.
const Tensor& input_like(const Context& context, size_t index, const Tensor& model);
/// The same for an input of one element, as rank 0. Undefined if absent.
Tensor scalar_input_like(const Context& context, size_t index, const Tensor& model);

/// The value of an integer host input of one element.
int64_t host_int(const Context& context, size_t index);
/// The values of an integer host input of rank 0 or 1.
std::vector<int64_t> host_list(const Context& context, size_t index);
/// A list that older versions give as an attribute, and newer ones as a host input.
std::optional<std::vector<int64_t>> attribute_or_input(const Context& context,
                                                       std::string_view name, size_t index);
/// The value of an input that has one element and is the same on every run.
std::optional<Scalar> constant_scalar(const Context& context, size_t index);

/// `axis` as an index in [0, rank).
int64_t resolve_axis(int64_t axis, int64_t rank);
/// The same for each, in their order. Repeats are an error.
Dims resolve_axes(const Dims& axes, int64_t rank);
/// The attribute `axis`, resolved.
int64_t axis_attribute(const Context& context, int64_t rank, std::optional<int64_t> fallback);
/// 0 to `count` - 1.
Dims first_axes(size_t count);

/// What `draw` returns. If the node has a `seed`, that is the same on every run, and the process's
/// generator is left as it was.
Tensor drawn(const Context& context, FunctionRef<Tensor()> draw);

/// A view of `x` that runs backwards along `axis`.
inline Tensor reversed(const Tensor& x, int64_t axis) { return x.slice(axis, {}, {}, -1); }
/// `x` with `before` and `after` more elements of `value` along `axis`. A negative amount crops.
Tensor pad_axis(const Tensor& x, int64_t axis, int64_t before, int64_t after, Scalar value = 0);

}  // namespace tensel::onnx
