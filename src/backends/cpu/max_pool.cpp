#include <algorithm>
#include <limits>

#include "backends/cpu/kernels.h"
#include "backends/cpu/partition.h"
#include "backends/cpu/window_walk.h"
#include "core/element.h"

namespace tensel::cpu {

KernelPointer prepare(const prim::MaxPool& primitive, const KernelRequest& request) {
  const int64_t channels = request.inputs[0].shape[1];
  const WindowWalk windows(forward_correlation(primitive.window), request.inputs[0].shape);
  const Partition lines(windows.lines(), 0.1 * static_cast<double>(windows.tap_count() * channels *
                                                                   windows.line_length()));
  return with_float_type(request.inputs[0].dtype, [&]<class T>(T) {
    const auto pool = [=, loops = window_loops<T>()](const Launch& launch) {
      const auto visit = [&](const WindowWalk::Run& run) {
        T* y = launch.output<T>(0) + run.first * channels;
        int32_t* positions =
            launch.outputs.size() > 1 ? launch.output<int32_t>(1) + run.first * channels : nullptr;
        const WindowLine<T> line = windows.windows(launch.input<T>(0), run);
        if (!run.taps.empty())
          return positions != nullptr ? loops.max_pool(line, y, positions)
                                      : loops.max_values(line, y);
        // A dilated window can miss the image altogether.
        std::fill_n(y, run.count * channels, -std::numeric_limits<T>::infinity());
        if (positions != nullptr) std::fill_n(positions, run.count * channels, 0);
      };
      lines.run([&](int64_t begin, int64_t end, int thread) {
        for (int64_t line = begin; line < end; ++line)
          windows.walk(line, launch.scratch + thread * windows.scratch_bytes(), visit);
      });
    };
    return make_kernel(pool, windows.scratch_bytes() * lines.threads());
  });
}

}  // namespace tensel::cpu
