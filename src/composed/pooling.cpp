#include <algorithm>
#include <limits>

#include "composed/common.h"
#include "composed/uneven_windows.h"
#include "ops/tape.h"
#include "ops/window.h"

namespace tensel {

using namespace composed;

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
  const Tensor image = batched_image(operation, x, rank);
  const prim::Window window = pool_window(operation, image, kernel, options.dilation, options);
  require<ShapeError>(window.input.product() <= std::numeric_limits<int32_t>::max(),
                      "{}: an image may have at most 2^31 - 1 positions, got {}", operation,
                      window.input);
  const std::vector<Tensor> results = pool_maxima(image, window);
  announce_pool(results, "max_pool", image, window, options.ceil_mode);
  return {like_input(results[0], x), like_input(results[1], x)};
}

/// A plan leaves out the indices, which only a gradient needs.
Tensor max_values(std::string_view operation, size_t rank, const Tensor& x, const Dims& kernel,
                  const MaxPoolOptions& options) {
  if (needs_record(std::span(&x, 1))) return max_pool(operation, rank, x, kernel, options).values;
  return planned(
      [](std::string_view name, size_t axes, const Tensor& image, const Dims& size,
         const auto&... fields) { return max_pool(name, axes, image, size, {fields...}).values; },
      operation, rank, x, kernel, options.stride, options.padding, options.dilation,
      options.ceil_mode);
}

ValuesAndIndices with_wide_indices(const ValuesAndIndices& pooled) {
  return {pooled.values, pooled.indices.to(int64)};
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
    sizes = sizes *
            along(tensor(lengths, options_of(like)), static_cast<int64_t>(axis) + 2, like.dim());
  }
  return sizes;
}

Tensor window_means(std::string_view operation, size_t rank, const Tensor& x, const Dims& kernel,
                    const AvgPoolOptions& options) {
  const Tensor image = batched_image(operation, x, rank);
  require<ValueError>(options.divisor_override != 0, "{}: divisor_override must not be 0",
                      operation);
  const prim::Window window = pool_window(operation, image, kernel, {1}, options);
  const Tensor sums = window_sums(image, window);
  if (options.divisor_override) return like_input(sums / *options.divisor_override, x);
  const Tensor means = sums / window_sizes(window, options.count_include_pad, image);
  announce_pool(std::span(&means, 1), "avg_pool", image, window, options.ceil_mode,
                options.count_include_pad);
  return like_input(means, x);
}

Tensor avg_pool(std::string_view operation, size_t rank, const Tensor& x, const Dims& kernel,
                const AvgPoolOptions& options) {
  return planned(
      [](std::string_view name, size_t axes, const Tensor& image, const Dims& size,
         const auto&... fields) { return window_means(name, axes, image, size, {fields...}); },
      operation, rank, x, kernel, options.stride, options.padding, options.ceil_mode,
      options.count_include_pad, options.divisor_override);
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
    const auto largest = [&] {
      if (!image.is_contiguous()) return max_values(operation, rank, image, kernel, {});
      return unflatten(max(image.flatten(2), 2, true).values, 2, sizes);
    };
    const Tensor pooled = is_max ? largest() : mean(image, spatial, true);
    return like_input(announced(pooled, "global_pool", image, is_max), x);
  }
  if (is_even && is_max) return max_values(operation, rank, x, kernel, {});
  if (is_even) return avg_pool(operation, rank, x, kernel, {});
  const Tensor pooled = planned(
      [](const Tensor& input, const Shape& wanted, bool takes_max) {
        std::vector<UnevenWindows> axes;
        Tensor counts = ones({}, options_of(input));
        for (size_t axis = 0; axis < wanted.size(); ++axis) {
          const int64_t length = input.shape()[axis + 2];
          const int64_t count = wanted[axis];
          axes.emplace_back(count, [&](int64_t i) {
            return std::pair(i * length / count, ceil_div((i + 1) * length, count));
          });
          if (!takes_max)
            counts = counts * along(tensor(axes.back().lengths, options_of(input)),
                                    static_cast<int64_t>(axis) + 2, input.dim());
        }
        return takes_max ? window_maxima(input, axes) : window_sums(input, axes) / counts;
      },
      image, sizes, is_max);
  return like_input(pooled, x);
}

}  // namespace

Tensor max_pool1d(const Tensor& x, const IntList& kernel_size, const MaxPoolOptions& options) {
  return max_values("max_pool1d", 1, x, kernel_size, options);
}
Tensor max_pool2d(const Tensor& x, const IntList& kernel_size, const MaxPoolOptions& options) {
  return max_values("max_pool2d", 2, x, kernel_size, options);
}
Tensor max_pool3d(const Tensor& x, const IntList& kernel_size, const MaxPoolOptions& options) {
  return max_values("max_pool3d", 3, x, kernel_size, options);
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
