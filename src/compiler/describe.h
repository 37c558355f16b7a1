#pragma once

#include <string>

#include "primitives/graph.h"

namespace tensel {

/// What a node computes and on which shapes, such as "matmul | add relu [64, 784] x [784, 256]".
std::string describe_kernel(const Node& node);

}  // namespace tensel
