#pragma once

#include <cstdint>
#include <vector>

#include "core/layout.h"

namespace tensel::cpu {

/// A batch of products A B, described generally enough for convolutions too. Steps are in elements.
struct GemmShape {
  /// Where each matrix of the batch starts. Both have the batch's shape.
  Layout a_batch;
  Layout b_batch;

  /// Where each row of A starts, in row-major order of any number of dimensions.
  Layout a_rows;
  /// The columns of A, as in Strip.
  std::vector<int64_t> segments{0};
  int64_t segment_length = 0;
  int64_t a_step = 1;

  int64_t columns = 0;
  int64_t b_row_step = 0;
  int64_t b_column_step = 0;
  /// B is given as panels that each hold all its rows, and its steps are unused.
  bool is_b_packed = false;
  /// B rarely changes, so each thread keeps what it reads of it in its own cache.
  bool is_b_stable = false;

  /// The result is the transpose of the product.
  bool is_transposed = false;

  int64_t batches() const { return a_batch.numel(); }
  int64_t rows() const { return a_rows.numel(); }
  int64_t depth() const { return static_cast<int64_t>(segments.size()) * segment_length; }
  /// True for few enough rows that dot products of A and B, both read in place, are fastest.
  bool suits_dot_products() const {
    return rows() <= 4 && !is_b_packed && segments.size() == 1 && a_step == 1 && b_row_step == 1 &&
           depth() >= 16;
  }
};

struct TileGeometry {
  int64_t element_bytes;
  int64_t lanes;
  int64_t panel_width;
};

/// Rough single-thread cycles for one product, for choosing between ways to compute it.
double estimate_cycles(const GemmShape& shape, const TileGeometry& tile);

/// How a product is cut up. The order of each sum depends on the shape alone; the thread count
/// decides only who computes which part of the result.
struct GemmPlan {
  /// A run of the depth: whole segments, or part of one.
  struct Slab {
    int64_t first_segment;
    int64_t segment_count;
    /// Within each segment.
    int64_t start;
    int64_t length;
    /// The first row of B.
    int64_t depth_offset;

    int64_t depth() const { return segment_count * length; }
  };

  /// `epilogue_nanoseconds` is for each element, and `outputs` counts the arrays that it writes.
  GemmPlan(const GemmShape& shape, const TileGeometry& tile, double epilogue_nanoseconds,
           size_t outputs);

  std::vector<Slab> slabs;
  int64_t max_slab_depth = 0;
  /// A deep product with a small result is summed in this many parts, each of consecutive slabs.
  int64_t splits = 1;

  bool uses_dot_products = false;
  /// A large packed B with few rows of A comes from memory, so each slab fetches the next.
  bool fetches_b = false;
  /// One strip passes over a packed B. Successive passes go in opposite directions, so that each
  /// starts on what the last left in the cache.
  bool alternates = false;
  /// The matrices of A share their cache lines, as the groups of a convolution do, so tasks go
  /// through all of them for one block of rows.
  bool interleaves = false;
  /// A large A is read in runs too short for the processor to fetch ahead by itself.
  bool fetches_a = false;
  bool packs_a = false;
  /// Even where false, a last panel that ends inside a vector is packed.
  bool packs_b = false;

  /// A task is one block of the result, for one split of one matrix.
  int64_t task_rows = 0;
  int64_t task_columns = 0;
  int64_t row_blocks = 0;
  int64_t column_blocks = 0;
  /// Within a task, A is packed and the epilogue is run for this many rows at a time.
  int64_t group_rows = 0;
  int threads = 1;

 private:
  void cut_depth(const GemmShape& shape, int64_t limit);
  void cut_result(const GemmShape& shape, const TileGeometry& tile, double nanoseconds,
                  size_t outputs);
};

}  // namespace tensel::cpu
