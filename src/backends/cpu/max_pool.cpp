#include <algorithm>
#include <limits>

#include "backends/cpu/correlation.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/partition.h"
#include "backends/cpu/simd/windows.h"

namespace tensel::cpu {
namespace {

/// Works line by line. Along the line, the windows that lie wholly inside the image share their
/// list of taps, and each of the others has its own.
template <class T>
class MaxPoolKernel final : public Kernel {
 public:
  MaxPoolKernel(const prim::Window& window, const Layout& input)
      : correlation_(forward_correlation(window)),
        sizes_(window.input),
        channels_(input.shape[1]),
        loops_(window_loops<T>()),
        most_taps_(window.kernel.product()),
        lines_(input.shape[0] * window.output.product() / window.output.back(),
               0.1 * static_cast<double>(most_taps_ * channels_ * window.output.back())) {}

  size_t scratch_bytes() const override { return thread_bytes() * lines_.threads(); }

  void run(const Launch& launch) const override {
    lines_.run([&](int64_t begin, int64_t end, int thread) {
      for (int64_t line = begin; line < end; ++line)
        run_line(launch, line, launch.scratch + thread * thread_bytes());
    });
  }

 private:
  size_t thread_bytes() const {
    return round_up<size_t>(most_taps_ * (sizeof(int64_t) + sizeof(int32_t)), 128);
  }

  /// Appends the flat positions of the taps that the window at `index` has inside the image.
  void collect_taps(const Dims& index, size_t axis, int64_t position, int32_t* positions,
                    int64_t& count) const {
    const Sweep& sweep = correlation_[axis];
    for (const Sweep::Tap& tap : sweep.taps) {
      const int64_t at = index[axis] * sweep.step + tap.shift;
      if (at < 0 || at >= sizes_[axis]) continue;
      if (axis + 1 == sizes_.size()) {
        positions[count++] = static_cast<int32_t>(position * sizes_[axis] + at);
      } else {
        collect_taps(index, axis + 1, position * sizes_[axis] + at, positions, count);
      }
    }
  }

  void run_line(const Launch& launch, int64_t line, std::byte* scratch) const {
    auto* taps = reinterpret_cast<int64_t*>(scratch);
    auto* tap_positions = reinterpret_cast<int32_t*>(taps + most_taps_);
    const Sweep& sweep = correlation_.back();
    Dims index = sizes_;
    int64_t image = line;
    for (size_t axis = sizes_.size() - 1; axis-- > 0;) {
      index[axis] = image % correlation_[axis].count;
      image /= correlation_[axis].count;
    }
    const T* x = launch.input<T>(0) + image * sizes_.product() * channels_;

    for (int64_t first = 0, count = 1; first < sweep.count; first += count) {
      const int64_t room = sizes_.back() - 1 - (first * sweep.step + sweep.taps.back().shift);
      const bool is_inside = first * sweep.step + sweep.taps.front().shift >= 0 && room >= 0;
      count = is_inside ? std::min(room / sweep.step + 1, sweep.count - first) : 1;
      index.back() = first;
      int64_t tap_count = 0;
      collect_taps(index, 0, 0, tap_positions, tap_count);
      for (int64_t tap = 0; tap < tap_count; ++tap) taps[tap] = tap_positions[tap] * channels_;

      T* y = launch.output<T>(0) + (line * sweep.count + first) * channels_;
      int32_t* positions = launch.output<int32_t>(1) + (line * sweep.count + first) * channels_;
      if (tap_count == 0) {
        // A dilated window can miss the image altogether.
        std::fill_n(y, count * channels_, -std::numeric_limits<T>::infinity());
        std::fill_n(positions, count * channels_, 0);
      } else {
        loops_.max_pool(
            {x, sweep.step * channels_, count, {taps, static_cast<size_t>(tap_count)}, channels_},
            tap_positions, static_cast<int32_t>(sweep.step), y, positions);
      }
    }
  }

  Correlation correlation_;
  Shape sizes_;
  int64_t channels_;
  WindowLoops<T> loops_;
  int64_t most_taps_;
  Partition lines_;
};

}  // namespace

KernelPointer prepare(const prim::MaxPool& primitive, const KernelRequest& request) {
  return make_float_kernel<MaxPoolKernel>(request.inputs[0].dtype, primitive.window,
                                          request.inputs[0]);
}

}  // namespace tensel::cpu
