#pragma once

#include <span>

#include "onnx/export/draft.h"
#include "onnx/wire/model.h"

namespace tensel::onnx::exporter {

/// The draft with a name for each value, and each repeated computation once. `inputs` and `outputs`
/// describe the draft's own, in order.
wire::Graph to_graph(const Draft& draft, std::vector<wire::ValueInfo> inputs,
                     std::vector<wire::ValueInfo> outputs);

}  // namespace tensel::onnx::exporter
