// The geometry of sliding windows, and MaxPool.

#include "backends/cuda/windows.h"

#include "backends/cuda/kernels.h"

namespace tensel::cuda {

Tap locate_tap(Source& source, const prim::Window& window, std::span<const std::string> places,
               std::span<const std::string> taps, const Dims& strides, bool is_reversed) {
  Tap result{"true", "0"};
  for (size_t axis = 0; axis < window.kernel.size(); ++axis) {
    const int64_t stride = window.stride[axis];
    // This number is never read, but makes an Index wide enough for the farthest tap.
    source.number(window.output[axis] * stride + window.kernel[axis] * window.dilation[axis]);
    const std::string tap = source.scaled(taps[axis], window.dilation[axis]);
    const std::string before = source.number(window.before[axis]);
    std::string place = is_reversed ? fmt::format("({} + {} - {})", places[axis], before, tap)
                                    : fmt::format("({} - {} + {})",
                                                  source.scaled(places[axis], stride), before, tap);
    result.is_inside += fmt::format(" & ({} >= 0)", place);
    if (is_reversed) {
      result.is_inside += fmt::format(" & ({} == 0)", source.remainder(place, stride));
      place = source.quotient(place, stride);
    }
    const Shape& bounds = is_reversed ? window.output : window.input;
    result.is_inside += fmt::format(" & ({} < {})", place, source.number(bounds[axis]));
    result.offset += " + " + source.scaled(place, strides[axis]);
  }
  return result;
}

void emit(const prim::MaxPool& primitive, const Job& job) {
  const prim::Window& window = primitive.window;
  const Layout& result = job.out[0].layout;
  const int64_t channels = result.shape[1];
  const Space space{{channels_last_order(result.rank())}, 0, channels % 4 == 0 ? 4 : 1};
  Source source("indexing.cuh", "max_pool");
  source.alias("T", type_name(result.dtype));
  source.size("taps", window.kernel.product());

  const std::vector<std::string> places =
      source.coordinates(permuted(result, space.groups[0]).shape, "i");
  const Tap tap = locate_tap(source, window, std::span(places).subspan(1),
                             source.coordinates(window.kernel, "tap"),
                             contiguous_layout(result.dtype, window.input).strides);
  source.print("Index position(Index i, Index tap) const {{ return {} ? {} : -1; }}", tap.is_inside,
               tap.offset);
  const Shape pixels{result.shape[0], window.input.product(), channels};
  source.reader("pixel", job.in[0].seen_as(contiguous_layout(result.dtype, pixels)),
                {{{0}, {1}, {2}}, 2, space.lanes});
  source.print("auto image(Index i, Index position) const {{ return pixel({}, position, {}); }}",
               places.front(), places.back());

  source.writer("store", job.out[0], space);
  source.constant("kHasPositions", job.out.size() > 1);
  if (job.out.size() > 1) source.writer("store_position", job.out[1], space);
  job.stages.add(source.finish_for_each(result.numel(), space.lanes));
}

}  // namespace tensel::cuda
