#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "compiler/passes/passes.h"

namespace tensel {

void merge_duplicates(Graph& graph) {
  const std::vector<int32_t> writes = graph.write_counts();
  std::vector<BufferId> replacement(graph.buffers.size());
  std::iota(replacement.begin(), replacement.end(), 0);
  std::vector<int64_t> last_write(graph.buffers.size(), -1);
  std::unordered_map<uint64_t, int64_t> latest_with_hash;

  const auto is_final = [&](const Access& output) {
    return writes[output.buffer] == 1 && !graph.is(output.buffer, Buffer::Kind::External);
  };
  const auto repeats = [&](const Node& node, int64_t position) {
    const Node& earlier = graph.nodes[position];
    const auto is_unchanged = [&](const Access& input) {
      return last_write[input.buffer] < position;
    };
    const auto can_stand_for = [&](const Access& old, const Access& output) {
      return is_final(old) && is_final(output) &&
             graph.is(output.buffer, Buffer::Kind::Temporary) && old.offset == output.offset &&
             old.layout == output.layout && graph.covers(output);
    };
    return !calls_user(node.primitive) && same_primitive(earlier.primitive, node.primitive) &&
           earlier.inputs == node.inputs && std::ranges::all_of(node.inputs, is_unchanged) &&
           std::ranges::equal(earlier.outputs, node.outputs, can_stand_for);
  };

  for (Node& node : graph.nodes) {
    for (Access& input : node.inputs) input.buffer = replacement[input.buffer];
    uint64_t hash = 0;
    mix_hash(hash, node);
    const auto [found, is_first] = latest_with_hash.try_emplace(hash);
    if (!is_first && repeats(node, found->second)) {
      for (size_t i = 0; i < node.outputs.size(); ++i)
        replacement[node.outputs[i].buffer] = graph.nodes[found->second].outputs[i].buffer;
      node.outputs.clear();
      continue;
    }
    found->second = &node - graph.nodes.data();
    for (const Access& output : node.outputs) last_write[output.buffer] = found->second;
  }
  erase_dropped_nodes(graph);
}

}  // namespace tensel
