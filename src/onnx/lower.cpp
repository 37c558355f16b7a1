#include <algorithm>
#include <unordered_map>

#include "core/check.h"
#include "onnx/functions.h"
#include "onnx/passes.h"
#include "onnx/registry.h"
#include "onnx/wire/reader.h"
#include "tensel/ops/creation.h"

namespace tensel::onnx {
namespace {

using CallAttributes = std::unordered_map<std::string_view, const wire::Attribute*>;

/// The names that a graph or a function's body can see, and what its nodes mean there.
struct Scope {
  const Scope* outer = nullptr;
  /// The version of the default operator set, if that is imported.
  std::optional<int64_t> opset = {};
  /// Inside a function: the attributes of the call, or else the function's defaults.
  const CallAttributes* arguments = nullptr;
  int depth = 0;
  std::unordered_map<std::string_view, Slot> slots = {};

  Scope inner() const { return {this, opset, arguments, depth + 1}; }

  std::optional<Slot> find(std::string_view name) const {
    const auto found = slots.find(name);
    if (found != slots.end()) return found->second;
    return outer != nullptr ? outer->find(name) : std::nullopt;
  }
};

std::optional<int64_t> default_opset(const std::vector<wire::Opset>& opsets) {
  const auto found = std::ranges::find(opsets, "", &wire::Opset::domain);
  return found != opsets.end() ? std::optional(found->version) : std::nullopt;
}

/// Owns a copy of `node` only if that needs the attributes of a function's caller.
std::shared_ptr<const wire::Node> bind_attributes(const wire::Node& node, const Scope& scope,
                                                  Functions& functions) {
  const auto is_reference = [](const wire::Attribute& a) { return !a.reference.empty(); };
  if (std::ranges::none_of(node.attributes, is_reference)) return {std::shared_ptr<void>(), &node};
  auto bound = std::make_shared<wire::Node>(node);
  for (wire::Attribute& attribute : bound->attributes) {
    if (!is_reference(attribute) || scope.arguments == nullptr) continue;
    const auto given = scope.arguments->find(attribute.reference);
    if (given == scope.arguments->end()) continue;
    functions.count_copy(*given->second, scope.depth);
    attribute.value = given->second->value;
    if (attribute.value.index() != 0) attribute.reference.clear();
  }
  std::erase_if(bound->attributes, is_reference);
  return bound;
}

Step::Kind kind_of(std::string_view op_type) {
  using enum Step::Kind;
  if (op_type == "Identity") return Identity;
  if (op_type == "If") return If;
  if (op_type == "Loop") return Loop;
  if (op_type == "Scan") return Scan;
  return op_type == "SequenceMap" ? SequenceMap : Operator;
}

/// Sets the step's operator, and returns why it cannot run, if so.
std::string resolve_operator(Step& step, const Scope& scope) {
  const wire::Node& node = *step.node;
  if (!node.domain.empty()) return fmt::format("the operator {}.{}", node.domain, node.op_type);
  if (!scope.opset) fail<FileError>("{}: the default operator set is not imported", step.label());
  step.opset = *scope.opset;
  if (step.opset > wire::kNewestOpset)
    return fmt::format("opset {}, as the newest is {}", step.opset, wire::kNewestOpset);
  step.op = find_operator(node.op_type, step.opset);
  if (step.op == nullptr)
    return fmt::format("the operator {} of opset {}", node.op_type, step.opset);
  require<FileError>(node.inputs.empty() || role_of(*step.op, node.inputs.size() - 1),
                     "{}: it takes at most {} inputs, got {}", step.label(), step.op->inputs.size(),
                     node.inputs.size());
  for (const wire::Attribute& attribute : node.attributes) {
    if (!understands(*step.op, attribute.name))
      return fmt::format("the attribute '{}' of {}", attribute.name, node.op_type);
    require<FileError>(
        std::ranges::count(node.attributes, attribute.name, &wire::Attribute::name) == 1,
        "{}: attribute '{}' is given twice", step.label(), attribute.name);
    const auto* data = std::get_if<wire::TensorData>(&attribute.value);
    if (data != nullptr && !data->values.defined())
      return "the element type " + wire::data_type_name(data->data_type);
  }
  step.kind = kind_of(node.op_type);
  return {};
}

Tensor value_of_constant(const Step& step) {
  const auto& attributes = step.node->attributes;
  if (attributes.size() == 1 && step.outputs.size() == 1 && step.outputs[0] != kAbsent) {
    const auto* value = &attributes[0].value;
    if (const auto* data = std::get_if<wire::TensorData>(value)) return data->values;
    if (const auto* real = std::get_if<float>(value)) return full({}, *real);
    if (const auto* integer = std::get_if<int64_t>(value)) return full({}, *integer);
    if (const auto* reals = std::get_if<std::vector<float>>(value)) return tensor(*reals);
    if (const auto* integers = std::get_if<std::vector<int64_t>>(value)) return tensor(*integers);
  }
  fail<FileError>("{}: it must have one value and one output", step.label());
}

/// The interpreter relies on these counts.
bool fits_its_bodies(const Step& step) {
  const size_t inputs = step.inputs.size();
  const size_t outputs = step.outputs.size();
  if (step.kind == Step::Kind::Identity) return inputs == 1 && outputs == 1;
  if (step.kind == Step::Kind::Operator) return true;
  const Block& body = step.bodies[0];
  if (step.kind == Step::Kind::If) {
    return inputs == 1 && std::ranges::all_of(step.bodies, [&](const Block& branch) {
             return branch.inputs.empty() && branch.outputs.size() == outputs;
           });
  }
  if (step.kind == Step::Kind::Loop) {
    return body.inputs.size() == std::max<size_t>(inputs, 2) &&
           body.outputs.size() == outputs + 1 && outputs + 2 >= inputs;
  }
  const size_t lengths = step.kind == Step::Kind::Scan && step.opset == 8 ? 1 : 0;
  return body.inputs.size() + lengths == inputs && body.outputs.size() == outputs;
}

class Lowering {
 public:
  explicit Lowering(const wire::Model& model) : functions_(model) {}

