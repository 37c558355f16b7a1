#pragma once

#include "primitives/graph.h"

namespace tensel {

/// How a graph uses the random generator.
struct RandomUse {
  /// The external buffer that stands for its state, or -1.
  BufferId buffer = -1;
  int64_t draws = 0;
  /// The graph seeds it, so its final state is known only after the run.
  bool is_set = false;
};

}  // namespace tensel
