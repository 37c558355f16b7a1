#include "backends/cpu/winograd.h"

#include <algorithm>

#include "backends/cpu/flush_subnormals.h"
#include "backends/cpu/panel_product.h"
#include "backends/cpu/weight_taps.h"

namespace tensel::cpu {
namespace {

std::vector<Layout> as_channels_last(std::vector<Layout> layouts) {
  for (Layout& layout : layouts) layout = permuted(layout, channels_last_order(layout.rank()));
  return layouts;
}

/// A task takes a block of tiles through both transforms, the products and the epilogue, so that
/// nothing transformed leaves its cache. Weights are [panel][point][source channel][panel width].
/// Large ones that change on each run and meet few tiles are transformed by the tasks instead, a
/// slab at a time, which spares them a trip through memory at four times their size.
class WinogradKernel final : public Kernel {
 public:
  WinogradKernel(const KernelRequest& request, const Correlation& correlation,
                 const WeightMatrices& weight, int64_t side)
      : tiling_(side, correlation, request.inputs[0].shape[0]),
        weight_(weight),
        taps_(tap_offsets(correlation, &Sweep::Tap::index, request.inputs[1].strides)),
        source_(request.inputs[0], shared_),
        epilogue_(epilogue_of(request), as_channels_last(operand_layouts(request, 2)),
                  ProgramLoop::Tile::FirstInput),
        is_weight_stable_((request.stable_inputs & 2) != 0) {
    threads_ = threads_for(0.025 * static_cast<double>(tiling_.count * tiling_.points() *
                                                       weight.rows * weight.columns));
    // Enough tiles to repay the pass over the weights, and few enough to stay in L2.
    constexpr int64_t kBlockBytes = 320 << 10;
    const int64_t fitting = kBlockBytes / (tiling_.points() * (weight.rows + kColumns) *
                                           static_cast<int64_t>(sizeof(float)));
    const int64_t panels = ceil_div(weight.columns, tiles_.panel_width);
    packed_bytes_ = sizeof(float) * panels * panel_elements();
    constexpr int64_t kCachedBytes = 2 << 20;
    constexpr int64_t kTilesForSlabs = 12 * kStripRows;
    uses_slabs_ =
        !is_weight_stable_ && packed_bytes_ > kCachedBytes && tiling_.count <= 4 * kTilesForSlabs;
    const int64_t most =
        uses_slabs_
            ? kTilesForSlabs
            : std::clamp<int64_t>(fitting / kStripRows, weight.rows >= 128 ? 5 : 2, 8) * kStripRows;
    blocks_ = ceil_div(tiling_.count, most);
    if (blocks_ >= threads_)
      blocks_ = std::min(round_up<int64_t>(blocks_, threads_), tiling_.count);
    block_tiles_ = blocks_ > 8 * threads_ ? most : ceil_div(tiling_.count, blocks_);
    blocks_ = ceil_div(tiling_.count, block_tiles_);
    task_columns_ = ceil_div(panels, ceil_div<int64_t>(threads_, blocks_)) * tiles_.panel_width;

    ScratchPlan own;
    own.add(sizeof(float) * tiling_.points() *
            WinogradTiling::plane_step(block_tiles_, weight.rows));
    products_at_ = own.add(sizeof(float) * tiling_.points() *
                           WinogradTiling::plane_step(block_tiles_, kColumns));
    results_at_ = own.add(sizeof(float) * block_tiles_ * side * side * kColumns);
    slab_at_ = own.add(uses_slabs_ ? sizeof(float) * tiling_.points() * slab_step() : 0);
    thread_step_ = thread_scratch_step(own.bytes(), threads_);
    if (packs_on_each_run()) packed_at_ = shared_.add(packed_bytes_);
  }

  size_t scratch_bytes() const override { return thread_step_ * threads_ + shared_.bytes(); }

  std::optional<Packing> packing() const override {
    if (!is_weight_stable_) return std::nullopt;
    return Packing{1,
                   packed_bytes_,
                   {-tiling_.side, tiles_.panel_width, weight_.rows, weight_.columns,
                    weight_.row_step, weight_.column_step, taps_[0], taps_[1], taps_[3]}};
  }