  Program program;

  Block lower_graph(const wire::Graph& graph, Scope scope,
                    const std::vector<wire::ValueInfo>& outputs) {
    Block block;
    for (const wire::ValueInfo& input : graph.inputs)
      block.inputs.push_back(define(input.name, scope));
    for (const wire::TensorData& data : graph.initializers) add_initializer(data, scope, block);
    // Before version 4 of the format, every initializer had to be listed as an input.
    if (scope.outer != nullptr)
      std::erase_if(block.inputs, [&](Slot slot) { return program.slots[slot].is_initializer; });
    lower_nodes(graph.nodes, scope, block);
    for (const wire::ValueInfo& output : outputs) {
      const std::optional<Slot> slot = scope.find(output.name);
      require<FileError>(slot.value_or(kAbsent) != kAbsent, "nothing computes the output '{}'",
                         output.name);
      block.outputs.push_back(slot.value_or(kAbsent));
      block.output_types.push_back(output.type);
    }
    return block;
  }

 private:
  Slot define(const std::string& name, Scope& scope) {
    const auto slot = static_cast<Slot>(program.slots.size());
    require<FileError>(!name.empty(), "an input or initializer has no name");
    require<FileError>(scope.slots.emplace(name, slot).second, "'{}' is defined twice", name);
    program.slots.emplace_back().name = name;
    return slot;
  }

  void set_constant(Slot slot, const Tensor& value) {
    program.slots[slot].kind = SlotInfo::Kind::Constant;
    program.slots[slot].value = value;
  }

  void add_initializer(const wire::TensorData& data, Scope& scope, Block& block) {
    const auto input = scope.slots.find(data.name);
    const bool is_default =
        input != scope.slots.end() && !program.slots[input->second].is_initializer;
    const Slot slot = is_default ? input->second : define(data.name, scope);
    program.slots[slot].is_initializer = true;
    if (data.values.defined()) return set_constant(slot, data.values);
    block.steps.push_back(
        {.node = std::make_shared<wire::Node>(wire::Node{"initializer", {}, {data.name}}),
         .outputs = {slot},
         .refusal = "the element type " + wire::data_type_name(data.data_type)});
  }

  /// Names come first, so that nodes out of order still find their inputs.
  void lower_nodes(const std::vector<wire::Node>& nodes, Scope& scope, Block& block) {
    require_shallow_calls(scope.depth);
    for (const wire::Node& node : nodes) {
      for (const std::string& name : node.outputs) {
        if (!name.empty()) define(name, scope);
      }
    }
    for (const wire::Node& node : nodes) lower_node(node, scope, block);
  }

