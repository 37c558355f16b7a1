#pragma once

#include <initializer_list>
#include <string_view>

#include "primitives/opcode.h"
#include "tensel/tensor.h"

namespace tensel {

enum class Kind : uint8_t { Bool, Integer, Float };

constexpr Kind kind_of(DType dtype) {
  return is_floating_point(dtype) ? Kind::Float : dtype == bool_ ? Kind::Bool : Kind::Integer;
}

using Operands = std::initializer_list<TensorOrScalar>;

/// PyTorch's rule: tensors with dimensions decide, and tensors of rank 0, then numbers, count only
/// if they are of a higher kind.
DType promote(Operands operands);

/// Throws a ValueError if `dtype` cannot hold `value`.
void require_fits(std::string_view operation, Scalar value, DType dtype);
void require_floating(std::string_view operation, const Tensor& x);

/// For a shape that `x` is known to broadcast to.
Tensor broadcast_to(const Tensor& x, const Shape& shape);

/// Converts the operands to `dtype`, broadcasts them and applies `op`.
Tensor elementwise(Op op, DType dtype, Operands operands);

/// The same for two floating-point tensors of one dtype, as gradient rules have them.
inline Tensor elementwise(Op op, const Tensor& a, const Tensor& b) {
  return elementwise(op, a.dtype(), {a, b});
}

}  // namespace tensel
