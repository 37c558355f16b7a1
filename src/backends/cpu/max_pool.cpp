#include <algorithm>
#include <array>
#include <limits>

#include "backends/cpu/block.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/partition.h"
#include "backends/cpu/window_walk.h"
#include "core/element.h"

namespace tensel::cpu {
namespace {

/// Windows that start at most this many elements apart share their vectors.
constexpr int64_t kLongestFlatStep = 8;
constexpr int64_t kLongestFlatRun = 256;

/// `positions` may be null.
template <class T>
void pool(const WindowLoops<T>& loops, const WindowLine<T>& line, T* y, int32_t* positions) {
  positions != nullptr ? loops.max_pool(line, y, positions) : loops.max_values(line, y);
}

/// Pools a window at each element of the line, as if all were channels, and keeps those wanted.
template <class T>
void pool_flat(const WindowLoops<T>& loops, const WindowLine<T>& line, T* y, int32_t* positions) {
  std::array<T, kLongestFlatRun * kLongestFlatStep> values;
  std::array<int32_t, kLongestFlatRun * kLongestFlatStep> places;
  const int64_t channels = line.channels;
  pool<T>(loops, {line.image, 0, 1, line.taps, (line.count - 1) * line.step + channels},
          values.data(), positions != nullptr ? places.data() : nullptr);
  copy_block(block_of(y, channels), block_of(values.data(), line.step), line.count, channels,
             sizeof(T));
  if (positions == nullptr) return;
  const int64_t stride = line.step / channels;
  for (int64_t channel = 0; channel < channels; ++channel) {
    for (int64_t i = 0; i < line.count; ++i)
      positions[i * channels + channel] =
          static_cast<int32_t>(places[i * line.step + channel] + i * stride);
  }
}

}  // namespace

KernelPointer prepare(const prim::MaxPool& primitive, const KernelRequest& request) {
  const int64_t channels = request.inputs[0].shape[1];
  const bool is_flat =
      channels <= 4 && primitive.window.stride.back() <= kLongestFlatStep / channels;
  const WindowWalk windows(forward_correlation(primitive.window), request.inputs[0].shape,
                           is_flat ? kLongestFlatRun : INT64_MAX);
  const Partition lines(
      windows.lines(),
      30 + 0.1 * static_cast<double>(windows.tap_count() * std::max<int64_t>(channels, 3) *
                                     windows.line_length()));
  return with_float_type(request.inputs[0].dtype, [&]<class T>(T) {
    const auto run_lines = [=, loops = window_loops<T>()](const Launch& launch) {
      const auto visit = [&](const WindowWalk::Run& run) {
        T* y = launch.output<T>(0) + run.first * channels;
        int32_t* positions =
            launch.outputs.size() > 1 ? launch.output<int32_t>(1) + run.first * channels : nullptr;
        const WindowLine<T> line = windows.windows(launch.input<T>(0), run);
        if (!run.taps.empty())
          return (is_flat && run.count > 2 ? pool_flat<T> : pool<T>)(loops, line, y, positions);
        // A dilated window can miss the image altogether.
        std::fill_n(y, run.count * channels, -std::numeric_limits<T>::infinity());
        if (positions != nullptr) std::fill_n(positions, run.count * channels, 0);
      };
      lines.run([&](int64_t begin, int64_t end, int thread) {
        for (int64_t line = begin; line < end; ++line)
          windows.walk(line, launch.scratch + thread * windows.scratch_bytes(), visit);
      });
    };
    return make_kernel(run_lines, windows.scratch_bytes() * lines.threads());
  });
}

}  // namespace tensel::cpu
