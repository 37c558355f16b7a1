#include "onnx/interpreter.h"

#include <algorithm>
#include <forward_list>
#include <optional>

#include "core/check.h"
#include "onnx/export/loaded.h"
#include "onnx/region_plans.h"
#include "ops/tensor_impl.h"
#include "tensel/cancel.h"
#include "tensel/tracing.h"

namespace tensel::onnx {
namespace {

/// Throws the error that is being handled, as the same class with the step's name in front.
template <class... Classes>
[[noreturn]] void rethrow_from(const Step& step, const Error& error) {
  const std::string message = fmt::format("{}: {}", step.label(), error.what());
  ((dynamic_cast<const Classes*>(&error) != nullptr ? throw Classes(message) : void()), ...);
  throw Error(message);
}

/// Under a trace: true if the step follows from constants and shapes, so that it can run at once.
bool is_foldable(const Step& step, const Context& context) {
  bool all_known = step.kind == Step::Kind::Operator && !step.op->is_random;
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    const Role role = step.role(i);
    if (!context.has_input(i) || role == Role::Metadata ||
        std::ranges::all_of(tensors_of(context.value(i)), is_constant))
      continue;
    require<TraceError>(role != Role::Host && role != Role::Data,
                        "input {} is computed from data and decides a shape or a branch, so the "
                        "model cannot be part of a compiled function; call it outside, or use run",
                        i);
    all_known = false;
  }
  return all_known;
}

/// An empty or broadcast tensor takes no memory, so no allocator limits the work that it asks for.
void require_plausible_size(const Tensor& tensor, size_t index) {
  constexpr int64_t kMaxElements = int64_t{1} << 36;
  int64_t bound = 1;
  for (const int64_t size : tensor.shape()) bound *= std::max<int64_t>(size, 1);
  require<ShapeError>(bound <= kMaxElements,
                      "input {} may have at most 2^36 elements, got shape {}", index,
                      tensor.shape());
}

/// Checks the inputs' sizes, and points those that are broadcast and will be read on the host to
/// dense copies, which it returns. What an operator then takes from the heap is in proportion to
/// what the allocator gave.
std::forward_list<Value> bound_inputs(const Step& step, std::span<const Value*> inputs) {
  std::forward_list<Value> copies;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto* tensor = std::get_if<Tensor>(inputs[i]);
    const Role role = step.role(i);
    if (tensor == nullptr || role == Role::Metadata) continue;
    require_plausible_size(*tensor, i);
    if ((role != Role::Host && role != Role::Data) || !may_overlap_itself(layout_of(*tensor)))
      continue;
    const bool is_known = is_constant(*tensor);
    if (is_tracing() && !is_known) continue;
    const Untraced untraced;
    inputs[i] = &copies.emplace_front(tensor->contiguous());
    if (is_known) mark_constant(*inputs[i]);
  }
  return copies;
}

}  // namespace

std::span<Tensor> tensors_of(Value& value) {
  if (auto* tensor = std::get_if<Tensor>(&value)) return {tensor, 1};
  if (auto* sequence = std::get_if<Sequence>(&value)) return *sequence;
  return {};
}

std::span<const Tensor> tensors_of(const Value& value) {
  return tensors_of(const_cast<Value&>(value));
}

void mark_constant(const Value& value) {
  for (const Tensor& tensor : tensors_of(value)) {
    // Other threads may be reading the flag of a constant that this is a view of.
    if (!is_constant(tensor)) impl_of(tensor).storage->is_constant = true;
  }
}

bool is_constant(const Tensor& tensor) { return impl_of(tensor).storage->is_constant; }

void naming_the_node(FunctionRef<void()> compiled, FunctionRef<void()> node_by_node) {
  try {
    compiled();
  } catch (const IndexError&) {
    node_by_node();
    throw;
  } catch (const ValueError&) {
    node_by_node();
    throw;
  }
}

Interpreter::Interpreter(const Program& program, const nn::Module& weights, bool uses_plans)
    : program_(program),
      weights_(weights),
      uses_plans_(uses_plans),
      values_(program.slots.size()) {}

const Value& Interpreter::get(Slot slot) {
  const SlotInfo& info = program_.slots[slot];
  if (info.kind == SlotInfo::Kind::Constant) return info.value;
  if (info.is_weight() && std::holds_alternative<std::monostate>(values_[slot])) {
    values_[slot] = info.kind == SlotInfo::Kind::Parameter ? weights_.get_parameter(info.name)
                                                           : weights_.get_buffer(info.name);
  }
  return values_[slot];
}

