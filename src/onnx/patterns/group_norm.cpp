#include "onnx/patterns/match.h"
#include "tensel/ops.h"

namespace tensel::onnx {
namespace {

/// Empty unless the Reshape is to a constant shape, in which 0 copies a size.
std::vector<int64_t> constant_target(const Match& match, const Step& reshape) {
  const Tensor target = match.program().constant(reshape.inputs[1]);
  if (!target.defined() || target.dtype() != int64 || target.dim() != 1 ||
      target.numel() > static_cast<int64_t>(kMaxRank))
    return {};
  const std::vector<int64_t> sizes = target.to_vector<int64_t>();
  const bool has_real_zero =
      reshape.attributes().flag("allowzero") && std::ranges::contains(sizes, 0);
  return has_real_zero ? std::vector<int64_t>() : sizes;
}

/// True if reshaping `from` by `target` gives `to`, which has as many elements.
bool leads_to(const Shape& from, const std::vector<int64_t>& target, const Shape& to) {
  if (target.size() != to.size() || std::ranges::count(target, -1) > 1) return false;
  for (size_t i = 0; i < to.size(); ++i) {
    const int64_t size = target[i] == 0 && i < from.size() ? from[i] : target[i];
    if (size != -1 && size != to[i]) return false;
  }
  return true;
}

}  // namespace

/// An instance norm of [N, groups, rest], reshaped back. Those reshapes would each transpose a
/// channels-last image.
std::optional<Fusion> match_group_norm(Match& match, Slot result) {
  const Step* back = match.take(result, "Reshape", 2);
  const Step* norm =
      back != nullptr ? match.take(back->inputs[0], "InstanceNormalization", 3) : nullptr;
  const Step* forth = norm != nullptr ? match.take(norm->inputs[0], "Reshape", 2) : nullptr;
  if (forth == nullptr) return {};
  const Slot x = forth->inputs[0];
  const Step* shape = match.peek(back->inputs[1], "Shape", 1);
  const bool restores =
      shape != nullptr && shape->inputs[0] == x && shape->node->attributes.empty();
  const double eps = norm->attributes().float_attribute("epsilon", 1e-5F);

  return Fusion{{x, norm->inputs[1], norm->inputs[2]},
                [=, grouped = constant_target(match, *forth),
                 restored = constant_target(match, *back)](const Context& context) {
                  const Tensor& input = context.input(0);
                  const Tensor& scale = context.input(1);
                  const Tensor& shift = context.input(2);
                  const int64_t groups = scale.numel();
                  if (input.dim() < 3 || input.numel() == 0 || scale.dim() != 1 || groups == 0 ||
                      shift.shape() != scale.shape() || input.size(1) % groups != 0)
                    return Tensor();
                  const Shape middle{input.size(0), groups, input.numel() / input.size(0) / groups};
                  if (!leads_to(input.shape(), grouped, middle) ||
                      !(restores || leads_to(middle, restored, input.shape())))
                    return Tensor();
                  const int64_t width = input.size(1) / groups;
                  return group_norm(input, groups, repeat_interleave(scale, width, 0),
                                    repeat_interleave(shift, width, 0), eps);
                }};
}

}  // namespace tensel::onnx
