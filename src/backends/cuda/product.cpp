#include "backends/cuda/product.h"

#include <algorithm>

#include "backends/cuda/kernels.h"
#include "tensel/cuda.h"

namespace tensel::cuda {
namespace {

/// How far apart consecutive values of a group's index lie. Repeating one element counts as far.
uint64_t innermost_step(const Layout& layout, const Dims& axes) {
  const Layout merged = merged_axes(layout, axes);
  return merged.rank() == 0 ? UINT64_MAX
                            : static_cast<uint64_t>(std::abs(merged.strides.back())) - 1;
}

void print_factor(Source& source, std::string_view name, std::string_view title,
                  const Factor& factor) {
  source.constant(fmt::format("k{}AlongDepth", title), factor.is_along_depth);
  source.constant(fmt::format("k{}Lanes", title), factor.lanes);
  factor.print(source, name);
}

void emit_tiles(Stages& stages, const Product& product, const ProductSize& size,
                const Tiling& tiling) {
  const Tile& tile = tiling.tile;
  const size_t bytes = element_size(size.dtype);
  const int depth = bytes > 4 ? std::max(tile.depth / 2, 16) : tile.depth;
  const Space space = Space::vectorized(product.epilogue.shape(), product.groups, 2);
  Source source("product.cuh", "product");
  source.alias("T", type_name(size.dtype));
  source.constant("kRows", tile.rows);
  source.constant("kColumns", tile.columns);
  source.constant("kDepth", depth);
  source.constant("kThreadRows", tile.thread_rows);
  source.constant("kThreadColumns", tile.thread_columns);
  source.constant("kSlices", tile.slices);
  source.constant("kLanes", space.lanes);
  source.constant("kVectors", product.epilogue.vectors_in_flight(4));
  source.size("matrices", size.matrices);
  source.size("rows", size.rows);
  source.size("columns", size.columns);
  source.size("depth", size.depth);
  source.size("share", round_up<int64_t>(ceil_div(size.depth, tiling.splits), depth));

  const Shape tiles{size.matrices, ceil_div<int64_t>(size.rows, tile.rows),
                    ceil_div<int64_t>(size.columns, tile.columns)};
  source.divisor("tiles_down", tiles[1]);
  source.divisor("tiles_across", tiles[2]);
  print_factor(source, "left", "Left", product.left);
  print_factor(source, "right", "Right", product.right);
  print_region(source, product.epilogue, space);

  const int panels = 2 * depth * (tile.rows + tile.columns + 8);
  const int sums = tile.slices * tile.rows * tile.columns;
  stages.add(source.finish({tiles.product(), tile.threads(), std::max(panels, sums) * bytes,
                            tiling.splits, (tile.rows >= 256 ? 256 : 512) / tile.threads()}));
}

}  // namespace

Factor Factor::strided(const Operand& operand, std::vector<Dims> groups) {
  const Layout& layout = operand.layout;
  const bool is_along_depth =
      innermost_step(layout, groups[2]) <= innermost_step(layout, groups[1]);
  Space space = Space::vectorized(layout.shape, std::move(groups), is_along_depth ? 2 : 1);
  // Where a vector's elements lie apart, neighbouring threads had better read them.
  if (innermost_step(layout, space.groups[space.lane_group]) != 0) space.lanes = 1;
  return {is_along_depth, space.lanes,
          [=](Source& source, std::string_view name) { source.reader(name, operand, space); }};
}

ProductSize Product::size() const {
  const Shape& shape = epilogue.shape();
  return {epilogue.program.inputs[0], count_along(shape, groups[0]), count_along(shape, groups[1]),
          count_along(shape, groups[2]), depth};
}

void emit_product(Stages& stages, Product product) {
  // The kernel stores along rows, so a result in columns is computed as its transpose.
  const Layout& stored = product.epilogue.stores[0].layout;
  if (innermost_step(stored, product.groups[1]) == 0 &&
      innermost_step(stored, product.groups[2]) != 0) {
    std::swap(product.left, product.right);
    std::swap(product.groups[1], product.groups[2]);
  }
  const ProductSize size = product.size();
  const Tiling tiling = choose_tiling(size);
  if (tiling.splits == 1) return emit_tiles(stages, product, size, tiling);

  const Operand parts = stages.temporary(
      contiguous_layout(size.dtype, {tiling.splits * size.matrices, size.rows, size.columns}));
  emit_tiles(stages,
             {product.left,
              product.right,
              size.depth,
              Region::storing(size.dtype, parts),
              {{0}, {1}, {2}}},
             size, tiling);
  Dims axes;
  for (const Dims& group : product.groups) axes.append(group);
  const Shape by_split{tiling.splits, parts.layout.numel() / tiling.splits};
  emit_fold_of_parts(stages, parts.seen_as(contiguous_layout(size.dtype, by_split)),
                     prim::Fold::Sum, product.epilogue, axes);
}

const void* scaling(DType dtype, int value) {
  static constexpr float kFloats[] = {0, 1};
  static constexpr double kDoubles[] = {0, 1};
  return dtype == float32 ? static_cast<const void*>(&kFloats[value]) : &kDoubles[value];
}

bool uses_tf32(DType dtype) { return dtype == float32 && allow_tf32(); }

void emit_with_epilogue(Stages& stages, const Region& epilogue, const Dims& order,
                        FunctionRef<void(const Operand&)> emit) {
  const Layout wanted = dense_layout(epilogue.program.inputs[0], epilogue.shape(), order);
  if (epilogue.only_stores() && same_placement(epilogue.stores[0].layout, wanted))
    return emit(epilogue.stores[0].seen_as(wanted));
  const Operand result = stages.temporary(wanted);
  emit(result);
  emit_region_on(stages, result, epilogue);
}

}  // namespace tensel::cuda
