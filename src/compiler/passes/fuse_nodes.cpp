#include <algorithm>
#include <functional>
#include <memory>

#include "backends/backend.h"
#include "compiler/passes/group.h"
#include "compiler/passes/ordering.h"
#include "compiler/passes/passes.h"

namespace tensel {
namespace {

/// Takes the nodes in order. Each pulls the groups that feed it down to itself or, where that would
/// pass another reader, moves up into the latest of them.
class Fuser {
 public:
  explicit Fuser(Graph& graph)
      : graph_(graph), ordering_(graph), read_counts_(graph.buffers.size()) {
    for (const Node& node : graph.nodes) {
      // A group loads equal operands once.
      const bool merges = std::holds_alternative<prim::Elementwise>(node.primitive);
      for (auto read = node.inputs.begin(); read != node.inputs.end(); ++read) {
        const auto is_same = [&](const Access& other) { return other.same_elements(*read); };
        if (!merges || std::none_of(node.inputs.begin(), read, is_same))
          ++read_counts_[read->buffer];
      }
    }
  }

  std::vector<int64_t> run() {
    slots_.reserve(graph_.nodes.size());
    for (Node& next : graph_.nodes) {
      const int64_t position = std::ssize(slots_);
      std::optional<Group> group = Group::from(next);
      slots_.push_back(
          {next, group ? std::make_unique<Group>(std::move(*group)) : nullptr, position});
      const int64_t place = slots_[position].group ? absorb_producers(position) : position;
      const Node& node = slots_[place].node;
      ordering_.add(node.inputs, node.outputs, place);
      ordering_.add_check(node, place);
    }
    std::vector<int64_t> preferred;
    for (const Slot& slot : slots_) {
      if (!slot.node.outputs.empty()) preferred.push_back(is_best_early(slot) ? 0 : slot.preferred);
    }
    erase_dropped_nodes(graph_);
    return preferred;
  }

 private:
  struct Slot {
    /// Dropped once it has joined another.
    Node& node;
    /// Null for a node that fuses with nothing.
    std::unique_ptr<Group> group;
    /// Where its product was, or else where it is.
    int64_t preferred;
  };

  /// Running these early frees their inputs, and unblocks the products that wait for their results.
  bool is_best_early(const Slot& slot) const {
    constexpr size_t kSmall = 4096;
    return slot.group && !slot.group->anchor &&
           std::ranges::all_of(slot.node.outputs, [&](const Access& output) {
             return graph_.is(output.buffer, Buffer::Kind::External) ||
                    graph_.buffers[output.buffer].bytes <= kSmall;
           });
  }

  /// The positions that last wrote what the group loads, latest first, each with one such buffer.
  std::vector<std::pair<int64_t, BufferId>> producers_of(const Group& group) const {
    std::vector<std::pair<int64_t, BufferId>> producers;
    for (const Access& load : group.loads) {
      const int64_t position = ordering_.last_write(load.buffer);
      if (position != Ordering::kNever && slots_[position].group)
        producers.emplace_back(position, load.buffer);
    }
    std::ranges::sort(producers, std::greater<>());
    return producers;
  }

  /// Returns where the node ends up.
  int64_t absorb_producers(int64_t position) {
    const Slot& slot = slots_[position];
    const auto producers = producers_of(*slot.group);
    bool has_grown = false;
    for (const auto& [producer, link] : producers) {
      const Slot& earlier = slots_[producer];
      if (!earlier.group ||
          ordering_.last_dependency(earlier.node.inputs, earlier.node.outputs) > producer)
        continue;
      has_grown = join(producer, position, link, position) || has_grown;
    }
    if (has_grown || producers.empty()) return position;
    const auto [producer, link] = producers.front();
    const bool can_rise =
        ordering_.last_dependency(slot.node.inputs, slot.node.outputs) <= producer;
    return can_rise && join(producer, position, link, producer) ? producer : position;
  }

  bool join(int64_t first, int64_t second, BufferId link, int64_t place) {
    if (graph_.derives(slots_[first].node) != graph_.derives(slots_[second].node)) return false;
    const auto is_dead = [&](BufferId buffer, int32_t gone) {
      return (graph_.is(buffer, Buffer::Kind::Temporary) ||
              graph_.is(buffer, Buffer::Kind::Derived)) &&
             read_counts_[buffer] == gone;
    };
    std::vector<BufferId> forwarded;
    std::optional<Group> joined =
        Group::join(*slots_[first].group, *slots_[second].group, link, is_dead, forwarded);
    if (!joined) return false;
    Node node = joined->to_node();
    if (!graph_.backend->supports(node.primitive, layouts_of(node.inputs))) return false;

    for (const BufferId buffer : forwarded) --read_counts_[buffer];
    const int64_t preferred = slots_[slots_[first].group->has_product() ? first : second].preferred;
    Slot& gone = slots_[place == first ? second : first];
    gone.node = {};
    gone.group = nullptr;
    slots_[place].node = std::move(node);
    *slots_[place].group = std::move(*joined);
    slots_[place].preferred = std::min(preferred, place);
    return true;
  }

  Graph& graph_;
  Ordering ordering_;
  std::vector<int32_t> read_counts_;
  std::vector<Slot> slots_;
};

}  // namespace

std::vector<int64_t> fuse_nodes(Graph& graph) { return Fuser(graph).run(); }

}  // namespace tensel