  void lower_node(const wire::Node& node, const Scope& scope, Block& block) {
    Step step{.node = bind_attributes(node, scope, functions_)};
    const auto slot_of = [&](const std::string& name) {
      const std::optional<Slot> slot = name.empty() ? kAbsent : scope.find(name);
      if (!slot) fail<FileError>("{}: nothing defines its input '{}'", step.label(), name);
      return *slot;
    };
    std::ranges::transform(node.inputs, std::back_inserter(step.inputs), slot_of);
    std::ranges::transform(node.outputs, std::back_inserter(step.outputs), slot_of);
    if (const wire::Function* function = functions_.called_by(node))
      return expand(*function, step, scope, block);

    step.refusal = resolve_operator(step, scope);
    if (step.refusal.empty() && node.op_type == "Constant") {
      const Tensor value = value_of_constant(step);
      return set_constant(step.outputs[0], value);
    }
    if (step.kind == Step::Kind::If) {
      add_body(step, "then_branch", scope);
      add_body(step, "else_branch", scope);
    } else if (step.kind != Step::Kind::Operator && step.kind != Step::Kind::Identity) {
      add_body(step, "body", scope);
    }
    if (!fits_its_bodies(step))
      fail<FileError>("{}: it has the wrong number of inputs or outputs", step.label());
    block.steps.push_back(std::move(step));
  }

  void add_body(Step& step, std::string_view name, const Scope& scope) {
    const auto& attributes = step.node->attributes;
    const auto found = std::ranges::find(attributes, name, &wire::Attribute::name);
    const auto* graph =
        found != attributes.end() ? std::get_if<wire::Graph>(&found->value) : nullptr;
    if (graph == nullptr) fail<FileError>("{}: it needs the graph '{}'", step.label(), name);
    step.bodies.push_back(lower_graph(*graph, scope.inner(), graph->outputs));
  }

  void expand(const wire::Function& function, Step& call, const Scope& caller, Block& block) {
    require<FileError>(call.inputs.size() <= function.inputs.size() &&
                           call.outputs.size() <= function.outputs.size(),
                       "{}: it has more inputs or outputs than its function", call.label());
    CallAttributes arguments;
    for (const wire::Attribute& attribute : function.attributes)
      arguments.emplace(attribute.name, &attribute);
    for (const wire::Attribute& attribute : call.node->attributes) {
      if (arguments.insert_or_assign(attribute.name, &attribute).second) {
        call.refusal = fmt::format("the attribute '{}' of {}", attribute.name, function.name);
        return block.steps.push_back(std::move(call));
      }
    }
    Scope scope{.opset = function.opsets.empty() ? caller.opset : default_opset(function.opsets),
                .arguments = &arguments,
                .depth = caller.depth + 1};
    for (size_t i = 0; i < function.inputs.size(); ++i)
      scope.slots[function.inputs[i]] = i < call.inputs.size() ? call.inputs[i] : kAbsent;
    lower_nodes(function.nodes, scope, block);
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      if (call.outputs[i] == kAbsent) continue;
      block.steps.push_back({.kind = Step::Kind::Identity,
                             .node = call.node,
                             .inputs = {scope.find(function.outputs[i]).value_or(kAbsent)},
                             .outputs = {call.outputs[i]}});
    }
  }

  Functions functions_;
};

}  // namespace

Program lower(const wire::Model& model, const std::vector<std::string>& outputs) {
  const wire::Graph& graph = model.graph;
  std::vector<wire::ValueInfo> chosen;
  for (const std::string& name : outputs) {
    const auto declared = std::ranges::find(graph.outputs, name, &wire::ValueInfo::name);
    chosen.push_back(declared != graph.outputs.end() ? *declared : wire::ValueInfo{name});
  }
  require<FileError>(!graph.outputs.empty(), "its graph has no outputs");
  Lowering lowering(model);
  lowering.program.main = lowering.lower_graph(graph, {.opset = default_opset(model.opsets)},
                                               outputs.empty() ? graph.outputs : chosen);
  return std::move(lowering.program);
}

}  // namespace tensel::onnx
