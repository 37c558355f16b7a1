#include "tensel/onnx/summary.h"

#include <unordered_set>

#include "formats/file.h"
#include "onnx/passes.h"
#include "onnx/signature.h"

namespace tensel::onnx {
namespace {

void list_nodes(const wire::Graph& graph, std::vector<Summary::Node>& nodes) {
  for (const wire::Node& node : graph.nodes) {
    nodes.push_back({node.domain.empty() ? node.op_type : node.domain + '.' + node.op_type,
                     node.name, node.inputs, node.outputs});
    for (const wire::Attribute& attribute : node.attributes) {
      if (const auto* body = std::get_if<wire::Graph>(&attribute.value))
        list_nodes(*body, nodes.back().body);
    }
  }
}

Summary summary_of(const wire::Model& model) {
  const wire::Graph& graph = model.graph;
  Program program = lower(model, {});
  order_steps(program);
  Summary summary{.ir_version = model.ir_version,
                  .producer_name = model.producer_name,
                  .producer_version = model.producer_version,
                  .metadata = model.metadata,
                  .unsupported = find_unsupported(program, graph)};
  for (const auto& [domain, version] : model.opsets) summary.opsets.emplace_back(domain, version);
  std::unordered_set<std::string_view> initialized;
  for (const wire::TensorData& data : graph.initializers) {
    initialized.insert(data.name);
    if (data.values.defined()) summary.initializers.insert(data.name, data.values);
  }
  for (const auto& [name, type] : graph.inputs) {
    if (!initialized.contains(name)) summary.inputs.push_back(describe(name, type));
  }
  for (const auto& [name, type] : graph.outputs) summary.outputs.push_back(describe(name, type));
  list_nodes(graph, summary.nodes);
  return summary;
}

}  // namespace

Summary summarize(const std::string& path) {
  return naming_file("onnx.load", path, [&] {
    const MappedFile file = map_file(path);
    return summary_of(wire::read({file.bytes.data(), file.bytes.size()}, path).model);
  });
}

}  // namespace tensel::onnx
