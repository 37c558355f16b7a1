#include <algorithm>
#include <limits>

#include "composed/planned.h"
#include "core/check.h"
#include "ops/apply.h"
#include "ops/movement.h"
#include "ops/observer.h"
#include "ops/window.h"
#include "tensel/ops/convolution.h"
#include "tensel/ops/creation.h"
#include "tensel/ops/elementwise.h"
#include "tensel/ops/movement.h"
#include "tensel/ops/reduction.h"
#include "tensel/ops/views.h"

namespace tensel {
namespace {

template <class Options>
prim::Window pool_window(std::string_view operation, const Tensor& image, const Dims& kernel,
                         const Dims& dilation, const Options& options) {
  prim::Window window;
  window.input = spatial_shape(image);
  const size_t rank = window.input.size();
  window.kernel = spatial_option(operation, "kernel_size", kernel, rank, 1);
  window.stride = options.stride.empty()
                      ? window.kernel
                      : spatial_option(operation, "stride", options.stride, rank, 1);
  window.dilation = spatial_option(operation, "dilation", dilation, rank, 1);
  window.before = spatial_option(operation, "padding", options.padding, rank, 0);
  for (size_t axis = 0; axis < rank; ++axis) {
    require<ValueError>(window.before[axis] <= window.kernel[axis] / 2,
                        "{}: padding must be at most half the kernel {}, got {}", operation,
                        window.kernel, window.before);
  }
  fit_output(operation, window, window.before, options.ceil_mode);
  return window;
}

template <class... Numbers>
void announce_pool(std::span<const Tensor> results, std::string_view name, const Tensor& image,
                   const prim::Window& window, Numbers... numbers) {
  if (current_observer() == nullptr) return;
  announce(results, name, image, window.kernel, window.stride, window.dilation, window.before,
           numbers...);
}

/// The indices are int32.
ValuesAndIndices max_pool(std::string_view operation, size_t rank, const Tensor& x,
                          const Dims& kernel, const MaxPoolOptions& options) {
  const Tensor image = channels_last(batched_image(operation, x, rank));
  const prim::MaxPool pool{pool_window(operation, image, kernel, options.dilation, options)};
  require<ShapeError>(pool.window.input.product() <= std::numeric_limits<int32_t>::max(),
                      "{}: an image may have at most 2^31 - 1 positions, got {}", operation,
                      pool.window.input);
  const std::vector<Tensor> results = call_many(pool, std::span(&image, 1), 2);
  announce_pool(results, "max_pool", image, pool.window, options.ceil_mode);
  return {like_input(results[0], x), like_input(results[1], x)};
}

ValuesAndIndices with_wide_indices(const ValuesAndIndices& pooled) {
  return {pooled.values, pooled.indices.to(int64)};
}

/// A constant that varies along one spatial axis of an image, or along that and the next axis.
template <class T>
Tensor along_axis(const std::vector<T>& values, Shape shape, size_t trailing_axes,
                  const TensorOptions& options) {
  shape.append(Dims::filled(trailing_axes, 1));
  return tensor(values, shape, options);
}

/// How many elements each window averages.
Tensor window_sizes(const prim::Window& window, bool counts_padding, const Tensor& like) {
  Tensor sizes = ones({}, options_of(like));
  const size_t rank = window.input.size();
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t margin = counts_padding ? window.before[axis] : 0;
    std::vector<int64_t> lengths(window.output[axis]);
    for (int64_t i = 0; i < window.output[axis]; ++i) {
      const int64_t start = i * window.stride[axis] - window.before[axis];
      lengths[i] = std::min(start + window.kernel[axis], window.input[axis] + margin) -
                   std::max(start, -margin);
    }
    if (std::ranges::count(lengths, lengths[0]) == window.output[axis]) lengths.resize(1);
    sizes = sizes * along_axis(lengths, {std::ssize(lengths)}, rank - axis - 1, options_of(like));
  }
  return sizes;
}

Tensor window_means(std::string_view operation, size_t rank, const Tensor& x, const Dims& kernel,
                    const AvgPoolOptions& options) {
  const Tensor image = batched_image(operation, x, rank);
  require<ValueError>(options.divisor_override != 0, "{}: divisor_override must not be 0",
                      operation);
  const prim::Conv sum{pool_window(operation, image, kernel, {1}, options), image.size(1)};
  Shape weight{image.size(1), 1};
  weight.append(sum.window.kernel);
  const Tensor sums = call(sum, {image, literal(1, image.dtype(), backend_of(image), weight)});
  if (options.divisor_override) return like_input(sums / *options.divisor_override, x);
  const Tensor means = sums / window_sizes(sum.window, options.count_include_pad, image);
  announce_pool(std::span(&means, 1), "avg_pool", image, sum.window, options.ceil_mode,
                options.count_include_pad);
  return like_input(means, x);
}

Tensor avg_pool(std::string_view operation, size_t rank, const Tensor& x, const Dims& kernel,
                const AvgPoolOptions& options) {
  return composed::planned(
      [](std::string_view name, size_t axes, const Tensor& image, const Dims& size,
         const auto&... fields) { return window_means(name, axes, image, size, {fields...}); },
      operation, rank, x, kernel, options.stride, options.padding, options.ceil_mode,
      options.count_include_pad, options.divisor_override);
}

/// `size` windows of uneven length along one axis, each filled up with its last position.
struct UnevenWindows {
  UnevenWindows(int64_t length, int64_t size) : shape{size, 0} {
    const auto start = [&](int64_t i) { return i * length / size; };
    const auto end = [&](int64_t i) { return ceil_div((i + 1) * length, size); };
    for (int64_t i = 0; i < size; ++i) shape[1] = std::max(shape[1], end(i) - start(i));
    for (int64_t i = 0; i < size; ++i) {
      for (int64_t position = start(i); position < start(i) + shape[1]; ++position) {
        positions.push_back(std::min(position, end(i) - 1));
        // The last position's weight is shared among its copies: 0 times an infinity would be NaN.
        const int64_t copies = position < end(i) - 1 ? 1 : start(i) + shape[1] - end(i) + 1;
        weights.push_back(1 / static_cast<double>(copies));
      }
    }
  }

