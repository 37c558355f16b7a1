#include "core/layout.h"

#include <algorithm>
#include <cstdlib>

namespace tensel {
namespace {

/// Positive if `a` lies outside `b` in memory, negative if inside, 0 if no layout tells.
int compare_nesting(std::span<const Layout> layouts, int64_t a, int64_t b) {
  for (const Layout& layout : layouts) {
    const int64_t stride_a = layout.shape[a] == 1 ? 0 : std::abs(layout.strides[a]);
    const int64_t stride_b = layout.shape[b] == 1 ? 0 : std::abs(layout.strides[b]);
    if (stride_a != 0 && stride_b != 0 && stride_a != stride_b) return stride_a > stride_b ? 1 : -1;
  }
  return 0;
}

}  // namespace

Layout contiguous_layout(DType dtype, const Shape& shape) {
  Layout layout{dtype, shape, shape};
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    layout.strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return layout;
}

Layout dense_layout(DType dtype, const Shape& shape, const Dims& order) {
  Layout layout{dtype, shape, shape};
  int64_t stride = 1;
  for (size_t i = order.size(); i-- > 0;) {
    layout.strides[order[i]] = stride;
    stride *= std::max<int64_t>(shape[order[i]], 1);
  }
  return layout;
}

Dims memory_order(std::span<const Layout> layouts) {
  // An insertion sort that steps over ties, so that a dimension about which nothing is known stays.
  Dims order = row_major_order(layouts.front().rank());
  for (size_t next = 1; next < order.size(); ++next) {
    size_t moving = next;
    for (size_t other = next; other-- > 0;) {
      const int nesting = compare_nesting(layouts, order[moving], order[other]);
      if (nesting < 0) break;
      if (nesting > 0) {
        std::swap(order[moving], order[other]);
        moving = other;
      }
    }
  }
  return order;
}

Dims row_major_order(size_t rank) {
  Dims order;
  for (size_t axis = 0; axis < rank; ++axis) order.push_back(static_cast<int64_t>(axis));
  return order;
}

Dims channels_last_order(size_t rank) {
  Dims order = row_major_order(rank);
  order.erase(1);
  order.push_back(1);
  return order;
}

Dims inverse_permutation(const Dims& order) {
  Dims inverse = order;
  for (size_t i = 0; i < order.size(); ++i) inverse[order[i]] = static_cast<int64_t>(i);
  return inverse;
}

Layout permuted(const Layout& layout, const Dims& order) {
  Layout result = layout;
  for (size_t i = 0; i < order.size(); ++i) {
    result.shape[i] = layout.shape[order[i]];
    result.strides[i] = layout.strides[order[i]];
  }
  return result;
}

std::optional<Layout> reshaped(const Layout& layout, const Shape& shape) {
  Layout result = contiguous_layout(layout.dtype, shape);
  if (is_contiguous(layout)) return result;
  // Each maximal run of evenly spaced elements must be split exactly by some new dimensions.
  Layout runs = layout;
  size_t run = collapse(std::span(&runs, 1), 0, runs.rank());
  int64_t remaining = 1;
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (remaining == 1 && shape[axis] != 1) {
      --run;
      remaining = runs.shape[run];
      stride = runs.strides[run];
    }
    if (remaining % shape[axis] != 0) return std::nullopt;
    result.strides[axis] = stride;
    stride *= shape[axis];
    remaining /= shape[axis];
  }
  return result;
}

bool same_placement(const Layout& a, const Layout& b) {
  if (a.dtype != b.dtype || a.shape != b.shape) return false;
  for (size_t axis = 0; axis < a.rank(); ++axis) {
    if (a.shape[axis] != 1 && a.strides[axis] != b.strides[axis]) return a.numel() == 0;
  }
  return true;
}

bool is_contiguous(const Layout& layout) {
  int64_t stride = 1;
  for (size_t axis = layout.rank(); axis-- > 0;) {
    if (layout.shape[axis] != 1 && layout.strides[axis] != stride) return layout.numel() == 0;
    stride *= layout.shape[axis];
  }
  return true;
}

bool is_dense(const Layout& layout) {
  return is_contiguous(layout) || is_contiguous(permuted(layout, memory_order(layout)));
}

bool may_overlap_itself(const Layout& layout) {
  if (is_contiguous(layout)) return false;
  const Layout sorted = permuted(layout, memory_order(layout));
  int64_t span = 1;
  for (size_t axis = sorted.rank(); axis-- > 0;) {
    if (sorted.shape[axis] == 1) continue;
    const int64_t stride = std::abs(sorted.strides[axis]);
    if (stride < span) return true;
    span += stride * (sorted.shape[axis] - 1);
  }
  return false;
}

bool is_uniform(const Layout& layout) {
  for (size_t axis = 0; axis < layout.rank(); ++axis) {
    if (layout.shape[axis] != 1 && layout.strides[axis] != 0) return false;
  }
  return true;
}

ByteRange extent(const Layout& layout) {
  ByteRange range{0, layout.element_bytes()};
  for (size_t axis = 0; axis < layout.rank(); ++axis) {
    if (layout.shape[axis] == 0) return {};
    const int64_t reach = (layout.shape[axis] - 1) * layout.strides[axis] * layout.element_bytes();
    (reach < 0 ? range.begin : range.end) += reach;
  }
  return range;
}

size_t collapse(std::span<Layout> layouts, size_t first, size_t last) {
  const Shape& shape = layouts.front().shape;
  const auto erase = [&](size_t axis) {
    for (Layout& layout : layouts) {
      layout.shape.erase(axis);
      layout.strides.erase(axis);
    }
    --last;
  };
  for (size_t axis = last; axis-- > first;) {
    if (shape[axis] == 1) {
      erase(axis);
    } else if (axis + 1 < last && std::ranges::all_of(layouts, [&](const Layout& layout) {
                 return layout.strides[axis] == layout.strides[axis + 1] * shape[axis + 1];
               })) {
      for (Layout& layout : layouts) layout.shape[axis + 1] *= layout.shape[axis];
      erase(axis);
    }
  }
  return last - first;
}

}  // namespace tensel
