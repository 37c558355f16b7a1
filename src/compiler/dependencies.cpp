#include "compiler/dependencies.h"

#include <algorithm>
#include <bitset>
#include <unordered_map>

#include "compiler/passes/ordering.h"

namespace tensel {
namespace {

/// Nodes are taken in stretches of this many, each of which waits for the one before. That keeps
/// the time linear.
constexpr size_t kStretch = 1024;
using NodeSet = std::bitset<kStretch>;

/// Who has read and written which bytes.
class Touches {
 public:
  static constexpr BufferId kArena = -1;

  /// Adds the nodes that conflict with this access to `conflicts`.
  void add(BufferId space, ByteRange bytes, bool writes, size_t node, NodeSet& conflicts) {
    std::vector<Touch>& touches = by_space_[space];
    for (const Touch& touch : touches) {
      if ((writes || touch.writes) && touch.node != node && touch.bytes.intersects(bytes))
        conflicts.set(touch.node);
    }
    std::erase_if(touches, [&](const Touch& touch) {
      return writes && bytes.begin <= touch.bytes.begin && touch.bytes.end <= bytes.end;
    });
    touches.push_back({bytes, writes, node});
  }

 private:
  struct Touch {
    ByteRange bytes;
    bool writes;
    size_t node;
  };

  std::unordered_map<BufferId, std::vector<Touch>> by_space_;
};

/// For each node of a stretch, all that it conflicts with.
std::vector<NodeSet> find_conflicts(const Graph& graph, const MemoryPlan& memory, size_t begin,
                                    size_t end, Ordering& ordering) {
  std::vector<NodeSet> conflicts(end - begin);
  Touches touches;
  NodeSet checks;
  NodeSet external_writes;
  for (size_t i = 0; i < conflicts.size(); ++i) {
    const Node& node = graph.nodes[begin + i];
    const auto touch = [&](const Access& access, bool writes) {
      const bool is_temporary = graph.is(access.buffer, Buffer::Kind::Temporary);
      const auto start = static_cast<int64_t>(is_temporary ? memory.offsets[access.buffer] : 0);
      touches.add(is_temporary ? Touches::kArena : access.buffer, access.bytes().shifted(start),
                  writes, i, conflicts[i]);
    };
    for (const Access& input : node.inputs) touch(input, false);
    for (const Access& output : node.outputs) touch(output, true);
    touches.add(Touches::kArena, memory.scratch[begin + i], true, i, conflicts[i]);

    const bool is_check = ordering.can_reject(node);
    const bool writes_external = std::ranges::any_of(node.outputs, [&](const Access& output) {
      return graph.is(output.buffer, Buffer::Kind::External);
    });
    if (is_check) conflicts[i] |= external_writes;
    if (writes_external) conflicts[i] |= checks;
    checks[i] = is_check;
    external_writes[i] = writes_external;
  }
  return conflicts;
}

}  // namespace

std::vector<std::vector<size_t>> find_dependencies(const Graph& graph, const MemoryPlan& memory,
                                                   size_t first) {
  std::vector<std::vector<size_t>> result;
  Ordering ordering(graph);
  for (size_t begin = first; begin < graph.nodes.size(); begin += kStretch) {
    const size_t end = std::min(begin + kStretch, graph.nodes.size());
    // Each set grows to hold all that its node comes after.
    std::vector<NodeSet> before = find_conflicts(graph, memory, begin, end, ordering);
    if (end < graph.nodes.size()) before.back().set();
    for (size_t node = 0; node < before.size(); ++node) {
      std::vector<size_t>& direct = result.emplace_back();
      NodeSet implied;
      for (size_t other = node; other-- > 0;) {
        if (!before[node][other] || implied[other]) continue;
        direct.push_back(begin - first + other);
        implied |= before[other];
      }
      before[node] |= implied;
      if (direct.empty() && begin > first) direct.push_back(begin - first - 1);
    }
  }
  return result;
}

}  // namespace tensel
