#include <algorithm>
#include <cmath>

#include "onnx/interpreter.h"
#include "onnx/patterns/match.h"
#include "tensel/ops/elementwise.h"
#include "tensel/ops/fused.h"
#include "tensel/tracing.h"

namespace tensel::onnx {
namespace {

/// The inputs of the Fused step. Each of the first three has a factor or divisor after it.
enum Input : uint8_t { kQuery = 0, kKeys = 2, kScores = 4, kValue = 6, kMask, kInputCount };

struct Attention {
  std::vector<Slot> inputs = std::vector<Slot>(kInputCount, kAbsent);
  bool divides[kValue] = {};
  int64_t softmax_axis = -1;
  /// The graph turns the NaN of a fully masked row into 0.
  bool clears_nan = false;
  /// The type that the probabilities are cast to, if they are.
  int64_t cast_type = 0;

  /// Notes `slot` as a value, or as a product or quotient of two.
  void take_scaled(Match& match, Slot slot, Input input) {
    inputs[input] = slot;
    if (!match.is_used_once(slot)) return;
    const Step* step = match.take(slot, "Div", 2);
    divides[input] = step != nullptr;
    if (step == nullptr) step = match.take(slot, "Mul", 2);
    if (step == nullptr) return;
    const bool is_swapped =
        !divides[input] && (match.program().constant(step->inputs[0]).defined() ||
                            match.peek(step->inputs[1], "MatMul", 2) != nullptr);
    inputs[input] = step->inputs[is_swapped ? 1 : 0];
    inputs[input + 1] = step->inputs[is_swapped ? 0 : 1];
  }

  bool take_scores(Match& match, Slot slot) {
    take_scaled(match, slot, kScores);
    const Step* product = match.take(std::exchange(inputs[kScores], kAbsent), "MatMul", 2);
    if (product == nullptr) return false;
    take_scaled(match, product->inputs[0], kQuery);
    take_scaled(match, product->inputs[1], kKeys);
    return true;
  }

  /// Moves the factor of `input` into `scale`. False unless that is a constant number.
  bool absorb_factor(const Context& context, Input input, const Tensor& like, double& scale) const {
    const Tensor factor = context.optional_input(input + 1);
    if (!factor.defined()) return true;
    if (!is_constant(factor) || factor.numel() != 1 || factor.dim() > like.dim() ||
        factor.dtype() != like.dtype())
      return false;
    const auto value = context.host_scalar(input + 1).to<double>();
    scale *= divides[input] ? 1 / value : value;
    return true;
  }

  Tensor operand(const Context& context, Input input, double& scale) const {
    const Tensor& x = context.input(input);
    if (absorb_factor(context, input, x, scale)) return x;
    return divides[input] ? x / context.input(input + 1) : x * context.input(input + 1);
  }

  Tensor operator()(const Context& context) const {
    const Tensor& value = context.input(kValue);
    const DType dtype = value.dtype();
    for (size_t i = 0; i < kInputCount; ++i) {
      if (context.has_input(i) && context.input(i).dtype() != dtype) return {};
    }
    if (!is_floating_point(dtype) || (cast_type != 0 && wire::to_dtype(cast_type) != dtype))
      return {};
    double scale = 1;
    const Tensor query = operand(context, kQuery, scale);
    const Tensor keys = operand(context, kKeys, scale);
    const int64_t rank = query.dim();
    if (rank < 2 || keys.dim() != rank || value.dim() != rank || query.numel() == 0 ||
        keys.numel() == 0 || (softmax_axis != -1 && softmax_axis != rank - 1) ||
        !absorb_factor(context, kScores, query, scale) || !(scale > 0 && std::isfinite(scale)))
      return {};
    const auto batch = [&](const Tensor& x) { return x.shape().slice(0, rank - 2); };
    Shape scores = broadcast_shapes(batch(query), batch(keys));
    scores.append({query.size(-2), keys.size(-1)});
    Tensor mask = context.optional_input(kMask);
    if (mask.defined() && broadcast_shapes(scores, mask.shape()) != scores) return {};
    if (mask.defined() && !clears_nan) {
      // A row of -inf must give NaN as it does in the graph, where the kernel would give 0.
      const Tensor largest = mask.detach().amax(-1, true);
      mask = mask + (largest - largest);
    }
    return scaled_dot_product_attention(query, keys.transpose(-2, -1), value,
                                        {.attn_mask = mask, .scale = scale});
  }
};

/// Passes over Where(IsNaN(p), 0, p), and a Cast.
Slot take_clean_up(Match& match, Slot slot, Attention& attention) {
  if (const Step* cast = match.take(slot, "Cast", 1)) {
    attention.cast_type = cast->attributes().int_attribute("to");
    slot = cast->inputs[0];
  }
  const Step* where = match.take(slot, "Where", 3);
  if (where == nullptr) return slot;
  const Step* is_nan = match.take(where->inputs[0], "IsNaN", 1);
  attention.clears_nan = is_nan != nullptr && is_nan->inputs[0] == where->inputs[2] &&
                         match.number(where->inputs[1]) == 0.0;
  return attention.clears_nan ? where->inputs[2] : kAbsent;
}

}  // namespace

/// softmax(q k + mask) v, where q, k and their product may each be scaled.
std::optional<Fusion> match_attention(Match& match, Slot result) {
  const Step* product = match.take(result, "MatMul", 2);
  if (product == nullptr) return {};
  Attention start;
  start.inputs[kValue] = product->inputs[1];
  const Step* softmax = match.take(take_clean_up(match, product->inputs[0], start), "Softmax", 1);
  if (softmax == nullptr) return {};
  start.softmax_axis = softmax->attributes().int_attribute("axis", softmax->opset >= 13 ? -1 : 1);

  const Step* sum = match.take(softmax->inputs[0], "Add", 2);
  for (size_t i = 0; i < (sum != nullptr ? 2 : 1); ++i) {
    Match attempt = match;
    Attention attention = start;
    if (sum != nullptr) attention.inputs[kMask] = sum->inputs[1 - i];
    if (!attention.take_scores(attempt, (sum != nullptr ? sum : softmax)->inputs[i])) continue;
    match = attempt;
    return Fusion{attention.inputs,
                  [attention, fits = match.numbers_fit()](const Context& context) {
                    return fits(context.input(kQuery)) ? attention(context) : Tensor();
                  }};
  }
  return {};
}

}  // namespace tensel::onnx
