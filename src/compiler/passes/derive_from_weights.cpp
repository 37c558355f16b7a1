#include <algorithm>

#include "compiler/passes/passes.h"

namespace tensel {

void derive_from_weights(Graph& graph) {
  // Each plan keeps its own copy, so anything larger is computed on every call.
  constexpr size_t kLargest = size_t{2} << 20;
  // A buffer is derived once all its writers are found to read only stable ones, and none has read
  // it before.
  std::vector<int32_t> writes_left = graph.write_counts();
  std::vector<bool> is_excluded(graph.buffers.size());
  for (const Node& node : graph.nodes) {
    for (const Access& input : node.inputs) is_excluded[input.buffer] = true;
    const auto is_stable = [&](const Access& input) {
      return graph.buffers[input.buffer].is_stable;
    };
    if (node.outputs.size() > 1 || calls_user(node.primitive) ||
        !std::ranges::all_of(node.inputs, is_stable))
      continue;
    const BufferId id = node.outputs[0].buffer;
    Buffer& buffer = graph.buffers[id];
    if (--writes_left[id] > 0 || is_excluded[id] || buffer.kind != Buffer::Kind::Temporary ||
        buffer.bytes > kLargest)
      continue;
    buffer.kind = Buffer::Kind::Derived;
    buffer.is_stable = true;
  }
}

}  // namespace tensel
