#pragma once

#include <cstdint>
#include <span>

#include "onnx/operators/operator.h"

namespace tensel::onnx::exporter {

/// During an export, writes a loaded model's node as it is, in place of the operations that have
/// just given `outputs`, if it means the same in the export's operator set. Otherwise does nothing.
void keep_node(const wire::Node& node, const Context& context, std::span<Value> outputs);

}  // namespace tensel::onnx::exporter
