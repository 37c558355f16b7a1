#include "compiler/passes/passes.h"

namespace tensel {

void scatter_in_place(Graph& graph) {
  std::vector<int32_t> reads(graph.buffers.size());
  for (const Node& node : graph.nodes) {
    for (const Access& input : node.inputs) ++reads[input.buffer];
  }
  const auto is_copied_back = [&](const Node& scatter, const Node& copy) {
    const auto* cast = std::get_if<prim::Elementwise>(&copy.primitive);
    if (!std::holds_alternative<prim::Scatter>(scatter.primitive) || cast == nullptr ||
        cast->op != Op::Cast)
      return false;
    const Access& target = scatter.inputs[0];
    const Access& result = scatter.outputs[0];
    return graph.is(result.buffer, Buffer::Kind::Temporary) && reads[result.buffer] == 1 &&
           copy.inputs[0].same_elements(result) && copy.outputs[0].same_elements(target) &&
           !target.may_overlap(scatter.inputs[1]) && !target.may_overlap(scatter.inputs[2]);
  };
  for (size_t next = 1; next < graph.nodes.size(); ++next) {
    Node& scatter = graph.nodes[next - 1];
    if (!is_copied_back(scatter, graph.nodes[next])) continue;
    scatter.outputs[0] = scatter.inputs[0];
    graph.nodes[next].outputs.clear();
  }
  erase_dropped_nodes(graph);
}

}  // namespace tensel
