#pragma once

#include <optional>
#include <span>

#include "core/arithmetic.h"
#include "tensel/dims.h"
#include "tensel/dtype.h"

namespace tensel {

/// Where each element of an array lies, relative to the first.
struct Layout {
  DType dtype = float32;
  Shape shape;
  /// In elements.
  Dims strides;

  size_t rank() const { return shape.size(); }
  int64_t numel() const { return shape.product(); }
  int64_t element_bytes() const { return static_cast<int64_t>(element_size(dtype)); }
  bool operator==(const Layout&) const = default;
};

Layout contiguous_layout(DType dtype, const Shape& shape);
/// A layout with no gaps whose dimensions nest in `order`, outermost first.
Layout dense_layout(DType dtype, const Shape& shape, const Dims& order);

/// The dimensions from the outermost in memory to the innermost. The first layout that tells two
/// dimensions apart decides; a broadcast dimension tells nothing. All have one rank.
Dims memory_order(std::span<const Layout> layouts);
inline Dims memory_order(const Layout& layout) { return memory_order(std::span(&layout, 1)); }
/// 0, 1, ..., rank - 1.
Dims row_major_order(size_t rank);
/// 0, 2, ..., rank - 1, 1.
Dims channels_last_order(size_t rank);
Dims inverse_permutation(const Dims& order);

Layout permuted(const Layout& layout, const Dims& order);
/// The same elements in row-major order under another shape, if strides can express that.
std::optional<Layout> reshaped(const Layout& layout, const Shape& shape);

/// True if both put every element in the same place; strides of size-1 dimensions do not matter.
bool same_placement(const Layout& a, const Layout& b);
bool is_contiguous(const Layout& layout);
/// True if the elements fill a range with no gap and no repeat, starting at the first.
bool is_dense(const Layout& layout);
/// False only if no two elements share a place.
bool may_overlap_itself(const Layout& layout);
/// True if every element is the first one.
bool is_uniform(const Layout& layout);

/// A half-open range of bytes.
struct ByteRange {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  ByteRange shifted(int64_t bytes) const { return {begin + bytes, end + bytes}; }
  bool intersects(const ByteRange& other) const {
    return size() > 0 && other.size() > 0 && begin < other.end && other.begin < end;
  }
};
/// The bytes that the elements span, relative to the first element.
ByteRange extent(const Layout& layout);

/// Merges adjacent dimensions among [first, last) where every layout allows it, and drops those of
/// size 1. All layouts have one shape. Returns how many dimensions of the range remain.
size_t collapse(std::span<Layout> layouts, size_t first, size_t last);

/// The offset, in elements, of the `index`-th position in row-major order of the first `rank`
/// dimensions.
inline int64_t offset_of(const Layout& layout, size_t rank, int64_t index) {
  int64_t offset = 0;
  for (size_t axis = rank; axis > 1; --axis) {
    offset += index % layout.shape[axis - 1] * layout.strides[axis - 1];
    index /= layout.shape[axis - 1];
  }
  return rank == 0 ? 0 : offset + index * layout.strides[0];
}

inline void mix_hash(uint64_t& hash, const Layout& layout) {
  mix_hash(hash, static_cast<uint64_t>(layout.dtype));
  for (size_t axis = 0; axis < layout.rank(); ++axis) {
    mix_hash(hash, static_cast<uint64_t>(layout.shape[axis]) ^
                       static_cast<uint64_t>(layout.strides[axis]) << 24);
  }
}

}  // namespace tensel
