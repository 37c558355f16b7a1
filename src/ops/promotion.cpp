#include "ops/promotion.h"

#include <algorithm>
#include <array>

#include "backends/backend.h"
#include "core/check.h"
#include "core/element.h"
#include "ops/apply.h"

namespace tensel {

DType promote(Operands operands) {
  std::array<std::optional<DType>, 3> tiers;
  for (const TensorOrScalar& operand : operands) {
    const Tensor* tensor = operand.tensor();
    const DType number = operand.scalar().dtype();
    const DType dtype = tensor != nullptr   ? tensor->dtype()
                        : number == float64 ? float32
                        : number == bool_   ? bool_
                                            : int64;
    std::optional<DType>& tier = tiers[tensor == nullptr ? 2 : tensor->dim() == 0 ? 1 : 0];
    tier = tier && *tier != dtype ? promote_types(*tier, dtype) : dtype;
  }
  std::optional<DType> result;
  for (const std::optional<DType>& tier : tiers) {
    if (tier && (!result || kind_of(*tier) > kind_of(*result))) result = tier;
  }
  return result.value_or(float32);
}

void require_fits(std::string_view operation, Scalar value, DType dtype) {
  require<ValueError>(fits(value, dtype), "{}: {} cannot hold the value {}", operation, dtype,
                      value.to<double>());
}

void require_floating(std::string_view operation, const Tensor& x) {
  require<TypeError>(is_floating_point(x.dtype()), "{}: the input must be floating-point, got {}",
                     operation, x.dtype());
}

Tensor broadcast_to(const Tensor& x, const Shape& shape) {
  return x.shape() == shape ? x : call(prim::Broadcast{shape}, x);
}

Tensor elementwise(Op op, DType dtype, Operands operands) {
  const Tensor* first = nullptr;
  Shape shape;
  bool has_precise_operand = false;
  for (const TensorOrScalar& operand : operands) {
    const Tensor* tensor = operand.tensor();
    has_precise_operand |= tensor == nullptr || (tensor->dim() == 0 && tensor->dtype() >= float32);
    if (tensor == nullptr) continue;
    if (first == nullptr) {
      first = tensor;
      shape = tensor->shape();
    } else if (tensor->shape() != shape) {
      shape = broadcast_shapes(to_string(op), shape, tensor->shape());
      checked_numel(to_string(op), shape);
    }
  }
  // A number would lose its digits, or overflow, in a 16-bit float, so such arithmetic runs wider.
  const bool widens = has_precise_operand && !is_comparison(op) && op != Op::Select;
  const DType working = widens ? compute_dtype(dtype) : dtype;
  Backend& backend = first != nullptr ? backend_of(*first) : cpu_backend();

  std::array<Tensor, 3> inputs;
  size_t count = 0;
  for (const TensorOrScalar& operand : operands) {
    const DType wanted = op == Op::Select && count == 0 ? bool_ : working;
    const Tensor* tensor = operand.tensor();
    inputs[count++] = tensor != nullptr ? broadcast_to(tensor->to(wanted), shape)
                                        : literal(operand.scalar(), wanted, backend, shape);
  }
  const Primitive primitive = prim::Elementwise{op, is_comparison(op) ? bool_ : working};
  Tensor result = tensel::apply(primitive, std::span<const Tensor>(inputs).first(count));
  return working == dtype ? result : result.to(dtype);
}

}  // namespace tensel
