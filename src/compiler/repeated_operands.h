#pragma once

#include <optional>
#include <vector>

#include "primitives/graph.h"

namespace tensel {

/// For each product whose right operand is read unchanged by enough others to repay packing it on
/// every run, as a recurrent weight is in training: the position of the first of them.
std::vector<std::optional<size_t>> find_repeated_operands(const Graph& graph);

}  // namespace tensel
