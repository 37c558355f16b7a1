#pragma once

#include <span>
#include <vector>

#include "primitives/primitive.h"

namespace tensel {

/// The dense layouts of the results of a primitive that is no view. Eager calls and plans use the
/// same rule, so they agree on strides, and hence on which reshapes share memory.
std::vector<Layout> infer_outputs(const Primitive& primitive, std::span<const Layout> inputs);

/// Each turns `layout` from the input's into the view's, and returns how many elements the first
/// element moves.
int64_t take_view(const prim::Reshape& view, Layout& layout);
int64_t take_view(const prim::Permute& view, Layout& layout);
int64_t take_view(const prim::Broadcast& view, Layout& layout);
int64_t take_view(const prim::Slice& view, Layout& layout);
int64_t take_view(const prim::Restride& view, Layout& layout);

/// The multiply-adds of a product, counted as two operations each; 0 for other primitives.
double count_flops(const Primitive& primitive, std::span<const Layout> inputs);

}  // namespace tensel
