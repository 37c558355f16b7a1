#include <algorithm>
#include <numeric>

#include "compiler/passes/ordering.h"
#include "compiler/passes/passes.h"

namespace tensel {

void hoist_nodes(Graph& graph, const std::vector<int64_t>& preferred) {
  // A node's rank is at least that of each dependency, and the sort keeps ties in order.
  Ordering ordering(graph);
  std::vector<int64_t> ranks;
  for (const Node& node : graph.nodes) {
    int64_t rank = preferred[ranks.size()];
    // Host calls count as checks, so this also keeps them in order.
    if (const auto* call = std::get_if<prim::HostCall>(&node.primitive))
      rank = std::max(call->early ? 0 : rank, ordering.last_check());
    rank = std::max(rank, ordering.last_dependency(node.inputs, node.outputs));
    ordering.add(node.inputs, node.outputs, rank);
    ordering.add_check(node, rank);
    ranks.push_back(rank);
  }
  std::vector<size_t> order(ranks.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t index) { return std::pair(ranks[index], index); });
  std::vector<Node> sorted;
  sorted.reserve(order.size());
  for (const size_t index : order) sorted.push_back(std::move(graph.nodes[index]));
  graph.nodes = std::move(sorted);
}

}  // namespace tensel
