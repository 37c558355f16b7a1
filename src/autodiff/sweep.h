#pragma once

#include <span>
#include <vector>

#include "ops/tape.h"

namespace tensel {

/// A gradient that enters the graph. One with no edge or no gradient is skipped.
struct Seed {
  Edge edge;
  Tensor gradient;
};

struct SweepOptions {
  bool retain_graph = false;
  bool create_graph = false;
  /// Treats the targets as leaves, which gives partial derivatives where one depends on another.
  bool stops_at_targets = false;
};

/// The gradient at each target; undefined where none arrives. Results may share memory with each
/// other, with the seeds and with constants.
std::vector<Tensor> gradients_at(std::span<const Seed> seeds, std::span<const Edge> targets,
                                 const SweepOptions& options);

/// True if a backward pass has already freed something that lies behind the seed.
bool reaches_freed_record(const Seed& seed);

/// The leaves that the seeds depend on.
std::vector<Edge> reachable_leaves(std::span<const Seed> seeds);

/// True if the gradient fills a memory of its own, so that it may be changed or given away.
bool is_unshared(const Tensor& gradient);

}  // namespace tensel
