#pragma once

#include <vector>

#include "compiler/memory_plan.h"

namespace tensel {

/// For each node from `first` on, the earlier ones that it must wait for if nodes run side by side,
/// counted from `first`. One that is implied by another is left out. No written external buffer may
/// overlap another.
std::vector<std::vector<size_t>> find_dependencies(const Graph& graph, const MemoryPlan& memory,
                                                   size_t first);

}  // namespace tensel
