#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "core/check.h"
#include "onnx/passes.h"

namespace tensel::onnx {
namespace {

/// Moves a step only if it comes after one that needs it.
void sort_steps(Block& block) {
  std::vector<Step>& steps = block.steps;
  std::unordered_map<Slot, size_t> producers;
  for (size_t i = 0; i < steps.size(); ++i) {
    for (const Slot slot : steps[i].outputs) producers[slot] = i;
    for (Block& body : steps[i].bodies) sort_steps(body);
  }
  enum class State : uint8_t { New, Waiting, Placed };
  std::vector<State> states(steps.size());
  std::vector<size_t> stack(steps.size());
  std::iota(stack.rbegin(), stack.rend(), 0);
  std::vector<Step> sorted;
  while (!stack.empty()) {
    const size_t i = stack.back();
    if (states[i] != State::New) {
      if (states[i] == State::Waiting) sorted.push_back(std::move(steps[i]));
      states[i] = State::Placed;
      stack.pop_back();
      continue;
    }
    states[i] = State::Waiting;
    for (const Slot slot : steps[i].reads()) {
      const auto producer = producers.find(slot);
      if (producer == producers.end()) continue;
      if (states[producer->second] == State::Waiting)
        fail<FileError>("its graph has a cycle through {}", steps[i].label());
      stack.push_back(producer->second);
    }
  }
  steps = std::move(sorted);
}

void bypass_identities(Block& block, std::vector<Slot>& sources) {
  const auto redirect = [&](std::vector<Slot>& slots) {
    for (Slot& slot : slots) slot = slot == kAbsent ? slot : sources[slot];
  };
  for (Step& step : block.steps) {
    redirect(step.inputs);
    for (Block& body : step.bodies) bypass_identities(body, sources);
    if (step.kind != Step::Kind::Identity || step.outputs[0] == kAbsent) continue;
    if (step.inputs[0] == kAbsent) fail<FileError>("{}: its output has no source", step.label());
    sources[step.outputs[0]] = step.inputs[0];
  }
  redirect(block.outputs);
  std::erase_if(block.steps, [](const Step& step) { return step.kind == Step::Kind::Identity; });
}

}  // namespace

void order_steps(Program& program) {
  find_captures(program.main);
  sort_steps(program.main);
  std::vector<Slot> sources(program.slots.size());
  std::ranges::iota(sources, 0);
  bypass_identities(program.main, sources);
  find_captures(program.main);
}

}  // namespace tensel::onnx
