#pragma once

#include <span>
#include <vector>

#include "primitives/graph.h"

namespace tensel {

struct MemoryPlan {
  /// Of each temporary buffer in the arena.
  std::vector<size_t> offsets;
  /// For each node.
  std::vector<ByteRange> scratch;
  /// The bytes at the start that are every kernel's scratch, where they run in turn.
  size_t shared_scratch = 0;
  size_t bytes = 0;
};

/// Gives each temporary buffer a place for as long as nodes use it. An elementwise result takes
/// over the place of an operand that it is the last to read. On an accelerator, places are reused
/// only after a while, so that neighbouring nodes can run side by side.
MemoryPlan plan_memory(const Graph& graph, std::span<const size_t> scratch_bytes);

}  // namespace tensel
