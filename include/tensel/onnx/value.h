#pragma once

#include <variant>
#include <vector>

#include "tensel/tensor.h"

namespace tensel::onnx {

using Sequence = std::vector<Tensor>;

/// What flows along an edge of a graph. An optional is its content, or `std::monostate`.
using Value = std::variant<std::monostate, Tensor, Sequence>;

}  // namespace tensel::onnx
