#include "primitives/graph.h"

namespace tensel {

bool Graph::covers(const Access& access) const {
  // Outputs never overlap themselves, so counting their elements is enough.
  return static_cast<size_t>(access.layout.numel() * access.layout.element_bytes()) ==
         buffers[access.buffer].bytes;
}

std::vector<int32_t> Graph::write_counts() const {
  std::vector<int32_t> counts(buffers.size());
  for (const Node& node : nodes) {
    for (const Access& output : node.outputs) ++counts[output.buffer];
  }
  return counts;
}

std::vector<Layout> layouts_of(const std::vector<Access>& accesses) {
  std::vector<Layout> layouts;
  layouts.reserve(accesses.size());
  for (const Access& access : accesses) layouts.push_back(access.layout);
  return layouts;
}

void mix_hash(uint64_t& hash, const Node& node) {
  mix_hash(hash, node.primitive);
  for (const Access& input : node.inputs) {
    mix_hash(hash, static_cast<uint64_t>(input.buffer) ^ static_cast<uint64_t>(input.offset) << 32);
    mix_hash(hash, input.layout);
  }
}

}  // namespace tensel