  /// The image with that axis as two: the windows, and their elements.
  Tensor of(const Tensor& image, int64_t axis) const {
    return unflatten(index_select(image, axis, tensor(positions, image.device())), axis, shape);
  }

  Shape shape;
  std::vector<int64_t> positions;
  std::vector<double> weights;
};

/// Over the axes from `first` on. The outermost comes first, since it is looked up a row at a time.
Tensor uneven_pool(Tensor image, int64_t first, const Shape& sizes, bool is_max) {
  Tensor counts = ones({}, options_of(image));
  for (int64_t axis = first; axis < first + std::ssize(sizes); ++axis) {
    const UnevenWindows windows(image.size(axis), sizes[axis - first]);
    if (is_max) {
      image = amax(windows.of(image, axis), axis + 1);
      continue;
    }
    const Tensor weights = tensor(windows.weights, windows.shape, options_of(image));
    Shape each = Dims::filled(image.dim() - axis, 1);
    each[0] = windows.shape[0];
    counts = counts * sum(weights, 1).reshape(each);
    image = blend(image, axis, tensor(windows.positions, windows.shape, image.device()).t(), weights.t());
  }
  return is_max ? image : image / counts;
}

/// The maxima as one look-up, so that the gradient goes to the first of equal values alone.
Tensor uneven_maxima(const Tensor& image, int64_t first, const Shape& sizes) {
  const int64_t last = first + std::ssize(sizes) - 1;
  Tensor values = image.detach();
  Tensor places;
  int64_t pitch = 1;
  for (int64_t axis = last; axis >= first; pitch *= image.size(axis--)) {
    const UnevenWindows windows(image.size(axis), sizes[axis - first]);
    const ValuesAndIndices best = max(windows.of(values, axis), axis + 1);
    const Tensor starts =
        along_axis(windows.positions, windows.shape, image.dim() - axis - 1, image.device())
            .select(1, 0);
    const Tensor chosen = best.indices + starts;
    places = places.defined() ? addcmul(gather(places, axis, chosen), chosen, pitch) : chosen;
    values = best.values;
  }
  return gather(image.flatten(first, last), first, places.flatten(first, last))
      .reshape(places.shape());
}

Tensor adaptive_pool(std::string_view operation, size_t rank, const Tensor& x,
                     const Dims& output_size, bool is_max) {
  const Tensor image = batched_image(operation, x, rank);
  const Shape sizes = spatial_option(operation, "output_size", output_size, rank, 1);
  Shape kernel = spatial_shape(image);
  bool is_even = true;
  for (size_t axis = 0; axis < rank; ++axis) {
    is_even = is_even && kernel[axis] % sizes[axis] == 0;
    kernel[axis] /= sizes[axis];
  }
  if (sizes == Dims::filled(rank, 1)) {
    const Dims spatial = row_major_order(rank + 2).slice(2, rank + 2);
    const Tensor pooled =
        is_max ? max_pool(operation, rank, image, kernel, {}).values : mean(image, spatial, true);
    return like_input(announced(pooled, "global_pool", image, is_max), x);
  }
  if (is_even && is_max) return max_pool(operation, rank, x, kernel, {}).values;
  if (is_even) return avg_pool(operation, rank, x, kernel, {});
  const Tensor pooled = composed::planned(
      [](const Tensor& input, const Shape& wanted, bool takes_max) {
        // Look-ups give row-major results, so a channels-last image is pooled in its own order.
        const int64_t first = input.size(1) > 1 && input.stride(1) == 1 ? 1 : 2;
        const Tensor source = first == 1 ? movedim(input, 1, -1) : input;
        const Tensor result = takes_max && input.requires_grad()
                                  ? uneven_maxima(source, first, wanted)
                                  : uneven_pool(source, first, wanted, takes_max);
        return first == 1 ? movedim(result, -1, 1) : result;
      },
      image, sizes, is_max);
  return like_input(pooled, x);
}

}  // namespace

