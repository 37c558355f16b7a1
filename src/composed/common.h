#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "composed/planned.h"
#include "core/check.h"
#include "ops/observer.h"
#include "ops/promotion.h"
#include "tensel/autodiff.h"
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

/// Orders the axes of a resizing. The last is the slowest to look up in, so its turn comes while
/// the image is smallest.
constexpr int64_t resizing_rank(int64_t dim, bool shrinks) {
  return shrinks ? dim - 2 * int64_t{kMaxRank} : -dim;
}

/// The dtype that a composition computes in: float32 for the 16-bit floats, so that it rounds to
/// them only once.
constexpr DType working_dtype(DType dtype) {
  return dtype == float16 || dtype == bfloat16 ? float32 : dtype;
}
inline Tensor widened(const Tensor& x) { return x.to(working_dtype(x.dtype())); }

/// The numbers that an elementwise function is defined with.
using Constants = std::array<double, 3>;

/// An elementwise function with a gradient of its own, which is one pass in each direction and
/// saves only the operands. Both functions see widened tensors.
struct Pointwise {
  const char* operation;
  Tensor (*value)(const Tensors& operands, const Constants& constants);
  /// For operand `which`, before the dimensions that it broadcasts along are summed.
  Tensor (*gradient)(const Tensor& upstream, const Tensors& operands, size_t which,
                     const Constants& constants);

  /// The result has the shape and dtype of the first operand.
  Tensor operator()(const Tensors& operands, const Constants& constants = {}) const;
};

/// The same for one operand: `value(x, numbers...)` and `gradient(upstream, x, numbers...)`.
template <class Value, class Gradient, std::same_as<double>... Numbers>
Tensor pointwise_unary(const char* operation, const Tensor& x, Value /*value*/,
                       Gradient /*gradient*/, Numbers... numbers) {
  return [&]<size_t... I>(std::index_sequence<I...>) {
    return Pointwise{
        operation,
        [](const Tensors& in, [[maybe_unused]] const Constants& c) {
          return Value()(in[0], c[I]...);
        },
        [](const Tensor& upstream, const Tensors& in, size_t, [[maybe_unused]] const Constants& c) {
          return Gradient()(upstream, in[0], c[I]...);
        }}({x}, {numbers...});
  }(std::index_sequence_for<Numbers...>());
}

/// `log(1 + exp(-|x|))`: what `softplus(x)` adds to `relu(x)`.
inline Tensor softplus_excess(const Tensor& x) { return log1p(exp(-abs(x))); }

}  // namespace tensel::composed
