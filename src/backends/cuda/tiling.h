#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "tensel/dtype.h"

namespace tensel::cuda {

/// `matrices` products of [rows, depth] and [depth, columns].
struct ProductSize {
  DType dtype;
  int64_t matrices;
  int64_t rows;
  int64_t columns;
  int64_t depth;

  double flops() const {
    return 2 * static_cast<double>(matrices * rows * columns) * static_cast<double>(depth);
  }
};

/// What one block computes. See product.cuh.
struct Tile {
  int rows;
  int columns;
  /// For 4-byte elements. Wider ones go half as deep, but no less than 16.
  int depth;
  int thread_rows;
  int thread_columns;
  int slices;

  int threads() const { return rows / thread_rows * (columns / thread_columns) * slices; }
};

struct Tiling {
  Tile tile;
  /// How many blocks share the depth of a tile.
  int64_t splits;
};

std::span<const Tile> all_tiles();

/// The fastest by a model of the GPU. It depends on nothing but the size and the kind of GPU, so
/// sums are taken in the same order on every run.
Tiling choose_tiling(const ProductSize& size);

/// Lets tests and tuning reach every path with any size. It applies to this thread's new kernels.
struct ForcedProduct {
  std::optional<Tiling> tiling;
  /// Where a library can do the work at all.
  std::optional<bool> uses_library;
};
ForcedProduct& forced_product();

}  // namespace tensel::cuda
