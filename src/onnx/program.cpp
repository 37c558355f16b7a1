#include "onnx/program.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "core/check.h"
#include "onnx/registry.h"

namespace tensel::onnx {

Role Step::role(size_t input) const {
  return op != nullptr ? role_of(*op, input).value_or(Role::Learnable) : Role::Learnable;
}

std::vector<Slot> Step::reads() const {
  std::vector<Slot> slots = captures;
  std::ranges::remove_copy(inputs, std::back_inserter(slots), kAbsent);
  return slots;
}

std::string Step::label() const {
  if (!node->name.empty()) return fmt::format("node '{}' ({})", node->name, node->op_type);
  return fmt::format("the {} node of '{}'", node->op_type,
                     node->outputs.empty() ? "" : node->outputs[0]);
}

Tensor Program::constant(Slot slot) const {
  if (slot == kAbsent || slots[slot].kind != SlotInfo::Kind::Constant) return {};
  const auto* tensor = std::get_if<Tensor>(&slots[slot].value);
  return tensor != nullptr ? *tensor : Tensor();
}

void for_each_step(const Block& block, const std::function<void(const Step&)>& visit) {
  for (const Step& step : block.steps) {
    visit(step);
    for (const Block& body : step.bodies) for_each_step(body, visit);
  }
}

std::vector<Slot> find_captures(Block& block) {
  std::set<Slot> used(block.outputs.begin(), block.outputs.end());
  for (Step& step : block.steps) {
    step.captures.clear();
    for (Block& body : step.bodies)
      std::ranges::copy(find_captures(body), std::back_inserter(step.captures));
    for (const Slot slot : step.reads()) used.insert(slot);
  }
  for (const Slot slot : block.inputs) used.erase(slot);
  for (const Step& step : block.steps) {
    for (const Slot slot : step.outputs) used.erase(slot);
  }
  return {used.begin(), used.end()};
}

void drop_dead_steps(Block& block) {
  std::unordered_set<Slot> live(block.outputs.begin(), block.outputs.end());
  std::vector<Step> kept;
  for (auto step = block.steps.rbegin(); step != block.steps.rend(); ++step) {
    if (std::ranges::none_of(step->outputs, [&](Slot slot) { return live.contains(slot); }))
      continue;
    for (Block& body : step->bodies) drop_dead_steps(body);
    for (const Slot slot : step->reads()) live.insert(slot);
    kept.push_back(std::move(*step));
  }
  std::ranges::reverse(kept);
  block.steps = std::move(kept);
}

}  // namespace tensel::onnx
