#include <algorithm>

#include "onnx/patterns/match.h"
#include "tensel/ops/fused.h"

namespace tensel::onnx {
namespace {

/// The weight, if `slot` combines one with another value, which `slot` then becomes.
Slot take_weight(Match& match, Slot& slot, std::string_view op_type) {
  const Step* step = match.peek(slot, op_type, 2);
  for (size_t i = 0; step != nullptr && i < 2; ++i) {
    if (match.program().slots[step->inputs[i]].kind == SlotInfo::Kind::Computed) continue;
    slot = match.take(slot, op_type, 2)->inputs[1 - i];
    return step->inputs[i];
  }
  return kAbsent;
}

/// Empty unless `axes` are the last ones of `x`.
Shape trailing_shape(const Tensor& x, std::vector<int64_t> axes) {
  for (int64_t& axis : axes) axis -= axis >= 0 ? x.dim() : 0;
  std::ranges::sort(axes);
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    if (axes[i] != i - std::ssize(axes) || axes[i] < -x.dim()) return {};
  }
  return x.shape().slice(x.shape().size() - axes.size(), x.shape().size());
}

}  // namespace

/// d / sqrt(mean(d^2) + eps), where d = x - mean(x), perhaps times a weight and plus a bias.
std::optional<Fusion> match_layer_norm(Match& match, Slot result) {
  const Slot bias = take_weight(match, result, "Add");
  const Slot weight = take_weight(match, result, "Mul");
  const Step* quotient = match.take(result, "Div", 2);
  const Step* root = quotient != nullptr ? match.take(quotient->inputs[1], "Sqrt", 1) : nullptr;
  if (root == nullptr) return {};
  double eps = -1;
  std::vector<int64_t> axes;
  const Slot squares =
      match.take_reduction(match.take_sum_with_number(root->inputs[0], eps), "ReduceMean", axes);
  if (squares == kAbsent || !(eps >= 0)) return {};
  const Product square = match.take_product(squares);
  const Slot x = match.take_shifted(quotient->inputs[0], "ReduceMean", axes);
  const auto is_centred = [&](Slot slot) {
    return match.take_shifted(slot, "ReduceMean", axes) == x;
  };
  if (x == kAbsent || square.coefficient != 1 || square.factors.size() != 2 ||
      !std::ranges::all_of(square.factors, is_centred))
    return {};

  return Fusion{{x, weight, bias}, [=, fits = match.numbers_fit()](const Context& context) {
                  const Tensor& input = context.input(0);
                  const Shape shape = trailing_shape(input, axes);
                  const auto has_that_shape = [&](const Tensor& part) {
                    return !part.defined() ||
                           (part.shape() == shape && part.dtype() == input.dtype());
                  };
                  const Tensor scale = context.optional_input(1);
                  const Tensor shift = context.optional_input(2);
                  if (shape.empty() || input.numel() == 0 || !fits(input) ||
                      !has_that_shape(scale) || !has_that_shape(shift))
                    return Tensor();
                  return layer_norm(input, shape, scale, shift, eps);
                }};
}

}  // namespace tensel::onnx
