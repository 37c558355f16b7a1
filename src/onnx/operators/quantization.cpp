#include "onnx/operators/quantization.h"

#include <cmath>

#include "composed/common.h"
#include "onnx/operators/arguments.h"
#include "onnx/operators/convolution.h"
#include "ops/apply.h"

namespace tensel::onnx {

using namespace composed;

namespace {

/// A scale or a zero point, arranged so that it broadcasts to `x`: one value, one for each index
/// of `axis`, or one for each block of it.
Tensor spread(const Tensor& values, const Tensor& x, int64_t axis, int64_t block = 0) {
  require<ValueError>(block >= 0, "'block_size' must not be negative, got {}", block);
  if (values.numel() == 1 && values.dim() <= 1 && block == 0) return values.reshape({});
  axis = resolve_axis(axis, x.dim());
  if (block == 0) {
    require_shape("quantization", "a scale or zero point", values, {x.size(axis)});
    return along(values, axis, x.dim());
  }
  Shape shape = x.shape();
  shape[axis] = shape[axis] / block + (shape[axis] % block != 0 ? 1 : 0);
  require_shape("quantization", "a scale or zero point", values, shape);
  return index_select(values, axis, floor_divide(arange(x.size(axis), x.device()), block));
}

Tensor spread_input(const Context& context, size_t index) {
  return spread(context.input(index), context.input(0), context.int_attribute("axis", 1),
                context.int_attribute("block_size", 0));
}

DType dtype_or(const Context& context, std::string_view attribute, DType fallback) {
  return context.int_attribute(attribute, 0) == 0 ? fallback : context.dtype_attribute(attribute);
}

/// `zero` may be undefined.
Tensor quantized(const Tensor& steps, const Tensor& zero, DType dtype) {
  const Tensor whole = round(widened(steps.detach()));
  return saturated(zero.defined() ? whole + zero.to(whole.dtype()) : whole, dtype);
}

void quantize_linear(Context& context) {
  const Tensor zero = context.has_input(2) ? spread_input(context, 2) : Tensor();
  const DType dtype = dtype_or(context, "output_dtype", zero.defined() ? zero.dtype() : uint8);
  require<TypeError>(is_integer(dtype) && (!zero.defined() || zero.dtype() == dtype),
                     "the output must be an integer type, and that of the zero point, got {}",
                     dtype);
  DType precision = dtype_or(context, "precision", context.input(1).dtype());
  if (!is_floating_point(precision)) precision = float64;
  const Tensor steps = context.input(0).to(precision) / spread_input(context, 1).to(precision);
  context.set_output(quantized(steps, zero, dtype));
}

void dequantize_linear(Context& context) {
  const Tensor& x = typed_input(context, 0, Takes::Integers);
  const DType dtype = dtype_or(context, "output_dtype", context.input(1).dtype());
  require<TypeError>(is_floating_point(dtype), "the output must be floating-point, got {}", dtype);
  const DType working = working_dtype(dtype);
  Tensor steps = x.to(working);
  if (context.has_input(2)) steps = steps - spread_input(context, 2).to(working);
  context.set_output((steps * spread_input(context, 1).to(working)).to(dtype));
}

void dynamic_quantize_linear(Context& context) {
  const Tensor x = context.input(0).detach();
  require_floating("DynamicQuantizeLinear", x);
  const Tensor origin = zeros({}, options_of(x));
  const Tensor low = x.numel() > 0 ? minimum(amin(x), 0) : origin;
  const Tensor range = (x.numel() > 0 ? maximum(amax(x), 0) : origin) - low;
  const Tensor scale = where(range == 0, 1, range / 255);
  const Tensor zero = quantized(-low / scale, {}, uint8);
  context.set_output(quantized(x / scale, zero, uint8));
  context.set_output(1, scale);
  context.set_output(2, zero);
}

/// `zero` may be undefined.
void check_bytes(const Tensor& x, const Tensor& zero) {
  require<TypeError>(x.dtype() == int8 || x.dtype() == uint8,
                     "an operand must be int8 or uint8, got {}", x.dtype());
  if (!zero.defined()) return;
  require<TypeError>(zero.dtype() == x.dtype(), "the zero point must be {}, got {}", x.dtype(),
                     zero.dtype());
  require_broadcasts("quantization", "the zero point", zero, x.shape());
}

/// `x` less its zero point. In float64, sums of products of these are exact.
Tensor centered(const Tensor& x, const Tensor& zero, DType dtype = float64) {
  check_bytes(x, zero);
  return zero.defined() ? x.to(dtype) - zero.to(dtype) : x.to(dtype);
}

/// A scale or zero point for all of `x`, or for each index of `axis`. It may be absent, and one of
/// a higher rank broadcasts as it is.
Tensor per_index(const Context& context, size_t index, const Tensor& x, int64_t axis) {
  const Tensor values = context.optional_input(index);
  return values.defined() && values.dim() <= 1 ? spread(values, x, axis) : values;
}

/// True if `b` is a layer's weight, which the byte kernel can read as it is. A file that is being
/// exported has no operator for that kernel.
bool suits_byte_kernel(const Tensor& a, const Tensor& b, const Tensor& b_zero) {
  return a.dim() > 1 && b.dim() == 2 && b.numel() > 0 && a.size(-1) == b.size(0) &&
         (!b_zero.defined() || b_zero.dim() < 2 || b_zero.size(0) == 1) && a.device() == Device() &&
         current_observer() == nullptr;
}

/// In int32, which wraps around.
Tensor integer_product(const Context& context, size_t a_at, size_t a_zero_at, size_t b_at,
                       size_t b_zero_at) {
  const Tensor& a = context.input(a_at);
  const Tensor& b = context.input(b_at);
  const Tensor a_zero = per_index(context, a_zero_at, a, -2);
  const Tensor b_zero = per_index(context, b_zero_at, b, -1);
  if (!suits_byte_kernel(a, b, b_zero))
    return matmul(centered(a, a_zero), centered(b, b_zero)).to(int64).to(int32);
  check_bytes(b, b_zero);
  const Tensor rows = centered(a, a_zero, int16).flatten(0, -2).contiguous();
  Tensor sums = call(prim::MatMul{}, {rows, b});
  if (b_zero.defined()) {
    const Tensor totals = call(prim::MatMul{}, {rows, ones({b.size(0), 1}, options_of(b))});
    sums = sums - totals * b_zero.to(int32);
  }
  Shape shape = a.shape();
  shape.back() = b.size(1);
  return sums.reshape(shape);
}

Tensor integer_convolution(const Context& context, size_t x, size_t x_zero, size_t w,
                           size_t w_zero) {
  return convolve(context,
                  centered(context.input(x), per_index(context, x_zero, context.input(x), 1)),
                  centered(context.input(w), per_index(context, w_zero, context.input(w), 0)));
}

void mat_mul_integer(Context& context) {
  context.set_output(integer_product(context, 0, 2, 1, 3));
}

void conv_integer(Context& context) {
  context.set_output(integer_convolution(context, 0, 2, 1, 3).to(int64).to(int32));
}

/// Quantises `sums`, whose scale is the product of inputs 1 and 4, by inputs 6 and 7.
void set_requantized(Context& context, const Tensor& sums, int64_t left_axis, int64_t right_axis) {
  const auto scale = [&](size_t index, int64_t axis) {
    require_floating(context.op_type(), context.input(index));
    return widened(per_index(context, index, sums, axis));
  };
  const Tensor factor = scale(1, left_axis) * scale(4, right_axis) / scale(6, left_axis);
  require_broadcasts(context.op_type(), "the scales", factor, sums.shape());
  const DType dtype = typed_input(context, 7, Takes::Integers).dtype();
  context.set_output(quantized(sums * factor, per_index(context, 7, sums, left_axis), dtype));
}

void q_linear_mat_mul(Context& context) {
  set_requantized(context, integer_product(context, 0, 2, 3, 5).to(float64), -2, -1);
}

void q_linear_conv(Context& context) {
  const Tensor sums = integer_convolution(context, 0, 2, 3, 5);
  set_requantized(context, plus_channel_bias(sums, context.optional_input(8)), 0, 1);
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
      {"DequantizePacked", 29, dequantize_packed, "d", "format output_dtype shape"},
      {"DynamicQuantizeLinear", 11, dynamic_quantize_linear, "s"},
      {"MatMulInteger", 10, mat_mul_integer, "ssss"},
      {"ConvInteger", 10, conv_integer, "ssss", kConvAttributes},
      {"QLinearMatMul", 10, q_linear_mat_mul, "ssssssss"},
      {"QLinearConv", 10, q_linear_conv, "sssssssss", kConvAttributes},
  };
  return kTable;
}

}  // namespace tensel::onnx
