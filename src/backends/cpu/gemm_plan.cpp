#include "backends/cpu/gemm_plan.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "backends/cpu/partition.h"
#include "backends/cpu/simd/tiles.h"

namespace tensel::cpu {
namespace {

constexpr int64_t kLevel1Bytes = 32 << 10;
constexpr double kCyclesPerNanosecond = 3;
constexpr double kSharedRowCycles = 300;
constexpr double kSharedByteCycles = 0.1;

int64_t level2_bytes() {
#ifdef _SC_LEVEL2_CACHE_SIZE
  static const int64_t bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
  if (bytes > 0) return std::clamp<int64_t>(bytes, 256 << 10, 1 << 20);
#endif
  return 512 << 10;
}

double real(int64_t value) { return static_cast<double>(value); }

/// Packing pays when several strips reuse B and its own rows would be spread over the cache.
bool should_pack_b(const GemmShape& shape, const TileGeometry& tile) {
  if (shape.is_b_packed || shape.suits_dot_products()) return false;
  if (shape.b_column_step != 1) return true;
  const int64_t row_bytes = std::abs(shape.b_row_step) * tile.element_bytes;
  const bool stays_in_level1 = shape.depth() * row_bytes <= kLevel1Bytes * 3 / 4;
  return shape.rows() > 2 * kStripRows && !stays_in_level1 && shape.b_row_step > tile.panel_width;
}

/// A large transposed A takes a cache line for each column of a strip.
bool is_a_scattered(const GemmShape& shape, const TileGeometry& tile) {
  const int64_t step_bytes = std::abs(shape.a_step) * tile.element_bytes;
  return step_bytes > 32 && shape.depth() * step_bytes > kLevel1Bytes / 2 &&
         shape.rows() >= kStripRows;
}

bool should_pack_a(const GemmShape& shape, const TileGeometry& tile) {
  return is_a_scattered(shape, tile) && shape.columns > tile.panel_width &&
         shape.a_rows.strides.back() == 1;
}

double block_cycles(const GemmShape& shape, const TileGeometry& tile, int64_t rows,
                    int64_t columns) {
  const double depth = real(shape.depth());
  const double words = real(tile.element_bytes) / 4;
  if (shape.suits_dot_products()) return real(rows * columns) * (depth / real(tile.lanes) + 8);
  // Two multiply-adds a cycle, unless a tile has too few sums to hide their latency.
  const int64_t vectors = ceil_div(columns, tile.lanes);
  const double narrow = vectors % 2 == 1 ? 0.4 : 0;
  double cycles = real(std::max<int64_t>(rows, 2)) * (real(vectors) + narrow) * (depth / 2 + 2);
  const double distance =
      shape.depth() * shape.columns * tile.element_bytes > level2_bytes() ? 1.7 : 1;
  if (!should_pack_b(shape, tile) && (rows > 1 || distance > 1))
    cycles += distance * distance * depth * real(columns) * 0.1 * words;
  if (should_pack_b(shape, tile))
    cycles += distance * depth * real(columns) *
              (shape.b_column_step == 1 ? 0.2 * words
               : shape.b_row_step == 1  ? 0.35 * words
                                        : 1.5);
  cycles += depth * real(rows) * (is_a_scattered(shape, tile) ? 0.45 : 0.05) * words;
  return cycles + real(rows * columns) * (shape.is_transposed ? 0.6 : 0.1) * words;
}

}  // namespace

double estimate_cycles(const GemmShape& shape, const TileGeometry& tile) {
  return block_cycles(shape, tile, shape.rows(), shape.columns);
}

GemmPlan::GemmPlan(const GemmShape& shape, const TileGeometry& tile, double epilogue_nanoseconds,
                   size_t outputs)
    : uses_dot_products(shape.suits_dot_products()),
      packs_a(should_pack_a(shape, tile)),
      packs_b(should_pack_b(shape, tile)) {
  const int64_t b_bytes = shape.depth() * shape.columns * tile.element_bytes;
  fetches_b = shape.is_b_packed && shape.rows() > 2 && shape.rows() <= 32 * kStripRows &&
              b_bytes > level2_bytes() / (shape.rows() > kStripRows ? 2 : 1);
  alternates = shape.is_b_packed && !fetches_b && shape.rows() <= kStripRows;
  const int64_t a_row_step = shape.a_rows.strides.back();
  interleaves = shape.a_batch.rank() == 1 && shape.batches() > 1 && shape.a_batch.strides[0] > 0 &&
                shape.a_batch.strides[0] < a_row_step && shape.a_step == 1;
  // A large B that is read in place streams from memory, a few rows at a time.
  const bool streams_b = !shape.is_b_packed && !packs_b && !uses_dot_products &&
                         shape.rows() <= 2 * kStripRows &&
                         std::abs(shape.b_row_step) * tile.element_bytes >= 1024;
  // Fewer at a time are faster once B is past every cache, though the sums are then stored more
  // often.
  const int64_t streamed_rows = b_bytes >= kLastCacheBytes ? 8 : 16;
  constexpr int64_t kDeepestSlab = 320;
  const int64_t depth_in_level1 = kLevel1Bytes * 3 / 4 / (tile.panel_width * tile.element_bytes);
  cut_depth(shape, uses_dot_products ? 4096
                   : streams_b       ? streamed_rows
                   : fetches_b       ? std::min(depth_in_level1, kDeepestSlab)
                                     : kDeepestSlab);

  const int64_t results = shape.batches() * shape.rows() * shape.columns;
  // Splits give threads work where the result is small, and spare each of them reading all of an
  // operand. Their sums must stay small beside the operands.
  constexpr int64_t kSplitDepth = 512;
  constexpr int64_t kSplitResults = 1 << 19;
  const int64_t affordable =
      std::min(shape.batches() * shape.depth() * (shape.rows() + shape.columns) / 4,
               kSplitResults) /
      results;
  splits =
      std::min({shape.depth() / kSplitDepth, affordable, std::ssize(slabs), int64_t{64}}) / 2 * 2;
  if (splits == 0 || streams_b || fetches_b || shape.batches() > 8) splits = 1;

  // One strip goes no faster than L2 delivers B, however wide the vectors are.
  constexpr double kLevel2BytesPerCycle = 24;
  const double reading = alternates ? real(b_bytes) / kLevel2BytesPerCycle : 0;
  cut_result(shape, tile,
             real(shape.batches()) * std::max(estimate_cycles(shape, tile), reading) /
                     kCyclesPerNanosecond +
                 real(results) * epilogue_nanoseconds,
             outputs);

  fetches_a = shape.a_step == 1 && shape.segments.size() == 1 && shape.a_rows.rank() == 1 &&
              slabs.size() > 1 && !uses_dot_products && task_columns <= 2 * max_slab_depth &&
              task_rows * shape.depth() * tile.element_bytes > level2_bytes();

  constexpr int64_t kGroupElements = 3072;
  const int64_t strips =
      packs_a || shape.is_transposed
          ? 8
          : std::clamp<int64_t>(kGroupElements / (kStripRows * task_columns), 1, 32);
  group_rows = std::min(strips * kStripRows, round_up(task_rows, kStripRows));
}

void GemmPlan::cut_depth(const GemmShape& shape, int64_t limit) {
  const int64_t segments = std::ssize(shape.segments);
  const int64_t length = shape.segment_length;
  if (shape.depth() == 0) return;
  const int64_t piece = ceil_div(length, ceil_div(length, limit));
  const int64_t together =
      ceil_div(segments, ceil_div(segments, std::max<int64_t>(limit / length, 1)));
  for (int64_t segment = 0; segment < segments; segment += together) {
    for (int64_t start = 0; start < length; start += piece) {
      slabs.push_back({segment, std::min(together, segments - segment), start,
                       std::min(piece, length - start), segment * length + start});
    }
  }
  max_slab_depth = together * piece;
}

void GemmPlan::cut_result(const GemmShape& shape, const TileGeometry& tile, double nanoseconds,
                          size_t outputs) {
  const int64_t moved = shape.rows() * (shape.depth() + shape.columns) +
                        (shape.is_b_stable ? 0 : shape.depth() * shape.columns);
  threads = threads_for(nanoseconds, real(shape.batches() * moved * tile.element_bytes));
  const int64_t strips = ceil_div(shape.rows(), kStripRows);
  const int64_t panels = ceil_div(shape.columns, tile.panel_width);
  const int64_t matrices = shape.batches() * splits;

  // A slab of B stays in L2 while the rows pass, and the sums of a task fit its scratch.
  const int64_t panel_bytes =
      std::max<int64_t>(max_slab_depth, 32) * tile.panel_width * tile.element_bytes;
  // A fetched B is taken a few panels at a time, so that it comes in one stream and stays in L1.
  constexpr int64_t kFetchedColumns = 32;
  const int64_t most_panels = uses_dot_products ? 64
                              : fetches_b       ? kFetchedColumns / tile.panel_width
                              : alternates      ? 4096 / tile.panel_width
                                                : level2_bytes() / 2 / panel_bytes;
  const int64_t fewest_column_blocks = ceil_div(panels, std::max<int64_t>(most_panels, 1));
  constexpr int64_t kSumBytes = 576 << 10;
  // Long tasks are cut further, so that a delayed thread holds up little.
  constexpr double kLongestTask = 1'000'000;
  const int64_t wanted_tasks =
      threads == 1
          ? 1
          : threads * std::clamp<int64_t>(
                          static_cast<int64_t>(nanoseconds / threads / kLongestTask), 1, 4);

  double best = std::numeric_limits<double>::infinity();
  for (int64_t blocks = fewest_column_blocks;
       blocks <= std::min(panels, fewest_column_blocks + 2 * threads); ++blocks) {
    const int64_t columns = std::min(ceil_div(panels, blocks) * tile.panel_width, shape.columns);
    const int64_t across = ceil_div(shape.columns, columns);
    const auto strips_in = [&](int64_t bytes, int64_t row_elements) {
      return std::max<int64_t>(bytes / (row_elements * tile.element_bytes * kStripRows), 1);
    };
    int64_t most_strips =
        slabs.size() > 1 ? strips_in(kSumBytes, round_up(columns, tile.panel_width)) : strips;
    if (interleaves) {
      most_strips = std::min(
          most_strips,
          std::max<int64_t>(strips_in(level2_bytes() / 8, shape.a_rows.strides.back()), 8));
    }
    // Threads that took interleaved matrices would write to the same lines.
    const int64_t apart = interleaves ? 1 : matrices;
    const int64_t fewest = std::min(
        strips, std::max(ceil_div(wanted_tasks, apart * across), ceil_div(strips, most_strips)));
    for (const int64_t parts : {fewest, std::min(strips, round_up<int64_t>(fewest, threads))}) {
      const int64_t rows = std::min(
          round_up(ceil_div(shape.rows(), parts), shape.rows() >= 16 * parts ? 2 : kStripRows),
          shape.rows());
      const int64_t down = ceil_div(shape.rows(), rows);
      double cycles = real(ceil_div<int64_t>(matrices * across * down, threads)) *
                      (block_cycles(shape, tile, rows, columns) + 200);
      // Where threads meet inside a row of the result, their prefetchers fight over its lines.
      const bool shares_rows = shape.is_transposed ? down > 1 && matrices % threads != 0
                                                   : across > 1 && matrices * down % threads != 0;
      if (shares_rows && threads > 1)
        cycles += kSharedRowCycles * static_cast<double>(outputs) *
                  (shape.is_transposed ? real(shape.columns) / 4 : real(shape.rows()));
      // Where threads read the same part of an operand, all but one fetch it from afar, and whoever
      // writes it next must take it back.
      if (threads > 1 && matrices % threads != 0) {
        const bool shares_a = across > 1 && down % threads != 0;
        cycles += kSharedByteCycles * real(shape.depth() * tile.element_bytes *
                                           (shares_a                          ? shape.rows()
                                            : shape.is_b_stable && !fetches_b ? 0
                                                                              : shape.columns));
      }
      if (cycles >= best) continue;
      best = cycles;
      task_rows = rows;
      task_columns = columns;
      row_blocks = down;
      column_blocks = across;
    }
  }
  threads = static_cast<int>(std::min<int64_t>(threads, matrices * row_blocks * column_blocks));
}

}  // namespace tensel::cpu
