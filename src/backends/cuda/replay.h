#pragma once

#include "backends/backend.h"

namespace tensel::cuda {

/// One CUDA graph, or one for each stretch between the steps that run on the host.
std::unique_ptr<Replay> make_graph_replay(std::span<const ReplayStep> steps);

}  // namespace tensel::cuda
