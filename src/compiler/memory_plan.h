#pragma once

#include <span>
#include <vector>

#include "primitives/graph.h"

namespace tensel {

struct MemoryPlan {
  /// Of each temporary buffer in the arena.
  std::vector<size_t> offsets;
  size_t bytes = 0;
};

/// Gives each temporary buffer a place for as long as `nodes` use it. An elementwise result takes
/// over the place of an operand that it is the last to read.
MemoryPlan plan_memory(const Graph& graph, std::span<const Node* const> nodes);

}  // namespace tensel