Tensor max_pool1d(const Tensor& x, const IntList& kernel_size, const MaxPoolOptions& options) {
  return max_pool("max_pool1d", 1, x, kernel_size, options).values;
}
Tensor max_pool2d(const Tensor& x, const IntList& kernel_size, const MaxPoolOptions& options) {
  return max_pool("max_pool2d", 2, x, kernel_size, options).values;
}
Tensor max_pool3d(const Tensor& x, const IntList& kernel_size, const MaxPoolOptions& options) {
  return max_pool("max_pool3d", 3, x, kernel_size, options).values;
}
ValuesAndIndices max_pool1d_with_indices(const Tensor& x, const IntList& kernel_size,
                                         const MaxPoolOptions& options) {
  return with_wide_indices(max_pool("max_pool1d", 1, x, kernel_size, options));
}
ValuesAndIndices max_pool2d_with_indices(const Tensor& x, const IntList& kernel_size,
                                         const MaxPoolOptions& options) {
  return with_wide_indices(max_pool("max_pool2d", 2, x, kernel_size, options));
}
ValuesAndIndices max_pool3d_with_indices(const Tensor& x, const IntList& kernel_size,
                                         const MaxPoolOptions& options) {
  return with_wide_indices(max_pool("max_pool3d", 3, x, kernel_size, options));
}

Tensor avg_pool1d(const Tensor& x, const IntList& kernel_size, const AvgPoolOptions& options) {
  return avg_pool("avg_pool1d", 1, x, kernel_size, options);
}
Tensor avg_pool2d(const Tensor& x, const IntList& kernel_size, const AvgPoolOptions& options) {
  return avg_pool("avg_pool2d", 2, x, kernel_size, options);
}
Tensor avg_pool3d(const Tensor& x, const IntList& kernel_size, const AvgPoolOptions& options) {
  return avg_pool("avg_pool3d", 3, x, kernel_size, options);
}

Tensor adaptive_avg_pool1d(const Tensor& x, const IntList& output_size) {
  return adaptive_pool("adaptive_avg_pool1d", 1, x, output_size, false);
}
Tensor adaptive_avg_pool2d(const Tensor& x, const IntList& output_size) {
  return adaptive_pool("adaptive_avg_pool2d", 2, x, output_size, false);
}
Tensor adaptive_avg_pool3d(const Tensor& x, const IntList& output_size) {
  return adaptive_pool("adaptive_avg_pool3d", 3, x, output_size, false);
}
Tensor adaptive_max_pool1d(const Tensor& x, const IntList& output_size) {
  return adaptive_pool("adaptive_max_pool1d", 1, x, output_size, true);
}
Tensor adaptive_max_pool2d(const Tensor& x, const IntList& output_size) {
  return adaptive_pool("adaptive_max_pool2d", 2, x, output_size, true);
}
Tensor adaptive_max_pool3d(const Tensor& x, const IntList& output_size) {
  return adaptive_pool("adaptive_max_pool3d", 3, x, output_size, true);
}

}  // namespace tensel
