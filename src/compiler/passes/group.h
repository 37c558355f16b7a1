#pragma once

#include <optional>
#include <vector>

#include "primitives/graph.h"
#include "tensel/function_ref.h"

namespace tensel {

/// Nodes on their way to becoming one prim::Fused.
struct Group {
  /// Empty for a node that fuses with nothing.
  static std::optional<Group> from(const Node& node);

  /// The group that does `first` and then `second`, which reads `link` from it, if that is the same
  /// as running them apart and fits a Program. `is_dead(buffer, reads)` says whether a buffer is no
  /// longer needed once that many of its reads are gone. Each read that goes is added to
  /// `forwarded`.
  static std::optional<Group> join(const Group& first, const Group& second, BufferId link,
                                   FunctionRef<bool(BufferId, int32_t)> is_dead,
                                   std::vector<BufferId>& forwarded);

  Node to_node() const;

  std::vector<Access> reads() const;
  std::vector<Access> writes() const;
  bool has_product() const { return !product_inputs.empty(); }

  std::optional<Primitive> anchor;
  std::vector<Access> product_inputs;
  /// The result of a Reduce anchor, and the value that it folds.
  std::optional<Access> reduction;
  ValueId reduced = 0;

  /// The shape of every access in `loads` and `stores`.
  Shape space;
  /// It has no copies and no outputs. Its inputs are the product, if there is one, then `loads`.
  Program program;
  std::vector<Access> loads;
  std::vector<Access> stores;
  std::vector<ValueId> stored_values;
};

}  // namespace tensel
