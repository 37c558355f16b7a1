#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "core/check.h"
#include "ops/observer.h"
#include "ops/promotion.h"
#include "tensel/autodiff.h"
#include "tensel/compile.h"
#include "tensel/ops.h"

namespace tensel::composed {

using Tensors = std::vector<Tensor>;

void require_rank(std::string_view operation, std::string_view name, const Tensor& x, int64_t rank);
void require_shape(std::string_view operation, std::string_view name, const Tensor& x,
                   const Shape& shape);
/// Requires that broadcasting `x` with `shape` gives `shape`.
void require_broadcasts(std::string_view operation, std::string_view name, const Tensor& x,
                        const Shape& shape);

/// The size of `dim`, which is 1 for a tensor of rank 0.
int64_t size_along(std::string_view operation, const Tensor& x, int64_t dim);

/// `shape` with 1s in front, up to `rank` dimensions.
Shape padded_to_rank(const Shape& shape, size_t rank);

/// A vector viewed so that it broadcasts along `dim` of a tensor of `rank` dimensions.
Tensor along(const Tensor& vector, int64_t dim, int64_t rank);

/// The dtype that a composition computes in: float32 for the 16-bit floats, so that it rounds to
/// them only once.
constexpr DType working_dtype(DType dtype) {
  return dtype == float16 || dtype == bfloat16 ? float32 : dtype;
}
inline Tensor widened(const Tensor& x) { return x.to(working_dtype(x.dtype())); }

/// `body()`, fused if `subject` is so large that the passes saved outweigh the tracing.
Tensor fused_over(const Tensor& subject, FunctionRef<Tensor()> body);

/// The gradient for operand `which`, before the dimensions that it broadcasts along are summed.
using PointwiseGradient =
    std::function<Tensor(const Tensor& upstream, const Tensors& operands, size_t which)>;

/// An elementwise function with a gradient of its own, which is one pass in each direction and
/// saves only the operands. Both functions see widened tensors, and the result has the shape and
/// dtype of the first operand.
Tensor pointwise(const char* operation, const Tensors& operands,
                 FunctionRef<Tensor(const Tensors&)> value, PointwiseGradient gradient);

/// The same for one operand.
template <class Value, class Gradient>
Tensor pointwise_unary(const char* operation, const Tensor& x, Value value, Gradient gradient) {
  return pointwise(
      operation, {x}, [&](const Tensors& operands) { return value(operands[0]); },
      [gradient](const Tensor& upstream, const Tensors& operands, size_t) {
        return gradient(upstream, operands[0]);
      });
}

/// `log(1 + exp(-|x|))`: what `softplus(x)` adds to `relu(x)`.
inline Tensor softplus_excess(const Tensor& x) { return log1p(exp(-abs(x))); }

}  // namespace tensel::composed
