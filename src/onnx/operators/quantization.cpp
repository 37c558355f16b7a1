#include "onnx/operators/quantization.h"

#include <cmath>

#include "onnx/operators/convolution.h"
#include "ops/composed/common.h"

namespace tensel::onnx {

using namespace composed;

namespace {

/// A scale or a zero point, arranged so that it broadcasts to `x`: one value, one for each index
/// of `axis`, or one for each block of it.
Tensor spread(const Tensor& values, const Tensor& x, int64_t axis, int64_t block = 0) {
  require<ValueError>(block >= 0, "'block_size' must not be negative, got {}", block);
  if (values.numel() == 1 && values.dim() <= 1 && block == 0) return values.reshape({});
  require<ShapeError>(x.dim() > 0, "a scalar takes one scale, got shape {}", values.shape());
  axis = normalize_dim("axis", axis, x.dim());
  if (block == 0) {
    require_shape("quantization", "a scale or zero point", values, {x.size(axis)});
    return along(values, axis, x.dim());
  }
  Shape shape = x.shape();
  shape[axis] = shape[axis] / block + (shape[axis] % block != 0 ? 1 : 0);
  require_shape("quantization", "a scale or zero point", values, shape);
  return index_select(values, axis, floor_divide(arange(x.size(axis), x.device()), block));
}

Tensor spread_input(const Context& ctx, size_t index) {
  return spread(ctx.input(index), ctx.input(0), ctx.int_attribute("axis", 1),
                ctx.int_attribute("block_size", 0));
}

DType dtype_or(const Context& ctx, std::string_view attribute, DType fallback) {
  return ctx.int_attribute(attribute, 0) == 0 ? fallback : ctx.dtype_attribute(attribute);
}

void require_integers(const Tensor& x) {
  require<TypeError>(is_integer(x.dtype()), "quantised values must be integers, got {}", x.dtype());
}

/// `zero` may be undefined.
Tensor quantized(const Tensor& steps, const Tensor& zero, DType dtype) {
  const Tensor whole = round(widened(steps.detach()));
  return saturated(zero.defined() ? whole + zero.to(whole.dtype()) : whole, dtype);
}

void quantize_linear(Context& ctx) {
  const Tensor zero = ctx.has_input(2) ? spread_input(ctx, 2) : Tensor();
  const DType dtype = dtype_or(ctx, "output_dtype", zero.defined() ? zero.dtype() : uint8);
  require<TypeError>(is_integer(dtype) && (!zero.defined() || zero.dtype() == dtype),
                     "the output must be an integer type, and that of the zero point, got {}",
                     dtype);
  DType precision = dtype_or(ctx, "precision", ctx.input(1).dtype());
  if (!is_floating_point(precision)) precision = float64;
  const Tensor steps = ctx.input(0).to(precision) / spread_input(ctx, 1).to(precision);
  ctx.set_output(quantized(steps, zero, dtype));
}

void dequantize_linear(Context& ctx) {
  const Tensor& x = ctx.input(0);
  require_integers(x);
  const DType dtype = dtype_or(ctx, "output_dtype", ctx.input(1).dtype());
  require<TypeError>(is_floating_point(dtype), "the output must be floating-point, got {}", dtype);
  const DType working = working_dtype(dtype);
  Tensor steps = x.to(working);
  if (ctx.has_input(2)) steps = steps - spread_input(ctx, 2).to(working);
  ctx.set_output((steps * spread_input(ctx, 1).to(working)).to(dtype));
}

void dynamic_quantize_linear(Context& ctx) {
  const Tensor x = ctx.input(0).detach();
  require_floating("DynamicQuantizeLinear", x);
  const Tensor origin = zeros({}, options_of(x));
  const Tensor low = x.numel() > 0 ? minimum(amin(x), 0) : origin;
  const Tensor range = (x.numel() > 0 ? maximum(amax(x), 0) : origin) - low;
  const Tensor scale = where(range == 0, 1, range) / 255;
  const Tensor zero = quantized(-low / scale, {}, uint8);
  ctx.set_output(quantized(x / scale, zero, uint8));
  ctx.set_output(1, scale);
  ctx.set_output(2, zero);
}

/// `x` less its zero point, in float64, where sums of products of bytes are exact.
Tensor centered(const Tensor& x, const Tensor& zero) {
  require<TypeError>(x.dtype() == int8 || x.dtype() == uint8,
                     "an operand must be int8 or uint8, got {}", x.dtype());
  if (!zero.defined()) return x.to(float64);
  require<TypeError>(zero.dtype() == x.dtype(), "the zero point must be {}, got {}", x.dtype(),
                     zero.dtype());
  require_broadcasts("quantization", "the zero point", zero, x.shape());
  return x.to(float64) - zero.to(float64);
}

/// A scale or zero point for all of `x`, or for each index of `axis`. It may be absent, and one of
/// a higher rank broadcasts as it is.
Tensor per_index(const Context& ctx, size_t index, const Tensor& x, int64_t axis) {
  const Tensor values = ctx.optional_input(index);
  return values.defined() && values.dim() <= 1 ? spread(values, x, axis) : values;
}

Tensor integer_product(const Context& ctx, size_t a, size_t a_zero, size_t b, size_t b_zero) {
  return matmul(centered(ctx.input(a), per_index(ctx, a_zero, ctx.input(a), -2)),
                centered(ctx.input(b), per_index(ctx, b_zero, ctx.input(b), -1)));
}

Tensor integer_convolution(const Context& ctx, size_t x, size_t x_zero, size_t w, size_t w_zero) {
  return convolve(ctx, centered(ctx.input(x), per_index(ctx, x_zero, ctx.input(x), 1)),
                  centered(ctx.input(w), per_index(ctx, w_zero, ctx.input(w), 0)));
}

void mat_mul_integer(Context& ctx) {
  ctx.set_output(integer_product(ctx, 0, 2, 1, 3).to(int64).to(int32));
}

void conv_integer(Context& ctx) {
  ctx.set_output(integer_convolution(ctx, 0, 2, 1, 3).to(int64).to(int32));
}

/// Quantises `sums`, whose scale is the product of inputs 1 and 4, by inputs 6 and 7.
void set_requantized(Context& ctx, const Tensor& sums, int64_t left_axis, int64_t right_axis) {
  const auto scale = [&](size_t index, int64_t axis) {
    require_floating(ctx.op_type(), ctx.input(index));
    return widened(per_index(ctx, index, sums, axis));
  };
  const Tensor factor = scale(1, left_axis) * scale(4, right_axis) / scale(6, left_axis);
  require_broadcasts(ctx.op_type(), "the scales", factor, sums.shape());
  require_integers(ctx.input(7));
  ctx.set_output(
      quantized(sums * factor, per_index(ctx, 7, sums, left_axis), ctx.input(7).dtype()));
}

void q_linear_mat_mul(Context& ctx) {
  set_requantized(ctx, integer_product(ctx, 0, 2, 3, 5), -2, -1);
}

void q_linear_conv(Context& ctx) {
  const Tensor sums = integer_convolution(ctx, 0, 2, 3, 5);
  set_requantized(ctx, plus_channel_bias(sums, ctx.optional_input(8)), 0, 1);
}

}  // namespace

Tensor saturated(const Tensor& x, DType dtype) {
  const int bits = 8 * static_cast<int>(element_size(dtype)) - (is_signed(dtype) ? 1 : 0);
  const double end = std::ldexp(1, bits);
  const double highest = std::floor(std::nextafter(end, 0));
  return clamp(bits > 24 ? x.to(float64) : x, is_signed(dtype) ? -end : 0, highest).to(dtype);
}

Operators quantization_operators() {
  constexpr std::string_view kConvAttributes = "auto_pad dilations group kernel_shape pads strides";
  static constexpr Operator kTable[] = {
      {"QuantizeLinear", 10, quantize_linear, "sss",
       "axis block_size output_dtype precision saturate"},
      {"DequantizeLinear", 10, dequantize_linear, "sss", "axis block_size output_dtype"},
      {"DynamicQuantizeLinear", 11, dynamic_quantize_linear, "s"},
      {"MatMulInteger", 10, mat_mul_integer, "ssss"},
      {"ConvInteger", 10, conv_integer, "ssss", kConvAttributes},
      {"QLinearMatMul", 10, q_linear_mat_mul, "ssssssss"},
      {"QLinearConv", 10, q_linear_conv, "sssssssss", kConvAttributes},
  };
  return kTable;
}

}  // namespace tensel::onnx
