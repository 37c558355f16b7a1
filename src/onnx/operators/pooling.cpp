#include <limits>

#include "composed/common.h"
#include "composed/uneven_windows.h"
#include "onnx/operators/sliding.h"

namespace tensel::onnx {

using namespace composed;

namespace {

Sliding pool_sliding(const Context& context, const Tensor& x) {
  return slide_over(context, checked_spatial_shape(x), context.ints_attribute("kernel_shape"));
}

Tensor checked_image(const Context& context, const Tensor& x) {
  return batched_image(context.op_type(), x, checked_spatial_shape(x).size());
}

/// Turns row-major positions in an array of `sizes` into column-major ones.
Tensor to_column_major(Tensor positions, const Shape& sizes) {
  Tensor result = zeros({}, options_of(positions));
  for (size_t axis = sizes.size(); axis-- > 0;) {
    result = result * sizes[axis] + positions % sizes[axis];
    positions = floor_divide(positions, sizes[axis]);
  }
  return result;
}

void max_pool(Context& context) {
  const Tensor& x = context.input(0);
  const bool is_byte = x.dtype() == int8 || x.dtype() == uint8;
  const Tensor image = checked_image(context, is_byte ? x.to(float32) : x);
  const prim::Window window = pool_sliding(context, x).window;
  const int64_t pixels = window.input.product();
  require<ShapeError>(pixels <= std::numeric_limits<int32_t>::max(),
                      "an image may have at most 2^31 - 1 positions, got {}", window.input);
  const int64_t order = context.int_attribute("storage_order", 0);
  require<ValueError>(order == 0 || order == 1, "'storage_order' must be 0 or 1, got {}", order);
  const Tensors results = pool_maxima(image, window);
  context.set_output(results[0].to(x.dtype()));
  if (!context.wants_output(1)) return;
  Shape planes = x.shape().slice(0, 2);
  planes.append(Dims::filled(window.input.size(), 1));
  const Tensor positions = results[1].to(int64);
  context.set_output(1, arange(planes.product(), x.device()).reshape(planes) * pixels +
                            (order == 1 ? to_column_major(positions, window.input) : positions));
}

/// How many elements each window averages. The overhang that `ceil_mode` adds never counts.
Tensor window_sizes(Sliding sliding, bool counts_padding, const Tensor& like) {
  prim::Window& window = sliding.window;
  bool is_inside = true;
  for (size_t axis = 0; axis < window.input.size(); ++axis) {
    if (counts_padding)
      window.input[axis] += std::exchange(window.before[axis], 0) + sliding.after[axis];
    const int64_t end = (window.output[axis] - 1) * window.stride[axis] + reach(window, axis);
    is_inside = is_inside && window.before[axis] == 0 && end <= window.input[axis];
  }
  if (is_inside) return full({}, window.kernel.product(), options_of(like));
  Shape shape{1, 1};
  shape.append(window.input);
  return maximum(window_sums(ones(shape, options_of(like)), window), 1);
}

void average_pool(Context& context) {
  const Tensor image = checked_image(context, context.input(0));
  const Sliding sliding = pool_sliding(context, image);
  const Tensor sizes = window_sizes(sliding, context.flag("count_include_pad"), image);
  context.set_output((window_sums(image, sliding.window) / sizes).to(context.input(0).dtype()));
}

double norm_order(const Context& context) {
  const int64_t p = context.int_attribute("p", 2);
  require<ValueError>(p > 0, "'p' must be positive, got {}", p);
  return static_cast<double>(p);
}

void lp_pool(Context& context) {
  const Tensor image = checked_image(context, context.input(0));
  const double p = norm_order(context);
  const Tensor sums = window_sums(pow(abs(image), p), pool_sliding(context, image).window);
  // The root has no finite slope at 0.
  const Tensor is_zero = sums == 0;
  context.set_output(
      where(is_zero, 0, pow(where(is_zero, 1, sums), 1 / p)).to(context.input(0).dtype()));
}

Dims spatial_dims(const Tensor& x) {
  return row_major_order(checked_spatial_shape(x).size() + 2).slice(2, x.dim());
}

void global_average_pool(Context& context) {
  context.set_output(mean(context.input(0), spatial_dims(context.input(0)), true));
}

void global_max_pool(Context& context) {
  context.set_output(amax(context.input(0), spatial_dims(context.input(0)), true));
}

void global_lp_pool(Context& context) {
  context.set_output(
      norm(context.input(0), norm_order(context), spatial_dims(context.input(0)), true));
}

void max_unpool(Context& context) {
  const Tensor& x = context.input(0);
  const Shape sizes = checked_spatial_shape(x);
  require_shape("MaxUnpool", "the indices", context.input(1), x.shape());
  const auto [window, after] = read_sliding(context, context.ints_attribute("kernel_shape"));
  require<ShapeError>(window.kernel.size() == sizes.size(),
                      "'kernel_shape' needs {} values, got {}", sizes.size(), window.kernel);
  Shape shape = x.shape();
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    shape[axis + 2] = (sizes[axis] - 1) * window.stride[axis] + window.kernel[axis] -
                      window.before[axis] - after[axis];
  }
  if (context.has_input(2)) shape = context.host_ints(2);
  require<ShapeError>(shape.size() == x.shape().size(), "the output shape needs {} values, got {}",
                      x.dim(), shape);
  const Tensor empty = zeros({checked_numel("MaxUnpool", shape)}, options_of(x));
  context.set_output(scatter(empty, 0, context.input(1).flatten(), x.flatten()).reshape(shape));
}

}  // namespace

Operators pooling_operators() {
  static constexpr Operator kTable[] = {
      {"MaxPool", 1, max_pool, "x",
       "auto_pad ceil_mode dilations kernel_shape pads storage_order strides"},
      {"AveragePool", 1, average_pool, "x",
       "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides"},
      {"LpPool", 2, lp_pool, "x", "auto_pad ceil_mode dilations kernel_shape p pads strides"},
      {"GlobalAveragePool", 1, global_average_pool},
      {"GlobalMaxPool", 1, global_max_pool},
      {"GlobalLpPool", 2, global_lp_pool, "x", "p"},
      {"MaxUnpool", 9, max_unpool, "xsh", "kernel_shape pads strides"},
  };
  return kTable;
}

}  // namespace tensel::onnx
