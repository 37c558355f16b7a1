// Each convolution is a product for each group, one of whose factors is the patches of an image.

#include <algorithm>

#include "backends/cuda/dnn.h"
#include "backends/cuda/product.h"
#include "backends/cuda/windows.h"

namespace tensel::cuda {
namespace {

/// Makes one axis two: the groups, and the channels of a group.
Layout grouped(Layout layout, size_t axis, int64_t groups) {
  layout.shape[axis] /= groups;
  layout.shape.insert(axis, groups);
  layout.strides.insert(axis, layout.strides[axis] * layout.shape[axis + 1]);
  return layout;
}

/// The axes of images as [N, groups, channels, spatial...], and of weights as [groups, outputs,
/// inputs, taps...].
struct Convolution {
  const prim::Window& window;
  int64_t groups;

  Dims spatial() const {
    return row_major_order(3 + window.kernel.size()).slice(3, 3 + window.kernel.size());
  }
  Dims pixels() const {
    Dims axes = spatial();
    axes.insert(0, 0);
    return axes;
  }
  /// The taps, with the channels along `axis` inside them.
  Dims taps_and(int64_t axis) const {
    Dims axes = spatial();
    axes.push_back(axis);
    return axes;
  }
  Operand split(const Operand& operand, size_t axis) const {
    return operand.seen_as(grouped(operand.layout, axis, groups));
  }
  Region split(const Region& region, size_t axis) const {
    return region.seen_through([&](const Layout& layout) { return grouped(layout, axis, groups); });
  }

  /// [groups, windows, taps and channels], or with the last two swapped if `is_by_tap`.
  Factor patches(const Operand& given, bool is_reversed, bool is_by_tap) const {
    const Operand image = split(given, 1);
    const Layout& layout = image.layout;
    const int64_t channels = layout.shape[2];
    const bool has_vectors =
        channels % 4 == 0 &&
        same_placement(given.layout, dense_layout(layout.dtype, given.layout.shape,
                                                  channels_last_order(given.layout.rank())));
    const int lanes = has_vectors ? 4 : 1;
    const auto print = [=, window = window](Source& source, std::string_view name) {
      Shape windows = is_reversed ? window.input : window.output;
      windows.insert(0, layout.shape[0]);
      Shape entries = window.kernel;
      entries.push_back(channels);
      const std::vector<std::string> places = source.coordinates(windows, is_by_tap ? "k" : "j");
      const std::vector<std::string> taps = source.coordinates(entries, is_by_tap ? "j" : "k");
      const Tap tap = locate_tap(source, window, std::span(places).subspan(1), taps,
                                 layout.strides.slice(3, layout.rank()), is_reversed);
      std::string offset = tap.offset;
      offset += " + " + source.scaled(places[0], layout.strides[0]);
      offset += " + " + source.offset(layout, {1}, "i");
      offset += " + " + source.scaled(taps.back(), layout.strides[2]);
      source.print("auto {}(Index i, Index j, Index k) const {{ return read_if<{}>({}, {}, {}); }}",
                   name, lanes, tap.is_inside, source.pointer(image, lanes), offset);
    };
    return {!is_by_tap, lanes, print};
  }

  /// Many tiles read the weight, so a large product first puts it in the order of its depth.
  Factor weight(Stages& stages, const Operand& given, int64_t side, int64_t pixel_count) const {
    Operand operand = split(given, 0);
    const Dims depth = taps_and(3 - side);
    if (pixel_count >= 4096 && given.layout.shape[1] % 4 == 0) {
      Dims order = depth;
      order.insert(0, 0);
      order.push_back(side);
      operand = in_order(stages, operand, order);
    }
    return Factor::strided(operand, {{0}, {side}, depth});
  }

  /// Of Conv, or of ConvInputGrad if `is_reversed`.
  void emit_image(const Job& job, bool is_reversed) const {
    const Region epilogue = split(job.epilogue(), 1);
    const int64_t depth = job.in[0].layout.shape[1] / groups * window.kernel.product();
    emit_product(job.stages, {patches(job.in[0], is_reversed, false),
                              weight(job.stages, job.in[1], is_reversed ? 2 : 1,
                                     count_along(epilogue.shape(), pixels())),
                              depth,
                              epilogue,
                              {{1}, pixels(), {2}}});
  }

  void emit_weight(const Job& job) const {
    const Operand output = split(job.in[1], 1);
    emit_product(job.stages, {Factor::strided(output, {{1}, {2}, pixels()}),
                              patches(job.in[0], false, true),
                              count_along(output.layout.shape, pixels()),
                              split(job.epilogue(), 0),
                              {{0}, {1}, taps_and(2)}});
  }

  bool is_for_dnn(const Job& job, Unknown unknown) const {
    if (const std::optional<bool> forced = forced_product().uses_library) return *forced;
    const Layout& weights = (unknown == Unknown::Weight ? job.out[0] : job.in[1]).layout;
    const double flops = 2 * static_cast<double>(weights.numel()) *
                         static_cast<double>(job.in[0].layout.shape[0] * window.output.product());
    // Our tiles are mostly empty for narrow groups, and mostly zeros behind a stride.
    const bool is_sparse = (groups > 1 && weights.shape[1] < 16) ||
                           (unknown == Unknown::Input && window.stride.product() > 1);
    return flops >= (is_sparse                                              ? 1e7
                     : uses_tf32(weights.dtype) || weights.dtype == float64 ? 1e8
                                                                            : 1e11);
  }

  void emit(const Job& job, Unknown unknown) const {
    if (is_for_dnn(job, unknown) && emit_dnn_convolution(job, unknown, window, groups)) return;
    unknown == Unknown::Weight ? emit_weight(job) : emit_image(job, unknown == Unknown::Input);
  }
};

}  // namespace

void emit(const prim::Conv& primitive, const Job& job) {
  Convolution{primitive.window, primitive.groups}.emit(job, Unknown::Output);
}
void emit(const prim::ConvInputGrad& primitive, const Job& job) {
  Convolution{primitive.window, primitive.groups}.emit(job, Unknown::Input);
}
void emit(const prim::ConvWeightGrad& primitive, const Job& job) {
  Convolution{primitive.window, primitive.groups}.emit(job, Unknown::Weight);
}

}  // namespace tensel::cuda
