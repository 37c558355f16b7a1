#include "onnx/operators/integer_products.h"

#include <algorithm>

#include "composed/common.h"
#include "onnx/interpreter.h"
#include "onnx/operators/convolution.h"
#include "ops/apply.h"

namespace tensel::onnx {

using namespace composed;

namespace {

void check_bytes(const Quantized& x) {
  const DType dtype = x.values.dtype();
  require<TypeError>(dtype == int8 || dtype == uint8, "an operand must be int8 or uint8, got {}",
                     dtype);
  if (!x.zero.defined()) return;
  require<TypeError>(x.zero.dtype() == dtype, "the zero point must be {}, got {}", dtype,
                     x.zero.dtype());
  require_broadcasts("quantization", "the zero point", x.zero, x.values.shape());
}

/// In float64, sums of products of these are exact.
Tensor centered(const Quantized& x, DType dtype) {
  return x.zero.defined() ? x.values.to(dtype) - x.zero.to(dtype) : x.values.to(dtype);
}

/// True if the byte kernel can take `weight`, whose results lie along `axis`. A file that is being
/// exported has no operator for that kernel.
bool suits_byte_kernel(const Quantized& weight, int64_t axis) {
  const Tensor& zero = weight.zero;
  const bool has_zero_for_each_result =
      !zero.defined() || zero.numel() == 1 ||
      padded_to_rank(zero.shape(), weight.values.dim())[axis] == zero.numel();
  return has_zero_for_each_result && weight.values.numel() > 0 &&
         weight.values.device() == Device() && current_observer() == nullptr;
}

/// As the zero points of signed weights mostly are. They lie on the CPU.
bool is_constant_zero(const Tensor& bytes) {
  if (!is_constant(bytes) || !bytes.is_contiguous()) return false;
  const std::span values(impl_of(bytes).data(), bytes.numel());
  return std::ranges::count(values, std::byte{0}) == bytes.numel();
}

/// `rows` is int16 [..., K], already centred. `weight` is [K, N], and is read as it is.
Tensor byte_product(const Tensor& rows, const Tensor& weight, const Tensor& zero) {
  const Tensor matrix = rows.contiguous().flatten(0, -2);
  Tensor sums = call(prim::MatMul{}, {matrix, weight});
  if (zero.defined() && !is_constant_zero(zero)) {
    const Tensor totals =
        call(prim::MatMul{}, {matrix, ones({weight.size(0), 1}, options_of(weight))});
    sums = sums - totals * zero.flatten().to(int32);
  }
  Shape shape = rows.shape();
  shape.back() = weight.size(1);
  return sums.reshape(shape);
}

/// The windows of an image as [N, output..., taps and channels].
Tensor windows_of(const Tensor& image, const Sliding& sliding) {
  const prim::Window& window = sliding.window;
  const size_t rank = window.input.size();
  std::vector<int64_t> pad{0, 0};
  for (size_t axis = rank; axis-- > 0;)
    pad.insert(pad.end(), {window.before[axis], sliding.after[axis]});
  const Tensor padded = constant_pad(movedim(image, 1, -1), pad).contiguous();
  prim::Restride view{{image.size(0)}, {padded.stride(0)}, 0};
  for (const auto& [sizes, steps] :
       {std::pair(window.output, window.stride), {window.kernel, window.dilation}}) {
    view.shape.append(sizes);
    for (size_t axis = 0; axis < rank; ++axis)
      view.strides.push_back(sizes[axis] > 1 ? steps[axis] * padded.strides()[axis + 1] : 0);
  }
  view.shape.push_back(image.size(1));
  view.strides.push_back(1);
  return call(view, padded).flatten(image.dim() - 1);
}

}  // namespace

Tensor integer_product(const Quantized& a, const Quantized& b) {
  check_bytes(a);
  check_bytes(b);
  if (a.values.dim() > 1 && b.values.dim() == 2 && a.values.size(-1) == b.values.size(0) &&
      suits_byte_kernel(b, 1))
    return byte_product(centered(a, int16), b.values, b.zero);
  return matmul(centered(a, float64), centered(b, float64)).to(int64).to(int32);
}

Tensor integer_convolution(const Context& context, const Quantized& x, const Quantized& weight) {
  check_bytes(x);
  check_bytes(weight);
  const Sliding sliding = convolution_sliding(context, x.values, weight.values);
  const prim::Window& window = sliding.window;
  // The windows are copied out, so they must not overlap much.
  constexpr double kMostCopies = 16;
  double copies = 1;
  for (size_t axis = 0; axis < window.input.size(); ++axis)
    copies *= static_cast<double>(window.kernel[axis]) / static_cast<double>(window.stride[axis]);
  const bool is_plain = window.input.size() <= 3 && x.values.numel() > 0 &&
                        weight.values.size(1) == x.values.size(1) && copies <= kMostCopies;
  if (!is_plain || !suits_byte_kernel(weight, 0))
    return convolve(context, centered(x, float64), centered(weight, float64)).to(int64).to(int32);
  const Tensor matrix = movedim(weight.values, 1, -1).flatten(1).t();
  return movedim(byte_product(windows_of(centered(x, int16), sliding), matrix, weight.zero), -1, 1);
}

}  // namespace tensel::onnx
