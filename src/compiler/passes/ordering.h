#pragma once

#include <span>
#include <vector>

#include "primitives/graph.h"

namespace tensel {

/// The latest position at which each buffer was read and written, among the nodes seen so far.
class Ordering {
 public:
  using Accesses = std::span<const Access>;
  static constexpr int64_t kNever = -1;

  explicit Ordering(const Graph& graph);

  int64_t last_write(BufferId buffer) const { return last_write_[buffer]; }

  int64_t last_check() const { return last_check_; }

  /// The latest position of something that a node with these accesses must not come before.
  int64_t last_dependency(Accesses reads, Accesses writes) const;

  void add(Accesses reads, Accesses writes, int64_t position);

  /// Notes if the node can reject its input. Writes to external buffers stay on their side of such
  /// a node, so that a bad batch leaves a model as the eager code would.
  void add_check(const Node& node, int64_t position);

 private:
  const Graph& graph_;
  std::vector<int64_t> last_read_;
  std::vector<int64_t> last_write_;
  std::vector<bool> holds_checked_indices_;
  int64_t last_check_ = kNever;
};

}  // namespace tensel
