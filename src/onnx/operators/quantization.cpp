#include "onnx/operators/quantization.h"

#include <cmath>

#include "composed/common.h"
#include "onnx/operators/arguments.h"
#include "onnx/operators/convolution.h"
#include "onnx/operators/integer_products.h"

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
  Tensor whole = round(widened(steps.detach()));
  // Float32 is faster, and holds exactly all that does not saturate.
  if (element_size(dtype) <= 2) whole = whole.to(float32);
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

/// A scale or zero point for all of `x`, or for each index of `axis`. It may be absent, and one of
/// a higher rank broadcasts as it is.
Tensor per_index(const Context& context, size_t index, const Tensor& x, int64_t axis) {
  const Tensor values = context.optional_input(index);
  return values.defined() && values.dim() <= 1 ? spread(values, x, axis) : values;
}

Quantized operand(const Context& context, size_t values, size_t zero, int64_t axis) {
  return {context.input(values), per_index(context, zero, context.input(values), axis)};
}

void mat_mul_integer(Context& context) {
  context.set_output(integer_product(operand(context, 0, 2, -2), operand(context, 1, 3, -1)));
}

void conv_integer(Context& context) {
  context.set_output(
      integer_convolution(context, operand(context, 0, 2, 1), operand(context, 1, 3, 0)));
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
  const Tensor sums = integer_product(operand(context, 0, 2, -2), operand(context, 3, 5, -1));
  set_requantized(context, sums.to(float64), -2, -1);
}

void q_linear_conv(Context& context) {
  const Tensor sums =
      integer_convolution(context, operand(context, 0, 2, 1), operand(context, 3, 5, 0))
          .to(float64);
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
