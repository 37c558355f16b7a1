#include <algorithm>

#include "backends/cpu/flush_subnormals.h"
#include "backends/cpu/panel_product.h"
#include "backends/cpu/weight_taps.h"
#include "backends/cpu/winograd.h"

namespace tensel::cpu {
namespace {

/// Sums, for each transformed point, the image's tiles times those of the result's gradient. The
/// tiles are cut into pieces by the shape alone; a task sums one piece for one block of channels,
/// and the pieces are then added in order and transformed back. An only piece is transformed at
/// once, while it is in the cache.
class WinogradWeightGrad final : public Kernel {
 public:
  WinogradWeightGrad(const KernelRequest& request, const Correlation& correlation, int64_t side)
      : tiling_(side, correlation, request.inputs[0].shape[0]),
        inputs_(request.inputs[0].shape[1]),
        outputs_(request.inputs[1].shape[1]),
        x_(request.inputs[0], shared_),
        y_(request.inputs[1], shared_),
        blocks_(ceil_div(inputs_, kChannels) * ceil_div(outputs_, kChannels)),
        pieces_(
            std::clamp<int64_t>(tiling_.count / (4 * kTiles), 1, ceil_div<int64_t>(16, blocks_))),
        threads_(threads_for(
            0.025 * static_cast<double>(tiling_.count * tiling_.points() * inputs_ * outputs_))),
        sum_step_(WinogradTiling::plane_step(std::min(kChannels, inputs_), kChannels)),
        thread_step_(thread_scratch_step(
            sizeof(float) * tiling_.points() * (2 * kPlaneStep + (pieces_ == 1 ? sum_step_ : 0)),
            threads_)),
        sums_at_(shared_.add(
            pieces_ == 1 ? 0 : sizeof(float) * blocks_ * pieces_ * tiling_.points() * sum_step_)),
        finishing_(blocks_ * kChannels / kFinishedRows,
                   0.1 * static_cast<double>((pieces_ + 4) * tiling_.points() * kChannels *
                                             kFinishedRows)) {}

  size_t scratch_bytes() const override { return thread_step_ * threads_ + shared_.bytes(); }

  void run(const Launch& launch) const override {
    std::byte* shared = launch.scratch + thread_step_ * threads_;
    const float* x = x_.prepare(launch.inputs[0], shared);
    const float* y = y_.prepare(launch.inputs[1], shared);
    auto* sums = reinterpret_cast<float*>(shared + sums_at_);
    parallel_for(pieces_ * blocks_, threads_, [&](int64_t task, int thread) {
      auto* own = reinterpret_cast<float*>(launch.scratch + thread * thread_step_);
      float* piece = pieces_ == 1 ? own + 2 * tiling_.points() * kPlaneStep
                                  : sums + task * tiling_.points() * sum_step_;
      const ChannelBlock channels = block(task % blocks_);
      sum_piece(x, y, task / blocks_, channels, piece, own);
      if (pieces_ == 1) finish_rows(piece, channels, 0, kChannels, launch.output<float>(0));
    });
    if (pieces_ == 1) return;
    finishing_.run([&](int64_t begin, int64_t end, int /*thread*/) {
      for (int64_t item = begin; item < end; ++item) {
        finish_rows(sums + item % blocks_ * tiling_.points() * sum_step_, block(item % blocks_),
                    item / blocks_ * kFinishedRows, kFinishedRows, launch.output<float>(0));
      }
    });
  }

 private:
  /// The side of a block, which is a multiple of every panel width, and the tiles of one product.
  static constexpr int64_t kChannels = kTapColumns;
  static constexpr int64_t kTiles = 32;
  static constexpr int64_t kFinishedRows = 4;
  static constexpr int64_t kPlaneStep = kTiles * kChannels + 16;

  struct ChannelBlock {
    int64_t input;
    int64_t inputs;
    int64_t output;
    int64_t outputs;
  };

  ChannelBlock block(int64_t index) const {
    const int64_t across = ceil_div(outputs_, kChannels);
    const int64_t input = index / across * kChannels;
    const int64_t output = index % across * kChannels;
    return {input, std::min(kChannels, inputs_ - input), output,
            std::min(kChannels, outputs_ - output)};
  }

