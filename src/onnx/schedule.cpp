#include <algorithm>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "onnx/interpreter.h"
#include "onnx/passes.h"
#include "onnx/region_plans.h"

namespace tensel::onnx {
namespace {

bool is_read_on_host(Role role) { return role == Role::Host || role == Role::Data; }

class Scheduler {
 public:
  explicit Scheduler(Program& program) : slots_(program.slots) {}

  void find_known(const Block& block) {
    for (const Step& step : block.steps) {
      for (const Block& body : step.bodies) find_known(body);
      bool is_known = step.kind != Step::Kind::Fused && is_inline(step) && !step.op->is_random;
      for (size_t i = 0; i < step.inputs.size(); ++i)
        is_known = is_known && (step.role(i) == Role::Metadata || known(step.inputs[i]));
      for (const Block& body : step.bodies) {
        for (const Slot slot : body.outputs) is_known = is_known && known(slot);
      }
      for (const Slot slot : step.outputs) {
        if (slot != kAbsent) slots_[slot].is_known = is_known;
      }
    }
  }

  void find_deciding(const Block& block) {
    for (auto step = block.steps.rbegin(); step != block.steps.rend(); ++step) {
      const bool leads_on = std::ranges::any_of(step->outputs, [&](Slot slot) {
        return slot != kAbsent && slots_[slot].is_known && slots_[slot].decides;
      });
      for (const Block& body : step->bodies) {
        for (const Slot slot : body.outputs) slots_[slot].decides |= leads_on;
        find_deciding(body);
      }
      if (!is_inline(*step)) continue;
      for (size_t i = 0; i < step->inputs.size(); ++i) {
        if (step->inputs[i] == kAbsent) continue;
        const Role role = step->role(i);
        slots_[step->inputs[i]].decides |=
            is_read_on_host(role) || (role != Role::Metadata && (leads_on || reads_data(*step)));
      }
    }
  }

  void plan(Block& block) {
    // For each value of this block, the position of the last step that needs it.
    std::unordered_map<Slot, size_t> last_uses;
    for (size_t i = 0; i < block.steps.size(); ++i) {
      for (Block& body : block.steps[i].bodies) plan(body);
      for (const Slot slot : block.steps[i].reads()) {
        if (last_uses.contains(slot)) last_uses[slot] = i;
      }
      for (const Slot slot : block.steps[i].outputs) last_uses[slot] = i;
    }
    last_uses.erase(kAbsent);
    for (const Slot slot : block.outputs) last_uses[slot] = SIZE_MAX;
    for (const auto& [slot, last] : last_uses) {
      if (last != SIZE_MAX) block.steps[last].releases.push_back(slot);
    }
    for (size_t begin = 0; begin < block.steps.size(); begin = block.regions.back().end)
      block.regions.push_back(region_from(block, begin, last_uses));
  }

 private:
  bool known(Slot slot) const { return slot == kAbsent || slots_[slot].is_known; }

  static bool reads_data(const Step& step) {
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (step.inputs[i] != kAbsent && step.role(i) == Role::Data) return true;
    }
    return false;
  }

  bool has_known_host_inputs(const Step& step) const {
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (step.role(i) == Role::Host && !known(step.inputs[i])) return false;
    }
    return true;
  }

  /// True if it can be part of a trace, given the values of its Host inputs.
  bool is_inline(const Step& step) const {
    if (step.kind == Step::Kind::Operator) {
      return !reads_data(step) ||
             std::ranges::all_of(step.inputs, [&](Slot slot) { return known(slot); });
    }
    if (step.kind != Step::Kind::If && step.kind != Step::Kind::Fused) return false;
    const auto fits = [&](const Step& inner) {
      return has_known_host_inputs(inner) && is_inline(inner);
    };
    return has_known_host_inputs(step) && std::ranges::all_of(step.bodies, [&](const Block& body) {
             return std::ranges::all_of(body.steps, fits);
           });
  }

  /// Ends before a step that needs, on the host, what the region computes from data.
  Region region_from(const Block& block, size_t begin,
                     const std::unordered_map<Slot, size_t>& last_uses) const {
    if (!is_inline(block.steps[begin])) return {begin, begin + 1};
    Region region{begin, begin, std::make_shared<RegionPlans>()};
    std::set<Slot> made;
    std::set<Slot> inputs;
    const auto must_wait = [&](const Step& step) {
      for (size_t i = 0; i < step.inputs.size(); ++i) {
        const Slot slot = step.inputs[i];
        if (step.role(i) == Role::Host && !known(slot) && made.contains(slot)) return true;
      }
      return !is_inline(step);
    };
    for (; region.end < block.steps.size() && !must_wait(block.steps[region.end]); ++region.end) {
      const Step& step = block.steps[region.end];
      for (const Slot slot : step.reads()) {
        const SlotInfo& info = slots_[slot];
        const bool is_passed =
            info.kind == SlotInfo::Kind::Computed || (info.is_weight() && info.decides);
        if (is_passed && !made.contains(slot)) inputs.insert(slot);
      }
      made.insert(step.outputs.begin(), step.outputs.end());
    }
    region.inputs.assign(inputs.begin(), inputs.end());
    for (const Slot slot : made) {
      if (slot != kAbsent && last_uses.at(slot) >= region.end) region.outputs.push_back(slot);
    }
    return region;
  }

  std::vector<SlotInfo>& slots_;
};

}  // namespace

void fold_constant_steps(Program& program) {
  const auto is_constant = [&](Slot slot) {
    return slot == kAbsent || program.slots[slot].kind == SlotInfo::Kind::Constant;
  };
  const nn::Module no_weights;
  Interpreter interpreter(program, no_weights);
  std::vector<Step> kept;
  for (Step& step : program.main.steps) {
    if (step.kind != Step::Kind::Operator || step.op->is_random ||
        !std::ranges::all_of(step.inputs, is_constant)) {
      kept.push_back(std::move(step));
      continue;
    }
    interpreter.run(step);
    for (const Slot slot : step.outputs) {
      if (slot == kAbsent) continue;
      program.slots[slot].value = interpreter.get(slot);
      program.slots[slot].kind = SlotInfo::Kind::Constant;
    }
  }
  program.main.steps = std::move(kept);

  const std::vector<Slot> read = find_captures(program.main);
  std::unordered_set<Slot> needed(read.begin(), read.end());
  needed.insert(program.main.inputs.begin(), program.main.inputs.end());
  for (Slot slot = 0; slot < std::ssize(program.slots); ++slot) {
    if (!is_constant(slot)) continue;
    if (!needed.contains(slot)) program.slots[slot].value = {};
    mark_constant(program.slots[slot].value);
  }
}

void schedule(Program& program) {
  find_captures(program.main);
  for (SlotInfo& slot : program.slots) slot.is_known = slot.kind == SlotInfo::Kind::Constant;
  Scheduler scheduler(program);
  scheduler.find_known(program.main);
  scheduler.find_deciding(program.main);
  scheduler.plan(program.main);
}

}  // namespace tensel::onnx
