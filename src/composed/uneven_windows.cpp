#include "composed/uneven_windows.h"

#include <algorithm>

#include "composed/common.h"
#include "ops/apply.h"
#include "ops/movement.h"

namespace tensel::composed {
namespace {

/// The first spatial one.
constexpr int64_t kFirstAxis = 2;

/// A table [offset into the window, window] of `entry(window, offset)`.
template <class Entry>
Tensor tabulate(const UnevenWindows& windows, const TensorOptions& options, Entry entry) {
  const Shape shape{std::ranges::max(windows.lengths), std::ssize(windows.lengths)};
  std::vector<decltype(entry(0, 0))> values;
  for (int64_t offset = 0; offset < shape[0]; ++offset) {
    for (int64_t i = 0; i < shape[1]; ++i) values.push_back(entry(i, offset));
  }
  return tensor(values, shape, options);
}

/// A short window is filled up with its last position.
Tensor positions_of(const UnevenWindows& windows, const Tensor& image) {
  return tabulate(windows, image.device(), [&](int64_t i, int64_t offset) {
    return windows.starts[i] + std::min(offset, windows.lengths[i] - 1);
  });
}

/// The image with `axis` as two: the windows, and their elements.
Tensor elements_of(const UnevenWindows& windows, const Tensor& image, int64_t axis) {
  const Tensor positions = positions_of(windows, image).t();
  return unflatten(index_select(image, axis, positions.flatten()), axis, positions.shape());
}

/// The outermost axis comes first, since it is looked up a row at a time.
Tensor fold_maxima(const Tensor& image, std::span<const UnevenWindows> axes) {
  Tensor maxima = image;
  for (int64_t axis = kFirstAxis; axis < kFirstAxis + std::ssize(axes); ++axis)
    maxima = amax(elements_of(axes[axis - kFirstAxis], maxima, axis), axis + 1);
  return maxima;
}

/// As one look-up. The search starts from the last axis, so that row-major order breaks ties.
Tensor look_up_maxima(const Tensor& image, std::span<const UnevenWindows> axes) {
  const int64_t last = kFirstAxis + std::ssize(axes) - 1;
  Tensor values = image.detach();
  Tensor places;
  int64_t pitch = 1;
  for (int64_t axis = last; axis >= kFirstAxis; pitch *= image.size(axis--)) {
    const UnevenWindows& windows = axes[axis - kFirstAxis];
    const ValuesAndIndices best = max(elements_of(windows, values, axis), axis + 1);
    const Tensor chosen =
        best.indices + along(tensor(windows.starts, image.device()), axis, image.dim());
    places = places.defined() ? addcmul(gather(places, axis, chosen), chosen, pitch) : chosen;
    values = best.values;
  }
  return gather(image.flatten(kFirstAxis, last), kFirstAxis, places.flatten(kFirstAxis, last))
      .reshape(places.shape());
}

}  // namespace

UnevenWindows::UnevenWindows(int64_t count,
                             FunctionRef<std::pair<int64_t, int64_t>(int64_t)> bounds) {
  for (int64_t i = 0; i < count; ++i) {
    const auto [begin, end] = bounds(i);
    starts.push_back(begin);
    lengths.push_back(end - begin);
  }
}

Tensor window_sums(const Tensor& image, std::span<const UnevenWindows> axes) {
  Tensor sums = image;
  int64_t axis = kFirstAxis;
  for (const UnevenWindows& windows : axes) {
    const Tensor positions = positions_of(windows, image);
    // The copies of a last position share its weight, since 0 times an infinity would be NaN.
    const Tensor weights = tabulate(windows, options_of(image), [&](int64_t i, int64_t offset) {
      const int64_t last = windows.lengths[i] - 1;
      return offset < last ? 1 : 1 / static_cast<double>(positions.size(0) - last);
    });
    sums = blend(sums, axis++, positions, weights);
  }
  return sums;
}

// A depthwise convolution, unless that would leave its vectors empty.
Tensor window_sums(const Tensor& image, const prim::Window& window) {
  const int64_t channels = image.size(1);
  double table_size = 0;
  bool has_plain_windows = window.dilation.product() == 1;
  for (size_t axis = 0; axis < window.kernel.size(); ++axis) {
    table_size +=
        static_cast<double>(window.output[axis]) * static_cast<double>(window.kernel[axis]);
    const int64_t last_start =
        (window.output[axis] - 1) * window.stride[axis] - window.before[axis];
    has_plain_windows &=
        window.before[axis] < window.kernel[axis] && last_start < window.input[axis];
  }
  // An exported table would fix the image's size.
  const bool suits_tables = has_plain_windows && current_observer() == nullptr &&
                            16 * table_size <= static_cast<double>(image.numel());
  if (channels >= 8 || !suits_tables) {
    Shape weight{channels, 1};
    weight.append(window.kernel);
    return call(prim::Conv{window, channels},
                {image, literal(1, image.dtype(), backend_of(image), weight)});
  }
  std::vector<UnevenWindows> axes;
  for (size_t axis = 0; axis < window.kernel.size(); ++axis) {
    axes.emplace_back(window.output[axis], [&](int64_t i) {
      const int64_t start = i * window.stride[axis] - window.before[axis];
      return std::pair(std::max<int64_t>(start, 0),
                       std::min(start + window.kernel[axis], window.input[axis]));
    });
  }
  return window_sums(image, axes);
}

Tensor window_maxima(const Tensor& image, std::span<const UnevenWindows> axes) {
  return image.requires_grad() ? look_up_maxima(image, axes) : fold_maxima(image, axes);
}

}  // namespace tensel::composed
