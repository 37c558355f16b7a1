#pragma once

#include <string_view>

#include "onnx/operators/operator.h"
#include "ops/window.h"

// What the operators that slide a kernel over an image share.

namespace tensel::onnx {

/// The window that a node's attributes describe.
struct Sliding {
  prim::Window window;
  /// The padding after the input.
  Dims after;
};

enum class AutoPad : uint8_t { NotSet, SameUpper, SameLower, Valid };

/// Explicit pads beside it are an error.
AutoPad auto_pad_of(const Context& context);

/// An attribute with `count` values of at least `minimum`, which is also their default.
Dims spatial_attribute(const Context& context, std::string_view name, size_t count,
                       int64_t minimum);

/// The spatial sizes of `x`, which must be [N, C, spatial...].
Shape checked_spatial_shape(const Tensor& x);

/// The kernel, the strides, the dilations and the explicit pads, with no input or output yet.
Sliding read_sliding(const Context& context, const Shape& kernel);

/// The whole window over an input of those spatial sizes, after `auto_pad` and `ceil_mode`.
Sliding slide_over(const Context& context, const Shape& input, const Shape& kernel);

}  // namespace tensel::onnx
