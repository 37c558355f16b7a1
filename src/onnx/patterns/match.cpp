#include "onnx/patterns/match.h"

#include <algorithm>

#include "onnx/passes.h"

namespace tensel::onnx {
namespace {

/// No pattern has a longer chain of products.
constexpr int kMaxProductDepth = 3;

/// True if only the match uses what its steps compute on the way to `result`.
bool is_self_contained(const BlockIndex& index, const Match& match, const Fusion& fusion,
                       Slot result) {
  std::unordered_map<Slot, int> inner_uses;
  for (const size_t i : match.steps()) {
    for (const Slot slot : index.block.steps[i].reads()) ++inner_uses[slot];
  }
  return std::ranges::all_of(match.steps(), [&](size_t i) {
    const Slot slot = index.block.steps[i].outputs[0];
    return slot == result || (inner_uses[slot] == index.use_counts[slot] &&
                              !std::ranges::contains(fusion.inputs, slot));
  });
}

/// Goes backwards, so that a pattern is found with its optional last steps.
void recognize_in(const Program& program, Block& block, const std::vector<int>& use_counts) {
  std::vector<Step>& steps = block.steps;
  BlockIndex index{program, block, use_counts};
  for (size_t i = 0; i < steps.size(); ++i) {
    for (Block& body : steps[i].bodies) recognize_in(program, body, use_counts);
    if (steps[i].outputs.size() == 1 && steps[i].outputs[0] != kAbsent)
      index.producers[steps[i].outputs[0]] = i;
  }
  for (size_t i = steps.size(); i-- > 0;) {
    if (steps[i].outputs.empty()) continue;
    const Slot result = steps[i].outputs[0];
    for (const auto pattern :
         {match_attention, match_layer_norm, match_group_norm, match_gelu, match_log_softmax}) {
      Match match(index);
      std::optional<Fusion> fusion = pattern(match, result);
      if (!fusion || !is_self_contained(index, match, *fusion, result)) continue;
      Step fused{.kind = Step::Kind::Fused,
                 .node = steps[i].node,
                 .inputs = fusion->inputs,
                 .outputs = {result},
                 .bodies = {Block{.outputs = {result}}},
                 .fused = std::move(fusion->run)};
      for (const size_t part : match.steps()) {
        index.producers.erase(steps[part].outputs[0]);
        fused.bodies[0].steps.push_back(std::exchange(steps[part], {}));
      }
      steps[i] = std::move(fused);
      break;
    }
  }
  std::erase_if(steps, [](const Step& step) { return step.node == nullptr; });
}

}  // namespace

const Step* Match::peek(Slot slot, std::string_view op_type, size_t input_count) const {
  const auto found = index_->producers.find(slot);
  if (found == index_->producers.end()) return nullptr;
  const Step& step = index_->block.steps[found->second];
  // Before opset 7, arithmetic broadcasts by other rules.
  const bool fits = step.node->op_type == op_type && step.opset >= 7 &&
                    step.inputs.size() == input_count &&
                    !std::ranges::contains(step.inputs, kAbsent);
  return fits ? &step : nullptr;
}

const Step* Match::take(Slot slot, std::string_view op_type, size_t input_count) {
  const Step* step = peek(slot, op_type, input_count);
  if (step != nullptr) steps_.insert(index_->producers.at(slot));
  return step;
}

std::optional<double> Match::number(Slot slot) {
  const Tensor constant = program().constant(slot);
  if (!constant.defined() || constant.numel() != 1 || !is_floating_point(constant.dtype()))
    return {};
  numbers_.push_back(constant);
  return constant.item<double>();
}

Slot Match::take_sum_with_number(Slot slot, double& addend) {
  const Step* sum = take(slot, "Add", 2);
  for (size_t i = 0; sum != nullptr && i < 2; ++i) {
    if (const std::optional<double> value = number(sum->inputs[i])) {
      addend = *value;
      return sum->inputs[1 - i];
    }
  }
  return kAbsent;
}

Slot Match::take_reduction(Slot slot, std::string_view op_type, std::vector<int64_t>& axes) {
  const Step* step = take(slot, op_type, 1);
  if (step == nullptr) step = take(slot, op_type, 2);
  if (step == nullptr || !step->attributes().flag("keepdims", true)) return kAbsent;
  if (step->inputs.size() == 1) {
    axes = step->attributes().ints_attribute("axes");
  } else if (const Tensor given = program().constant(step->inputs[1]); given.defined()) {
    axes = given.to_vector<int64_t>();
  }
  return axes.empty() ? kAbsent : step->inputs[0];
}

Slot Match::take_shifted(Slot slot, std::string_view op_type, const std::vector<int64_t>& axes) {
  const Step* difference = take(slot, "Sub", 2);
  if (difference == nullptr) return kAbsent;
  std::vector<int64_t> own_axes;
  const Slot x = take_reduction(difference->inputs[1], op_type, own_axes);
  return x == difference->inputs[0] && own_axes == axes ? x : kAbsent;
}

void Match::add_factors(Slot slot, Product& product, int depth) {
  if (const std::optional<double> value = number(slot)) {
    product.coefficient *= *value;
    return;
  }
  if (depth == 0 || (depth < kMaxProductDepth && is_used_once(slot))) {
    if (const Step* step = take(slot, "Mul", 2)) {
      for (const Slot input : step->inputs) add_factors(input, product, depth + 1);
      return;
    }
    const Step* quotient = peek(slot, "Div", 2);
    if (const auto divisor = quotient != nullptr ? number(quotient->inputs[1]) : std::nullopt) {
      product.coefficient /= *divisor;
      return add_factors(take(slot, "Div", 2)->inputs[0], product, depth + 1);
    }
    const Step* power = peek(slot, "Pow", 2);
    const Tensor exponent = program().constant(power != nullptr ? power->inputs[1] : kAbsent);
    const double count = exponent.defined() && exponent.dim() == 0 ? exponent.item<double>() : 0;
    if (count == 2 || count == 3) {
      product.factors.insert(product.factors.end(), static_cast<size_t>(count),
                             take(slot, "Pow", 2)->inputs[0]);
      return;
    }
  }
  product.factors.push_back(slot);
}

Product Match::take_product(Slot slot) {
  Product product;
  add_factors(slot, product, 0);
  return product;
}

std::function<bool(const Tensor&)> Match::numbers_fit() const {
  return [numbers = numbers_](const Tensor& x) {
    return std::ranges::all_of(numbers, [&](const Tensor& number) {
      return number.dtype() == x.dtype() && number.dim() <= x.dim();
    });
  };
}

void recognize_patterns(Program& program) {
  std::vector<int> use_counts(program.slots.size());
  const auto count = [&](const std::vector<Slot>& slots) {
    for (const Slot slot : slots) {
      if (slot != kAbsent) ++use_counts[slot];
    }
  };
  count(program.main.outputs);
  for_each_step(program.main, [&](const Step& step) {
    count(step.inputs);
    for (const Block& body : step.bodies) count(body.outputs);
  });
  recognize_in(program, program.main, use_counts);
}

}  // namespace tensel::onnx