  void pack(const std::byte* weight, std::byte* packed) const override {
    const int64_t width = tiles_.panel_width;
    Partition(ceil_div(weight_.columns, width), 0.3 * static_cast<double>(panel_elements()))
        .run([&](int64_t begin, int64_t end, int /*thread*/) {
          for (int64_t panel = begin; panel < end; ++panel) {
            transform_weights(
                reinterpret_cast<const float*>(weight), 0, weight_.rows, panel * width,
                reinterpret_cast<float*>(packed) + panel * panel_elements(), weight_.rows * width);
          }
        });
  }

  void run(const Launch& launch) const override {
    std::byte* shared = launch.scratch + thread_step_ * threads_;
    if (packs_on_each_run()) pack(launch.inputs[1], shared + packed_at_);
    const auto* weights = reinterpret_cast<const float*>(packs_on_each_run() ? shared + packed_at_
                                                                             : launch.inputs[1]);
    const float* image = source_.prepare(launch.inputs[0], shared);
    const Operands operands = operands_of(launch, 2);
    parallel_for(blocks_ * ceil_div(weight_.columns, task_columns_), threads_,
                 [&](int64_t task, int thread) {
                   run_task(image, weights, operands, task % blocks_ * block_tiles_,
                            task / blocks_ * task_columns_, launch.scratch + thread * thread_step_);
                 });
  }

 private:
  /// How many result channels are finished at a time; a multiple of every panel width.
  static constexpr int64_t kColumns = 64;
  static constexpr int64_t kSlabRows = 96;

  int64_t panel_elements() const { return tiling_.points() * weight_.rows * tiles_.panel_width; }

  bool packs_on_each_run() const { return !is_weight_stable_ && !uses_slabs_; }
  int64_t slab_step() const { return WinogradTiling::plane_step(kSlabRows, tiles_.panel_width); }

  /// Some rows of the panel from `column` on, as [point][row][panel width].
  void transform_weights(const float* weight, int64_t first_row, int64_t rows, int64_t column,
                         float* to, int64_t point_step) const {
    constexpr int64_t kRun = 384;
    const int64_t width = tiles_.panel_width;
    alignas(64) std::array<float, 9 * kRun> taps;
    for (int64_t row = 0; row < rows; row += kRun / width) {
      const int64_t count = std::min(kRun / width, rows - row);
      pack_taps(tiles_, weight_, taps_,
                weight + (first_row + row) * weight_.row_step + column * weight_.column_step, count,
                std::min(width, weight_.columns - column), taps.data(), kRun);
      tiling_.transforms.weight({taps.data(), 3 * kRun, kRun},
                                tiling_.in_planes(to + row * width, point_step), count * width);
    }
  }

  /// The transformed tiles of a block, and their products with some columns of the weights.
  struct Planes {
    float* sources;
    int64_t source_step;
    float* products;
    int64_t product_step;
    int64_t tiles;
  };

  void multiply_packed(const Planes& planes, const float* packed, int64_t column,
                       int64_t columns) const {
    const int64_t depth = weight_.rows;
    const FlushSubnormals flush;
    for (int64_t point = 0; point < tiling_.points(); ++point) {
      const float* panels = packed + column / tiles_.panel_width * panel_elements() +
                            point * depth * tiles_.panel_width;
      multiply_panels<float>(tiles_,
                             {planes.sources + point * planes.source_step, depth, 1, panels,
                              tiling_.points() * depth, planes.tiles, depth, columns, true},
                             planes.products + point * planes.product_step, kColumns, false);
    }
  }

  void multiply_slabs(const Planes& planes, const float* weight, int64_t column, int64_t columns,
                      float* slab) const {
    for (int64_t done = 0; done < columns; done += tiles_.panel_width) {
      for (int64_t row = 0; row < weight_.rows; row += kSlabRows) {
        const int64_t rows = std::min(kSlabRows, weight_.rows - row);
        transform_weights(weight, row, rows, column + done, slab, slab_step());
        const FlushSubnormals flush;
        for (int64_t point = 0; point < tiling_.points(); ++point) {
          multiply_panels<float>(tiles_,
                                 {planes.sources + point * planes.source_step + row, weight_.rows,
                                  1, slab + point * slab_step(), rows, planes.tiles, rows,
                                  std::min(tiles_.panel_width, columns - done)},
                                 planes.products + point * planes.product_step + done, kColumns,
                                 row > 0);
        }
      }
    }
  }

