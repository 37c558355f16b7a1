#include "onnx/patterns/match.h"
#include "tensel/ops/fused.h"

namespace tensel::onnx {

/// d - log(sum(exp(d))), where d = x - max(x), along one axis.
std::optional<Fusion> match_log_softmax(Match& match, Slot result) {
  const Step* difference = match.take(result, "Sub", 2);
  const Step* log = difference != nullptr ? match.take(difference->inputs[1], "Log", 1) : nullptr;
  if (log == nullptr) return {};
  std::vector<int64_t> axes;
  const Step* exp = match.take(match.take_reduction(log->inputs[0], "ReduceSum", axes), "Exp", 1);
  if (exp == nullptr || exp->inputs[0] != difference->inputs[0] || axes.size() != 1) return {};
  const Slot x = match.take_shifted(exp->inputs[0], "ReduceMax", axes);
  if (x == kAbsent) return {};
  return Fusion{{x}, [axis = axes[0]](const Context& context) {
                  return log_softmax(context.input(0), axis);
                }};
}

}  // namespace tensel::onnx
