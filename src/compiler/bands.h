#pragma once

#include <vector>

#include "primitives/graph.h"

// A chain of convolutions can be computed a band at a time: a few rows or images go through all of
// its layers on one thread, so that what lies between the layers never leaves that core's cache.

namespace tensel {

/// Consecutive nodes with one output each, of which only the last is read outside them.
struct Chain {
  size_t first;
  size_t length;
  /// A band is this many whole images, or else one of this many parts of an image.
  int64_t images = 1;
  int64_t parts = 1;
};

/// The chains that a cost model expects to be faster in bands. They do not depend on the number of
/// threads, since the order of a sum may depend on the size of a band.
std::vector<Chain> find_chains(const Graph& graph);

/// The nodes that compute one part of the chain's first images. Those between layers come with the
/// rows that the next layers reach, which neighbouring parts compute again. Their accesses are
/// still to the whole buffers.
std::vector<Node> band_of(const Graph& graph, const Chain& chain, int64_t part);

/// False for the weight of a convolution, which is the same for every band.
bool is_cut_into_bands(const Node& node, size_t input);

}  // namespace tensel
