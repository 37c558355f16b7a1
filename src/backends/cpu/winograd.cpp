#include "backends/cpu/winograd.h"

#include <algorithm>

#include "backends/cpu/flush_subnormals.h"
#include "backends/cpu/panel_product.h"

namespace tensel::cpu {
namespace {

std::vector<Layout> as_channels_last(std::vector<Layout> layouts) {
  for (Layout& layout : layouts) layout = permuted(layout, channels_last_order(layout.rank()));
  return layouts;
}

/// A task takes a block of tiles through both transforms, the products and the epilogue, so that
/// nothing transformed leaves its cache. Weights are [panel][point][source channel][panel width].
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
    const int64_t most =
        std::clamp<int64_t>(fitting / kStripRows, weight.rows >= 128 ? 5 : 2, 8) * kStripRows;
    blocks_ = ceil_div(tiling_.count, most);
    if (blocks_ >= threads_)
      blocks_ = std::min(round_up<int64_t>(blocks_, threads_), tiling_.count);
    block_tiles_ = blocks_ > 8 * threads_ ? most : ceil_div(tiling_.count, blocks_);
    blocks_ = ceil_div(tiling_.count, block_tiles_);
    const int64_t panels = ceil_div(weight.columns, tiles_.panel_width);
    task_columns_ = ceil_div(panels, ceil_div<int64_t>(threads_, blocks_)) * tiles_.panel_width;

    ScratchPlan own;
    own.add(sizeof(float) * tiling_.points() *
            WinogradTiling::plane_step(block_tiles_, weight.rows));
    products_at_ = own.add(sizeof(float) * tiling_.points() *
                           WinogradTiling::plane_step(block_tiles_, kColumns));
    results_at_ = own.add(sizeof(float) * block_tiles_ * side * side * kColumns);
    thread_step_ = thread_scratch_step(own.bytes(), threads_);
    packed_bytes_ = sizeof(float) * panels * panel_elements();
    if (!is_weight_stable_) packed_at_ = shared_.add(packed_bytes_);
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
          constexpr int64_t kRun = 512;
          alignas(64) std::array<float, 9 * kRun> taps;
          for (int64_t panel = begin; panel < end; ++panel) {
            for (int64_t row = 0; row < weight_.rows; row += kRun / width) {
              const int64_t rows = std::min(kRun / width, weight_.rows - row);
              const float* from = reinterpret_cast<const float*>(weight) + row * weight_.row_step +
                                  panel * width * weight_.column_step;
              for (int64_t tap = 0; tap < 9; ++tap) {
                tiles_.pack(from + taps_[tap], weight_.row_step, weight_.column_step, rows,
                            std::min(width, weight_.columns - panel * width), &taps[tap * kRun], 0);
              }
              float* to = reinterpret_cast<float*>(packed) + panel * panel_elements() + row * width;
              tiling_.transforms.weight({taps.data(), 3 * kRun, kRun},
                                        tiling_.in_planes(to, weight_.rows * width), rows * width);
            }
          }
        });
  }

  void run(const Launch& launch) const override {
    std::byte* shared = launch.scratch + thread_step_ * threads_;
    if (!is_weight_stable_) pack(launch.inputs[1], shared + packed_at_);
    const auto* weights =
        reinterpret_cast<const float*>(is_weight_stable_ ? launch.inputs[1] : shared + packed_at_);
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

  int64_t panel_elements() const { return tiling_.points() * weight_.rows * tiles_.panel_width; }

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
    const int64_t end_column = std::min(first_column + task_columns_, weight_.columns);
    for (int64_t column = first_column; column < end_column; column += kColumns) {
      const int64_t columns = std::min(kColumns, end_column - column);
      for (int64_t point = 0; point < tiling_.points(); ++point) {
        const FlushSubnormals flush;
        const float* panels = weights + column / tiles_.panel_width * panel_elements() +
                              point * depth * tiles_.panel_width;
        multiply_panels<float>(tiles_,
                               {sources + point * source_step, depth, 1, panels,
                                tiling_.points() * depth, count, depth, columns, true},
                               products + point * product_step, kColumns, false);
      }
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
  int threads_ = 1;
  int64_t blocks_ = 1;
  int64_t block_tiles_ = 1;
  int64_t task_columns_ = 1;
  size_t products_at_ = 0;
  size_t results_at_ = 0;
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
