#pragma once

#include "primitives/graph.h"

// Every pass leaves the results and the writes to external buffers as they were, provided that
// no external buffer that is written overlaps another.

namespace tensel {

/// A pass drops a node by taking its outputs away, and ends with this. Nodes are large, so that is
/// much faster than copying the others.
inline void erase_dropped_nodes(Graph& graph) {
  std::erase_if(graph.nodes, [](const Node& node) { return node.outputs.empty(); });
}

/// Runs the nodes that read only constants, and lets readers of a filled buffer read one value.
void fold_constants(Graph& graph);

/// Drops a node that repeats an earlier one on the same values.
void merge_duplicates(Graph& graph);

/// Replaces a softmax that was spelled out with the composite.
void recognize_composites(Graph& graph);

/// Lets a scatter whose result is copied back over its input work in place.
void scatter_in_place(Graph& graph);

/// Where a max pool follows a ReLU, takes the ReLU's gradient at the pooled values, which are
/// fewer.
void mask_before_unpooling(Graph& graph);

/// Drops the nodes whose outputs nothing reads.
void drop_dead_nodes(Graph& graph);

/// Joins elementwise nodes with each other, with the product before them or with the reduction
/// after them. Returns, for each node, the earliest position worth moving it back to.
std::vector<int64_t> fuse_nodes(Graph& graph);

/// Moves each node toward its preferred position, as far as its dependencies allow.
void hoist_nodes(Graph& graph, const std::vector<int64_t>& preferred);

/// Turns small values that depend only on stable buffers into Derived ones.
void derive_from_weights(Graph& graph);

inline void optimize(Graph& graph) {
  if (graph.nodes.empty()) return;
  fold_constants(graph);
  merge_duplicates(graph);
  recognize_composites(graph);
  drop_dead_nodes(graph);
  scatter_in_place(graph);
  mask_before_unpooling(graph);
  derive_from_weights(graph);
  hoist_nodes(graph, fuse_nodes(graph));
}

}  // namespace tensel