  void run_task(const float* image, const float* weights, const Operands& operands,
                int64_t first_tile, int64_t first_column, std::byte* scratch) const {
    const int64_t count = std::min(block_tiles_, tiling_.count - first_tile);
    const int64_t depth = weight_.rows;
    auto* sources = reinterpret_cast<float*>(scratch);
    auto* products = reinterpret_cast<float*>(scratch + products_at_);
    const int64_t source_step = WinogradTiling::plane_step(block_tiles_, depth);
    const int64_t product_step = WinogradTiling::plane_step(block_tiles_, kColumns);
    for (int64_t tile = 0; tile < count; ++tile) {
      const auto [index, row, column] = tiling_.corner(first_tile + tile);
      source_.transform(tiling_.transforms.image, image, depth,
                        {index, row + tiling_.row_shift, column + tiling_.column_shift},
                        tiling_.span(), tiling_.in_planes(sources + tile * depth, source_step));
    }
    const Planes planes{sources, source_step, products, product_step, count};
    const int64_t end_column = std::min(first_column + task_columns_, weight_.columns);
    for (int64_t column = first_column; column < end_column; column += kColumns) {
      const int64_t columns = std::min(kColumns, end_column - column);
      uses_slabs_ ? multiply_slabs(planes, weights, column, columns,
                                   reinterpret_cast<float*>(scratch + slab_at_))
                  : multiply_packed(planes, weights, column, columns);
      finish(operands, products, reinterpret_cast<float*>(scratch + results_at_), first_tile, count,
             column, columns);
    }
  }

  /// Transforms back each run of tiles that lie side by side, and passes its rows to the epilogue.
  void finish(const Operands& operands, float* products, float* results, int64_t first_tile,
              int64_t count, int64_t column, int64_t columns) const {
    const int64_t side = tiling_.side;
    for (int64_t tile = 0, run = 0; tile < count; tile += run) {
      const WinogradTiling::Corner corner = tiling_.corner(first_tile + tile);
      run = std::min(count - tile, tiling_.across - corner.column / side);
      const int64_t row_step = run * side * columns;
      for (int64_t i = 0; i < run; ++i) {
        tiling_.transforms.result(
            tiling_.in_planes(products + (tile + i) * kColumns,
                              WinogradTiling::plane_step(block_tiles_, kColumns)),
            {results + i * side * columns, row_step, columns}, columns);
      }
      for (int64_t row = 0; row < std::min(side, tiling_.height - corner.row); ++row) {
        epilogue_.run(
            operands,
            (corner.image * tiling_.height + corner.row + row) * tiling_.width + corner.column,
            std::min(run * side, tiling_.width - corner.column), column, columns,
            block_of(results + row * row_step, columns));
      }
    }
  }

  Tiles<float> tiles_ = tiles<float>();
  WinogradTiling tiling_;
  WeightMatrices weight_;
  std::vector<int64_t> taps_;
  /// The scratch is each thread's own, then this.
  ScratchPlan shared_;
  SquareReader source_;
  ProgramLoop epilogue_;
  bool is_weight_stable_;
  bool uses_slabs_ = false;
  int threads_ = 1;
  int64_t blocks_ = 1;
  int64_t block_tiles_ = 1;
  int64_t task_columns_ = 1;
  size_t products_at_ = 0;
  size_t results_at_ = 0;
  size_t slab_at_ = 0;
  size_t thread_step_ = 0;
  size_t packed_bytes_ = 0;
  size_t packed_at_ = 0;
};

}  // namespace

KernelPointer prepare_winograd(const KernelRequest& request, const Correlation& correlation,
                               const WeightMatrices& weight) {
  // Transformed weights are read from memory, and must first be made unless they are stable.
  const double fixed_cycles = (request.stable_inputs & 2) != 0 ? 0.5 : 1.5;
  const int64_t side =
      WinogradTiling::choose_side(correlation, weight, request.inputs[0], fixed_cycles);
  return side == 0 ? nullptr : std::make_unique<WinogradKernel>(request, correlation, weight, side);
}

}  // namespace tensel::cpu
