#include "onnx/export/naming.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "core/check.h"

namespace tensel::onnx::exporter {
namespace {

/// For each value, the first one that is sure to be equal to it.
std::vector<Id> originals(const Draft& draft) {
  std::vector<Id> original(draft.values.size());
  std::unordered_map<std::string, std::vector<const Draft::Node*>> seen;
  for (const Draft::Node& node : draft.nodes) {
    const Draft::Node* first = &node;
    const bool is_unique = node.op == Draft::kInput || node.op == "RandomUniformLike" ||
                           !node.text.empty() ||
                           (node.is_constant() && node.constant.numel() > kSmallConstant);
    if (!is_unique) {
      std::string key = fmt::format("{} {}", node.op, node.outputs.size());
      for (const Id input : node.inputs)
        key += fmt::format(" {}", input == kAbsent ? kAbsent : original[input]);
      if (const Tensor& constant = node.constant; constant.defined())
        key += fmt::format(" {} {} {}", constant.dtype(), constant.shape(), bytes_of(constant));
      std::vector<const Draft::Node*>& alike = seen[key];
      alike.push_back(&node);
      first = *std::ranges::find(alike, node.attributes, &Draft::Node::attributes);
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) original[node.outputs[i]] = first->outputs[i];
  }
  return original;
}

std::vector<wire::Attribute> to_attributes(const Draft::Node& node) {
  std::vector<wire::Attribute> attributes;
  if (node.is_constant()) attributes.push_back({"value", wire::TensorData{{}, node.constant}});
  for (const Attribute& attribute : node.attributes) {
    attributes.push_back({attribute.name});
    std::visit([&](const auto& value) { attributes.back().value = value; }, attribute.value);
  }
  return attributes;
}

}  // namespace

wire::Graph to_graph(const Draft& draft, std::vector<wire::ValueInfo> inputs,
                     std::vector<wire::ValueInfo> outputs) {
  const std::vector<Id> original = originals(draft);
  std::vector<std::string> names(draft.values.size());
  std::unordered_set<std::string> taken;
  const auto claim = [&](const std::string& name) {
    require<ValueError>(!name.empty() && taken.insert(name).second,
                        "export: the names of inputs, outputs and parameters must differ and not "
                        "be empty, got '{}'",
                        name);
    return name;
  };
  int64_t count = 0;
  const auto fresh = [&](std::string_view op) {
    std::string name;
    do name = fmt::format("{}_{}", op, count++);
    while (!taken.insert(name).second);
    return name;
  };
  for (size_t i = 0; i < inputs.size(); ++i) names[draft.inputs[i]] = claim(inputs[i].name);
  for (const Draft::Node& node : draft.nodes) {
    if (!node.text.empty()) names[node.outputs[0]] = claim(node.text);
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Id value = original[draft.outputs[i]];
    claim(outputs[i].name);
    if (names[value].empty() && !draft.producer(value).is_constant())
      names[value] = outputs[i].name;
  }

  wire::Graph graph{.name = "main"};
  for (const Draft::Node& node : draft.nodes) {
    if (node.op == Draft::kInput || original[node.outputs[0]] != node.outputs[0]) continue;
    wire::Node written{.op_type = std::string(node.op), .name = fresh(node.op)};
    for (const Id input : node.inputs)
      written.inputs.push_back(input == kAbsent ? "" : names[original[input]]);
    for (const Id output : node.outputs) {
      if (names[output].empty())
        names[output] = node.outputs.size() == 1 ? written.name : fresh(node.op);
      written.outputs.push_back(names[output]);
    }
    // A number in a formula is a node, so that whoever loads the model does not take it for a
    // weight.
    if (node.is_constant() && (!node.text.empty() || node.constant.numel() > kSmallConstant)) {
      graph.initializers.push_back({written.outputs[0], node.constant});
    } else {
      written.attributes = to_attributes(node);
      graph.nodes.push_back(std::move(written));
    }
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string& name = names[original[draft.outputs[i]]];
    if (name != outputs[i].name)
      graph.nodes.push_back({"Identity", {name}, {outputs[i].name}, {}, fresh("Identity")});
  }
  graph.inputs = std::move(inputs);
  graph.outputs = std::move(outputs);
  return graph;
}

}  // namespace tensel::onnx::exporter
