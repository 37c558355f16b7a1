#include "backends/cuda/tiling.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "backends/cuda/gpu.h"
#include "core/arithmetic.h"

namespace tensel::cuda {
namespace {

constexpr Tile kTiles[] = {
    {128, 128, 16, 8, 8, 1}, {128, 64, 16, 8, 8, 1}, {64, 128, 16, 8, 8, 1},
    {128, 64, 16, 8, 4, 1},  {128, 32, 16, 8, 4, 1}, {32, 128, 16, 4, 8, 1},
    {64, 64, 16, 8, 4, 1},   {64, 64, 32, 8, 8, 4},  {64, 64, 32, 8, 4, 2},
    {64, 32, 32, 8, 4, 4},   {32, 64, 32, 4, 8, 4},  {32, 32, 64, 4, 4, 4},
    {32, 32, 32, 4, 4, 2},   {32, 16, 64, 4, 4, 8},  {16, 32, 64, 4, 4, 8},
    {16, 16, 128, 4, 4, 16}, {16, 16, 64, 4, 4, 16}, {16, 16, 32, 4, 4, 8},
    {128, 16, 16, 4, 4, 1},  {16, 128, 16, 4, 4, 1}, {256, 32, 16, 8, 8, 1},
    {128, 32, 32, 8, 8, 2},  {64, 32, 16, 4, 4, 1},
};

double microseconds(const ProductSize& size, const Tiling& tiling) {
  const Tile& tile = tiling.tile;
  const auto blocks =
      static_cast<double>(size.matrices * tiling.splits * ceil_div<int64_t>(size.rows, tile.rows) *
                          ceil_div<int64_t>(size.columns, tile.columns));
  const auto rounds =
      static_cast<double>(ceil_div<int64_t>(ceil_div(size.depth, tiling.splits), tile.depth));
  const double each = std::ceil(blocks / gpu().multiprocessors);
  const double round =
      tile.rows * tile.columns * tile.depth / 190e3 *
      (1 + 8.0 / (tile.thread_rows * tile.thread_columns) + 12.0 / tile.rows + 12.0 / tile.columns);
  const double ending = tile.rows * tile.columns * tile.slices / 20e3;
  const double parts =
      static_cast<double>(size.matrices * size.rows * size.columns * tiling.splits);
  return std::max(each * (rounds * round + ending), rounds * (0.3 + round / 2)) +
         (tiling.splits > 1 ? 2 + parts / 400e3 : 0);
}

}  // namespace

std::span<const Tile> all_tiles() { return kTiles; }

Tiling choose_tiling(const ProductSize& size) {
  if (const std::optional<Tiling>& forced = forced_product().tiling) return *forced;
  Tiling best{};
  double least = std::numeric_limits<double>::infinity();
  for (const Tile& tile : kTiles) {
    // Wider elements need twice the registers.
    if (element_size(size.dtype) > 4 && tile.thread_rows * tile.thread_columns > 16) continue;
    const int64_t most = std::clamp<int64_t>(size.depth / tile.depth, 1, 1024);
    for (int64_t splits = 1; splits <= most; splits += 1 + splits / 16) {
      const double time = microseconds(size, {tile, splits});
      if (time >= least) continue;
      least = time;
      best = {tile, splits};
    }
  }
  return best;
}

ForcedProduct& forced_product() {
  constinit thread_local ForcedProduct forced;
  return forced;
}

}  // namespace tensel::cuda