std::vector<Value> Interpreter::call(const Block& block, std::vector<Value> arguments) {
  throw_if_cancelled();
  for (size_t i = 0; i < arguments.size(); ++i) values_[block.inputs[i]] = std::move(arguments[i]);
  for (const Region& region : block.regions) run_region(block, region);
  std::vector<Value> results;
  results.reserve(block.outputs.size());
  for (const Slot slot : block.outputs) results.push_back(get(slot));
  return results;
}

void Interpreter::run_region(const Block& block, const Region& region) {
  const auto steps = std::span(block.steps).subspan(region.begin, region.end - region.begin);
  const auto run_steps = [&] {
    for (const Step& step : steps) run(step);
  };
  if (uses_plans_ && region.plans != nullptr) {
    const auto body = [&](std::vector<Value> inputs) {
      Interpreter inner(program_, weights_);
      for (size_t i = 0; i < inputs.size(); ++i)
        inner.values_[region.inputs[i]] = std::move(inputs[i]);
      for (const Step& step : steps) inner.run(step);
      std::vector<Value> outputs;
      for (const Slot slot : region.outputs) outputs.push_back(std::move(inner.values_[slot]));
      return outputs;
    };
    std::vector<RegionPlans::Argument> arguments;
    for (const Slot slot : region.inputs)
      arguments.push_back({&get(slot), program_.slots[slot].decides});
    std::optional<std::vector<Value>> outputs;
    naming_the_node([&] { outputs = region.plans->call(arguments, body); }, run_steps);
    if (outputs) {
      for (size_t i = 0; i < outputs->size(); ++i)
        values_[region.outputs[i]] = std::move((*outputs)[i]);
      for (const Step& step : steps) {
        for (const Slot slot : step.releases) values_[slot] = {};
      }
      return;
    }
  }
  run_steps();
}

void Interpreter::run(const Step& step) {
  std::vector<const Value*> inputs;
  inputs.reserve(step.inputs.size());
  for (const Slot slot : step.inputs) inputs.push_back(slot == kAbsent ? nullptr : &get(slot));
  std::vector<Value> outputs(step.outputs.size());
  Context context(*step.node, step.opset, inputs, outputs);
  try {
    throw_if_cancelled();
    const std::forward_list<Value> copies = bound_inputs(step, inputs);
    if (is_tracing() && is_foldable(step, context)) {
      const Untraced untraced;
      evaluate(step, context);
      std::ranges::for_each(outputs, mark_constant);
    } else {
      evaluate(step, context);
      if (step.kind == Step::Kind::Operator && is_tracing())
        exporter::keep_node(*step.node, context, outputs);
    }
  } catch (const Error& error) {
    rethrow_from<ShapeError, IndexError, TypeError, ValueError, MemoryError, GradientError,
                 TraceError, CancelledError>(step, error);
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (step.outputs[i] != kAbsent) values_[step.outputs[i]] = std::move(outputs[i]);
  }
  for (const Slot slot : step.releases) values_[slot] = {};
}

void Interpreter::evaluate(const Step& step, Context& context) {
  const auto call_body = [&](std::vector<Value> arguments) {
    return call(step.bodies[0], std::move(arguments));
  };
  const auto take_branch = [&](const Block& branch) {
    size_t index = 0;
    for (Value& result : call(branch, {})) context.set_output(index++, std::move(result));
  };
  switch (step.kind) {
    case Step::Kind::Operator: return step.op->run(context);
    case Step::Kind::Identity: return context.set_output(context.value(0));
    case Step::Kind::If: return take_branch(step.bodies[context.host_scalar(0).to<bool>() ? 0 : 1]);
    case Step::Kind::Loop: return run_loop(context, step.bodies[0], call_body);
    case Step::Kind::Scan: return run_scan(context, step.bodies[0], call_body);
    case Step::Kind::SequenceMap: return run_sequence_map(context, call_body);
    case Step::Kind::Fused: {
      const Tensor result = step.fused(context);
      return result.defined() ? context.set_output(result) : take_branch(step.bodies[0]);
    }
  }
}

}  // namespace tensel::onnx
