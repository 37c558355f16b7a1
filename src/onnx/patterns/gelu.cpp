#include <cmath>
#include <numbers>

#include "onnx/patterns/match.h"
#include "tensel/ops/fused.h"

namespace tensel::onnx {
namespace {

/// True if `slot` is `coefficient`, rounded to float32, times `x` to that power.
bool take_monomial(Match& match, Slot slot, double coefficient, Slot x, size_t power) {
  const Product product = match.take_product(slot);
  return std::abs(product.coefficient / coefficient - 1) < 2e-7 &&
         product.factors == std::vector(power, x);
}

/// erf(x / sqrt(2))
bool take_exact(Match& match, Slot slot, Slot x) {
  const Step* erf = match.take(slot, "Erf", 1);
  return erf != nullptr && take_monomial(match, erf->inputs[0], 1 / std::numbers::sqrt2, x, 1);
}

/// tanh(sqrt(2 / pi) (x + 0.044715 x^3))
bool take_approximate(Match& match, Slot slot, Slot x) {
  const Step* tanh = match.take(slot, "Tanh", 1);
  if (tanh == nullptr) return false;
  const Product scaled = Match(match).take_product(tanh->inputs[0]);
  if (scaled.factors.size() != 1 ||
      !take_monomial(match, tanh->inputs[0], std::sqrt(2 / std::numbers::pi), scaled.factors[0], 1))
    return false;
  const Step* sum = match.take(scaled.factors[0], "Add", 2);
  if (sum == nullptr || (sum->inputs[0] != x && sum->inputs[1] != x)) return false;
  return take_monomial(match, sum->inputs[sum->inputs[0] == x ? 1 : 0], 0.044715, x, 3);
}

}  // namespace

/// 0.5 x (1 + ...), with its factors in any order.
std::optional<Fusion> match_gelu(Match& match, Slot result) {
  const Product product = match.take_product(result);
  if (product.coefficient != 0.5 || product.factors.size() != 2) return {};
  for (size_t i = 0; i < 2; ++i) {
    Match attempt = match;
    const Slot x = product.factors[i];
    double addend = 0;
    const Slot curve = attempt.take_sum_with_number(product.factors[1 - i], addend);
    const bool is_exact = attempt.peek(curve, "Erf", 1) != nullptr;
    if (addend != 1 || !(is_exact ? take_exact : take_approximate)(attempt, curve, x)) continue;
    match = attempt;
    return Fusion{{x}, [is_exact, fits = match.numbers_fit()](const Context& context) {
                    const Tensor& input = context.input(0);
                    // In float64 the rounding of the graph's own numbers would show.
                    if (input.dtype() != float32 || !fits(input)) return Tensor();
                    return gelu(input,
                                is_exact ? GeluApproximation::None : GeluApproximation::Tanh);
                  }};
  }
  return {};
}

}  // namespace tensel::onnx
