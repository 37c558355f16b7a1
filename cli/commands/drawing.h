#pragma once

#include <string>

#include "tensel/onnx/summary.h"

namespace tensel::cli {

/// The file's nodes, for Graphviz. A node lists its weights.
std::string draw(const onnx::Summary& file);

}  // namespace tensel::cli
