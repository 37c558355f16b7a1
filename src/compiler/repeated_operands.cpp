#include "compiler/repeated_operands.h"

#include <algorithm>

namespace tensel {

std::vector<std::optional<size_t>> find_repeated_operands(const Graph& graph) {
  constexpr size_t kFewestReaders = 6;
  // A buffer that is read through many views is a batch of activations.
  constexpr size_t kMostViews = 8;
  std::vector<std::optional<size_t>> firsts(graph.nodes.size());
  std::vector<size_t> reader_counts(graph.nodes.size());
  // For each buffer, the first reader of each of its views since it was last written.
  std::vector<std::vector<size_t>> open(graph.buffers.size());
  for (size_t position = 0; position < graph.nodes.size(); ++position) {
    const Node& node = graph.nodes[position];
    if (std::holds_alternative<prim::MatMul>(anchor_of(node.primitive)) &&
        !graph.buffers[node.inputs[1].buffer].is_stable) {
      std::vector<size_t>& readers = open[node.inputs[1].buffer];
      const auto same = std::ranges::find_if(
          readers, [&](size_t first) { return graph.nodes[first].inputs[1] == node.inputs[1]; });
      const size_t first = same != readers.end() ? *same : position;
      if (first == position && readers.size() < kMostViews) readers.push_back(position);
      firsts[position] = first;
      ++reader_counts[first];
    }
    for (const Access& output : node.outputs) open[output.buffer].clear();
  }
  for (std::optional<size_t>& first : firsts) {
    if (first && reader_counts[*first] < kFewestReaders) first.reset();
  }
  return firsts;
}

}  // namespace tensel