  void sum_piece(const float* x, const float* y, int64_t piece, const ChannelBlock& channels,
                 float* sums, float* scratch) const {
    float* images = scratch;
    float* gradients = scratch + tiling_.points() * kPlaneStep;
    // Products read whole vectors, so the lanes past the last channel must hold numbers.
    if (channels.outputs % tiles_.lanes != 0)
      std::fill_n(gradients, tiling_.points() * kPlaneStep, 0.0F);
    const int64_t begin = tiling_.count * piece / pieces_;
    const int64_t end = tiling_.count * (piece + 1) / pieces_;
    for (int64_t first = begin; first < end; first += kTiles) {
      const int64_t count = std::min(kTiles, end - first);
      for (int64_t tile = 0; tile < count; ++tile) {
        const auto [image, row, column] = tiling_.corner(first + tile);
        x_.transform(tiling_.transforms.image, x + channels.input, channels.inputs,
                     {image, row + tiling_.row_shift, column + tiling_.column_shift},
                     tiling_.span(),
                     tiling_.in_planes(images + tile * channels.inputs, kPlaneStep));
        y_.transform(tiling_.transforms.result_grad, y + channels.output, channels.outputs,
                     {image, row, column}, tiling_.side,
                     tiling_.in_planes(gradients + tile * kChannels, kPlaneStep));
      }
      const FlushSubnormals flush;
      Strip<float> strip{{},      channels.inputs, &kOneSegment,     1,
                         count,   nullptr,         kChannels,        tiles_.panel_width,
                         nullptr, kChannels,       channels.outputs, first > begin};
      for (int64_t point = 0; point < tiling_.points(); ++point) {
        strip.b = gradients + point * kPlaneStep;
        multiply_rows(tiles_, strip, images + point * kPlaneStep, 1, channels.inputs,
                      sums + point * sum_step_);
      }
    }
  }

  /// `sums` is the block's first piece.
  void finish_rows(float* sums, const ChannelBlock& channels, int64_t first, int64_t count,
                   float* weight) const {
    if (first >= channels.inputs) return;
    const int64_t piece_step = blocks_ * tiling_.points() * sum_step_;
    const auto transform_row = [&](int64_t row, float* taps) {
      float* total = sums + (first + row) * kChannels;
      for (int64_t piece = 1; piece < pieces_; ++piece) {
        for (int64_t point = 0; point < tiling_.points(); ++point) {
          float* to = total + point * sum_step_;
          for (int64_t j = 0; j < channels.outputs; ++j) to[j] += to[piece * piece_step + j];
        }
      }
      tiling_.transforms.weight_grad(tiling_.in_planes(total, sum_step_),
                                     {taps, 3 * kChannels, kChannels}, channels.outputs);
    };
    write_taps(weight + (channels.output * inputs_ + channels.input + first) * 9, inputs_ * 9, 9,
               std::min(count, channels.inputs - first), channels.outputs, transform_row);
  }

  Tiles<float> tiles_ = tiles<float>();
  WinogradTiling tiling_;
  int64_t inputs_;
  int64_t outputs_;
  /// The scratch is each thread's own, then this.
  ScratchPlan shared_;
  SquareReader x_;
  SquareReader y_;
  int64_t blocks_;
  int64_t pieces_;
  int threads_;
  int64_t sum_step_;
  size_t thread_step_;
  size_t sums_at_;
  Partition finishing_;
};

}  // namespace

KernelPointer prepare_winograd_weight_grad(const prim::ConvWeightGrad& primitive,
                                           const KernelRequest& request) {
  const Correlation correlation = forward_correlation(primitive.window);
  const int64_t side = WinogradTiling::choose_side(
      correlation, WeightMatrices(request.outputs[0], primitive.groups, false), request.inputs[0],
      1.5);
  return side == 0 ? nullptr : std::make_unique<WinogradWeightGrad>(request, correlation, side);
}

}  // namespace tensel::cpu
