#include "autodiff/pending_products.h"

#include <utility>

#include "ops/apply.h"
#include "tensel/ops/movement.h"

namespace tensel {

Tensor product_like(const Layout& like, const Tensor& a, const Tensor& b) {
  const size_t last = like.rank() - 1;
  const bool is_column_major = like.strides[last - 1] == 1 && like.strides[last] > 1;
  if (!is_column_major) return call(prim::MatMul{}, {a, b});
  return call(prim::MatMul{}, {b.transpose(-1, -2), a.transpose(-1, -2)}).transpose(-1, -2);
}

bool PendingProducts::suits(const Record& record, size_t operand) {
  if (!record.primitive || !std::holds_alternative<prim::MatMul>(*record.primitive) ||
      record.inputs[0].rank() != 2)
    return false;
  return record.inputs[1 - operand].numel() + record.outputs[0].numel() <
         record.inputs[operand].numel();
}

void PendingProducts::add(const BackwardStep& step, size_t operand, bool is_transposed) {
  Tensor left = operand == 1 ? step.input(0) : step.grads[0].t();
  Tensor right = operand == 1 ? step.grads[0] : step.input(1).t();
  if (is_transposed) std::swap(left, right);
  depth_ += left.size(0);
  left_.push_back(std::move(left));
  right_.push_back(std::move(right));
}

Tensor PendingProducts::take(const Layout& like) {
  if (left_.empty()) return {};
  const PendingProducts terms = std::exchange(*this, {});
  return product_like(like, cat(terms.left_).t(), cat(terms.right_));
}

}  // namespace tensel
