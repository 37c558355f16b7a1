#pragma once

#include <span>
#include <vector>

#include "onnx/export/generalize.h"
#include "tensel/function_ref.h"

namespace tensel::onnx::exporter {

/// Traces the function on inputs of these shapes.
using Trace = FunctionRef<Draft(std::span<const Shape>)>;

/// Traces at enough sizes to tell how the graph depends on the axes, and to check the answer. Axes
/// that turn out to vary only together are merged.
General survey(Trace trace, const std::vector<Shape>& example, std::vector<Axis>& axes);

}  // namespace tensel::onnx::exporter
