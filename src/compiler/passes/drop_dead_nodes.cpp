#include <algorithm>

#include "compiler/passes/passes.h"

namespace tensel {

void drop_dead_nodes(Graph& graph) {
  std::vector<bool> is_live;
  for (const Buffer& buffer : graph.buffers)
    is_live.push_back(buffer.kind != Buffer::Kind::Temporary);
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const bool is_needed = calls_user(node->primitive) ||
                           std::ranges::any_of(node->outputs, [&](const Access& output) {
                             return is_live[output.buffer];
                           });
    if (!is_needed) {
      node->outputs.clear();
      continue;
    }
    if (std::holds_alternative<prim::MaxPool>(node->primitive) && !is_live[node->outputs[1].buffer])
      node->outputs.pop_back();
    for (const Access& output : node->outputs) {
      // An external buffer stays live throughout: a later node may fail before it writes.
      if (graph.covers(output) && !graph.is(output.buffer, Buffer::Kind::External))
        is_live[output.buffer] = false;
    }
    for (const Access& input : node->inputs) is_live[input.buffer] = true;
  }
  erase_dropped_nodes(graph);
}

}  // namespace tensel
