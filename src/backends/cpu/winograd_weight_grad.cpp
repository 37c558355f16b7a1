#include <algorithm>

#include "backends/cpu/flush_subnormals.h"
#include "backends/cpu/panel_product.h"
#include "backends/cpu/winograd.h"

namespace tensel::cpu {
namespace {

/// Sums, for each transformed point, the image's tiles times those of the result's gradient. The
/// tiles are cut into pieces by the shape alone; a task sums one piece for one block of channels,
/// and the pieces are then added in order and transformed back.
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
        thread_step_(
            thread_scratch_step(2 * sizeof(float) * tiling_.points() * kPlaneStep, threads_)),
        sum_step_(WinogradTiling::plane_step(std::min(kChannels, inputs_), kChannels)),
        sums_at_(shared_.add(sizeof(float) * blocks_ * pieces_ * tiling_.points() * sum_step_)),
        finishing_(blocks_ * kChannels,
                   0.1 * static_cast<double>((pieces_ + 4) * tiling_.points() * kChannels)) {}

  size_t scratch_bytes() const override { return thread_step_ * threads_ + shared_.bytes(); }

  void run(const Launch& launch) const override {
    std::byte* shared = launch.scratch + thread_step_ * threads_;
    const float* x = x_.prepare(launch.inputs[0], shared);
    const float* y = y_.prepare(launch.inputs[1], shared);
    auto* sums = reinterpret_cast<float*>(shared + sums_at_);
    parallel_for(pieces_ * blocks_, threads_, [&](int64_t task, int thread) {
      sum_piece(x, y, task / blocks_, block(task % blocks_),
                sums + task * tiling_.points() * sum_step_,
                reinterpret_cast<float*>(launch.scratch + thread * thread_step_));
    });
    finishing_.run([&](int64_t begin, int64_t end, int /*thread*/) {
      for (int64_t item = begin; item < end; ++item)
        finish_row(sums, item % blocks_, item / blocks_, launch.output<float>(0));
    });
  }

 private:
  /// The side of a block, which is a multiple of every panel width, and the tiles of one product.
  static constexpr int64_t kChannels = 64;
  static constexpr int64_t kTiles = 32;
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

  void finish_row(float* sums, int64_t index, int64_t row, float* weight) const {
    const ChannelBlock channels = block(index);
    if (row >= channels.inputs) return;
    const int64_t task_step = tiling_.points() * sum_step_;
    float* total = sums + index * task_step + row * kChannels;
    for (int64_t piece = 1; piece < pieces_; ++piece) {
      for (int64_t point = 0; point < tiling_.points(); ++point) {
        float* to = total + point * sum_step_;
        for (int64_t j = 0; j < channels.outputs; ++j) to[j] += to[piece * blocks_ * task_step + j];
      }
    }
    alignas(64) std::array<float, 9 * kChannels> taps;
    tiling_.transforms.weight_grad(tiling_.in_planes(total, sum_step_),
                                   {taps.data(), 3 * kChannels, kChannels}, channels.outputs);
    copy_block(
        block_of(weight + (channels.output * inputs_ + channels.input + row) * 9, inputs_ * 9),
        block_of(taps.data(), 1, kChannels), channels.outputs, 9, sizeof(float));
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
  size_t thread_step_;
  int64_t sum_step_;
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
