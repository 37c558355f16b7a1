#include "cli/commands/drawing.h"

#include <fmt/core.h>

#include <set>
#include <unordered_map>

#include "cli/common/text.h"
#include "cli/data/row_adapter.h"

namespace tensel::cli {
namespace {

/// A branch or a loop also reads the outer values that its body names.
void collect_reads(const onnx::Summary::Node& node, std::set<std::string>& names) {
  names.insert(node.inputs.begin(), node.inputs.end());
  for (const onnx::Summary::Node& inner : node.body) collect_reads(inner, names);
}

}  // namespace

std::string draw(const onnx::Summary& file) {
  std::string dot = "digraph model {\n  node [shape=box, fontname=\"sans-serif\"];\n";
  std::unordered_map<std::string, std::string> sources;
  const auto add_terminal = [&](const std::string& id, const onnx::ValueInfo& value) {
    dot += fmt::format("  {} [shape=ellipse, label=\"{}\\n{}\"];\n", id, dot_text(value.name),
                       dot_text(type_text(value)));
  };
  const auto add_edge = [&](const std::string& value, const std::string& id) {
    if (const auto source = sources.find(value); source != sources.end() && !value.empty())
      dot += fmt::format("  {} -> {};\n", source->second, id);
  };
  for (size_t i = 0; i < file.inputs.size(); ++i)
    add_terminal(sources[file.inputs[i].name] = fmt::format("input{}", i), file.inputs[i]);
  for (size_t i = 0; i < file.nodes.size(); ++i) {
    for (const std::string& output : file.nodes[i].outputs)
      sources[output] = fmt::format("node{}", i);
  }
  for (size_t i = 0; i < file.nodes.size(); ++i) {
    const onnx::Summary::Node& node = file.nodes[i];
    const std::string id = fmt::format("node{}", i);
    std::string label = dot_text(node.op_type);
    if (!node.body.empty()) label += "\\n" + counted(std::ssize(node.body), "node") + " inside";
    std::set<std::string> reads;
    collect_reads(node, reads);
    for (const std::string& name : reads) {
      add_edge(name, id);
      if (const Tensor weight = file.initializers.find(name); weight.defined())
        label += fmt::format("\\n{} {}", dot_text(name), to_string(weight.shape()));
    }
    dot += fmt::format("  {} [label=\"{}\"];\n", id, label);
  }
  for (size_t i = 0; i < file.outputs.size(); ++i) {
    const std::string id = fmt::format("output{}", i);
    add_terminal(id, file.outputs[i]);
    add_edge(file.outputs[i].name, id);
  }
  return dot + "}\n";
}

}  // namespace tensel::cli
