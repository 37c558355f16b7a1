#include "compiler/memory_plan.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "tensel/allocator.h"

namespace tensel {
namespace {

/// Best-fit placement in a range that grows as needed.
class BestFit {
 public:
  size_t take(size_t bytes) {
    const auto fit = by_size_.lower_bound({bytes, 0});
    if (fit != by_size_.end()) {
      const auto [size, offset] = *fit;
      remove_gap(offset);
      if (size > bytes) add_gap(offset + bytes, size - bytes);
      return offset;
    }
    size_t offset = end_;
    if (!gaps_.empty() && gaps_.rbegin()->first + gaps_.rbegin()->second == end_) {
      offset = gaps_.rbegin()->first;
      remove_gap(offset);
    }
    end_ = offset + bytes;
    return offset;
  }

  void give_back(size_t offset, size_t bytes) {
    if (gaps_.contains(offset + bytes)) bytes += remove_gap(offset + bytes);
    const auto after = gaps_.lower_bound(offset);
    if (after != gaps_.begin() && std::prev(after)->first + std::prev(after)->second == offset) {
      offset = std::prev(after)->first;
      bytes += remove_gap(offset);
    }
    add_gap(offset, bytes);
  }

  size_t bytes() const { return end_; }

 private:
  void add_gap(size_t offset, size_t bytes) {
    gaps_.emplace(offset, bytes);
    by_size_.emplace(bytes, offset);
  }

  size_t remove_gap(size_t offset) {
    const size_t bytes = gaps_.extract(offset).mapped();
    by_size_.erase({bytes, offset});
    return bytes;
  }

  std::map<size_t, size_t> gaps_;
  std::set<std::pair<size_t, size_t>> by_size_;
  size_t end_ = 0;
};

/// Large buffers get a few spare lines, so that equal ones do not meet in the same cache sets.
size_t footprint(const Buffer& buffer) {
  return round_up(std::max<size_t>(buffer.bytes, 1), Allocator::kAlignment) +
         (buffer.bytes >= 4096 ? 3 * Allocator::kAlignment : 0);
}

/// True if the node is done with each element of that input before it writes that of the output.
bool can_overwrite(const Node& node, size_t input, size_t output) {
  const Access& from = node.inputs[input];
  const Access& to = node.outputs[output];
  if (from.offset != to.offset || !same_placement(from.layout, to.layout) ||
      std::ranges::count(node.inputs, from.buffer, &Access::buffer) > 1)
    return false;
  if (const auto* fused = std::get_if<prim::Fused>(&node.primitive)) {
    const auto& [anchor, program] = *fused->region;
    const bool has_product = anchor && takes_epilogue(*anchor);
    if (has_product ? input < 2 : anchor.has_value()) return false;
    return program.last_reader(static_cast<ValueId>(has_product ? input - 1 : input)) <=
           program.outputs[output];
  }
  return std::holds_alternative<prim::Elementwise>(node.primitive) ||
         (std::holds_alternative<prim::Scatter>(node.primitive) && input == 0);
}

class Planner {
 public:
  Planner(const Graph& graph, std::span<const Node* const> nodes)
      : graph_(graph),
        nodes_(nodes),
        last_use_(graph.buffers.size()),
        is_placed_(graph.buffers.size()) {
    plan_.offsets.resize(graph.buffers.size());
    for (const Node* node : nodes)
      for_each_temporary(*node, [&](BufferId buffer) { last_use_[buffer] = node; });
  }

  MemoryPlan run() {
    for (const Node* next : nodes_) {
      const Node& node = *next;
      for (const Access& input : node.inputs) place(input.buffer);
      std::vector<BufferId> taken_over;
      for (size_t output = 0; output < node.outputs.size(); ++output) {
        if (!take_over(node, output, taken_over)) place(node.outputs[output].buffer);
      }
      for (const BufferId buffer : taken_over) is_placed_[buffer] = false;
      for_each_temporary(node, [&](BufferId buffer) {
        if (last_use_[buffer] != &node || !is_placed_[buffer]) return;
        arena_.give_back(plan_.offsets[buffer], footprint(graph_.buffers[buffer]));
        is_placed_[buffer] = false;
      });
    }
    plan_.bytes = arena_.bytes();
    return std::move(plan_);
  }

 private:
  bool needs_place(BufferId buffer) const {
    return graph_.is(buffer, Buffer::Kind::Temporary) && !is_placed_[buffer];
  }

  void for_each_temporary(const Node& node, const auto& visit) const {
    for (const std::vector<Access>* accesses : {&node.inputs, &node.outputs}) {
      for (const Access& access : *accesses) {
        if (graph_.is(access.buffer, Buffer::Kind::Temporary)) visit(access.buffer);
      }
    }
  }

  void place(BufferId buffer) {
    if (!needs_place(buffer)) return;
    plan_.offsets[buffer] = arena_.take(footprint(graph_.buffers[buffer]));
    is_placed_[buffer] = true;
  }

  bool take_over(const Node& node, size_t output, std::vector<BufferId>& taken_over) {
    const BufferId to = node.outputs[output].buffer;
    if (!needs_place(to) || !graph_.covers(node.outputs[output])) return false;
    for (size_t input = 0; input < node.inputs.size(); ++input) {
      const BufferId from = node.inputs[input].buffer;
      const bool is_free = last_use_[from] == &node && std::ranges::count(taken_over, from) == 0 &&
                           std::ranges::count(node.outputs, from, &Access::buffer) == 0;
      if (!is_free || graph_.buffers[from].bytes != graph_.buffers[to].bytes ||
          !can_overwrite(node, input, output))
        continue;
      plan_.offsets[to] = plan_.offsets[from];
      is_placed_[to] = true;
      taken_over.push_back(from);
      return true;
    }
    return false;
  }

  const Graph& graph_;
  std::span<const Node* const> nodes_;
  std::vector<const Node*> last_use_;
  std::vector<bool> is_placed_;
  BestFit arena_;
  MemoryPlan plan_;
};

}  // namespace

MemoryPlan plan_memory(const Graph& graph, std::span<const Node* const> nodes) {
  return Planner(graph, nodes).run();
}

}  // namespace tensel
