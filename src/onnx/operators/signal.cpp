// Fourier transforms, windows and mel filters. Complex tensors have a last axis of size 2.

#include <cmath>
#include <numbers>

#include "composed/common.h"
#include "onnx/operators/arguments.h"
#include "onnx/operators/fourier.h"

namespace tensel::onnx {
namespace {

using composed::widened;

const Tensor& signal_input(const Context& context) {
  const Tensor& x = typed_input(context, 0, Takes::Floats);
  require<ShapeError>(x.dim() >= 2 && (x.size(-1) == 1 || x.size(-1) == 2),
                      "the signal needs a last axis of size 1 or 2 after its own, got shape {}",
                      x.shape());
  return x;
}

Complex parts_of(const Tensor& x) {
  return {x.select(-1, 0), x.size(-1) == 2 ? x.select(-1, 1) : Tensor()};
}

/// Crops `axis`, or fills it up with zeros.
Tensor with_length(const Tensor& x, int64_t axis, int64_t length) {
  return pad_axis(x.slice(axis, 0, length), axis, 0, std::max<int64_t>(length - x.size(axis), 0));
}

// These three work along the axis before the last.

Tensor spectrum(const Tensor& x, bool is_one_sided) {
  require<ValueError>(!is_one_sided || x.size(-1) == 1,
                      "a one-sided transform needs a real signal");
  const int64_t bins = is_one_sided ? x.size(-2) / 2 + 1 : x.size(-2);
  const auto [real, imag] = fourier_transform(parts_of(x));
  return stack({real.narrow(-1, 0, bins), imag.narrow(-1, 0, bins)}, -1);
}

Tensor conjugate(const Tensor& x) {
  return x.size(-1) == 1 ? x : x * tensor({1, -1}, options_of(x));
}

/// The whole spectrum of a real signal of `length`, from its first half.
Tensor mirrored(const Tensor& x, int64_t length) {
  const Tensor half = with_length(x, -2, length / 2 + 1);
  return cat({half, conjugate(reversed(half.slice(-2, 1, (length + 1) / 2), -2))}, -2);
}

void dft(Context& context) {
  const Tensor& input = signal_input(context);
  const int64_t asked = context.opset() < 20   ? context.int_attribute("axis", 1)
                        : context.has_input(2) ? host_int(context, 2)
                                               : -2;
  const int64_t axis = resolve_axis(asked, input.dim());
  require<ValueError>(axis < input.dim() - 1, "the last axis holds the parts of each number");
  const bool is_inverse = context.flag("inverse");
  const bool is_one_sided = context.flag("onesided");
  const int64_t length = context.has_input(1)         ? host_int(context, 1)
                         : is_inverse && is_one_sided ? 2 * (input.size(axis) - 1)
                                                      : input.size(axis);
  require<ValueError>(length > 0, "the length must be positive, got {}", length);

  Tensor x = movedim(widened(input), axis, -2);
  x = is_inverse && is_one_sided ? mirrored(x, length) : with_length(x, -2, length);
  x = is_inverse ? conjugate(spectrum(conjugate(x), false)) / length : spectrum(x, is_one_sided);
  if (is_inverse && is_one_sided) x = x.narrow(-1, 0, 1);
  context.set_output(movedim(x, -2, axis).to(input.dtype()));
}

void stft(Context& context) {
  // PyTorch exports a real signal without its last dimension, and runtimes accept that.
  const bool is_bare = context.input(0).dim() == 2;
  if (!is_bare) ranked_input(context, 0, 3);
  const Tensor x =
      is_bare ? typed_input(context, 0, Takes::Floats).unsqueeze(-1) : signal_input(context);
  const int64_t step = host_int(context, 1);
  const Tensor window = context.has_input(2) ? input_like(context, 2, x) : Tensor();
  const int64_t length = context.has_input(3) ? host_int(context, 3)
                         : window.defined()   ? window.numel()
                                              : x.size(1);
  require<ValueError>(step > 0 && length > 0 && length <= x.size(1),
                      "frames of length {} at steps of {} do not fit a signal of length {}", length,
                      step, x.size(1));
  const Tensor starts = arange(0, x.size(1) - length + 1, step, x.device());
  const Tensor places = starts.unsqueeze(1) + arange(length, x.device());
  Tensor frames = unflatten(index_select(widened(x), 1, places.flatten()), 1, places.shape());
  if (window.defined()) {
    require<ShapeError>(window.shape() == Shape{length}, "the window must have shape [{}], got {}",
                        length, window.shape());
    frames = frames * widened(window).unsqueeze(1);
  }
  context.set_output(spectrum(frames, context.flag("onesided", true)).to(x.dtype()));
}

/// The window `a - b * cos(t) + c * cos(2 * t)`, where `t` makes one turn.
void cosine_window(Context& context, double a, double b, double c) {
  const int64_t size = host_int(context, 0);
  require<ValueError>(size >= 0, "the size must not be negative, got {}", size);
  const auto period = static_cast<double>(context.flag("periodic", true) ? size : size - 1);
  const Tensor angle = arange(size, float64) * (2 * std::numbers::pi / std::max(period, 1.0));
  const Tensor window = a - b * cos(angle) + c * cos(2 * angle);
  context.set_output(window.to(context.dtype_attribute("output_datatype", float32)));
}

void hann_window(Context& context) { cosine_window(context, 0.5, 0.5, 0); }
void blackman_window(Context& context) { cosine_window(context, 0.42, 0.5, 0.08); }
void old_hamming_window(Context& context) { cosine_window(context, 25.0 / 46, 21.0 / 46, 0); }
void hamming_window(Context& context) {
  cosine_window(context, context.float_attribute("alpha", 0.54F),
                context.float_attribute("beta", 0.46F), 0);
}

void mel_weight_matrix(Context& context) {
  const int64_t bands = host_int(context, 0);
  const int64_t length = host_int(context, 1);
  const int64_t rate = host_int(context, 2);
  const auto low = context.host_scalar(3).to<double>();
  const auto high = context.host_scalar(4).to<double>();
  require<ValueError>(bands >= 0 && length > 0 && rate > 0,
                      "the bands, length and sample rate must be positive, got {}, {} and {}",
                      bands, length, rate);
  const int64_t bins = length / 2 + 1;
  checked_numel("mel", {bins, bands});
  const double bins_per_hertz = (static_cast<double>(length) + 1) / static_cast<double>(rate);
  require<ValueError>(
      low >= 0 && low <= high && high * bins_per_hertz < static_cast<double>(bins + 1),
      "the edges must ascend from 0 to half the sample rate, got {} and {}", low, high);
  // The mel scale is proportional to log(1 + f / 700). Each corner is rounded down to a bin.
  const double first = std::log1p(low / 700);
  const double step = (std::log1p(high / 700) - first) / static_cast<double>(bands + 2);
  const Tensor hertz = 700 * expm1(arange(bands + 2, float64) * step + first);
  const Tensor corners = floor(hertz * (static_cast<double>(length) + 1) / rate);
  const Tensor left = corners.narrow(0, 0, bands);
  const Tensor peak = corners.narrow(0, 1, bands);
  const Tensor right = corners.narrow(0, 2, bands);
  const Tensor bin = arange(bins, float64).unsqueeze(1);
  const Tensor slopes =
      where(bin < peak, (bin - left) / (peak - left), (right - bin) / (right - peak));
  const Tensor weights = where(bin == peak, 1, relu(slopes));
  context.set_output(weights.to(context.dtype_attribute("output_datatype", float32)));
}

}  // namespace

Operators signal_operators() {
  constexpr std::string_view kWindow = "output_datatype periodic";
  static constexpr Operator kTable[] = {
      {"DFT", 17, dft, "xh", "axis inverse onesided", 19},
      {"DFT", 20, dft, "xhh", "inverse onesided"},
      {"STFT", 17, stft, "xhsh", "onesided"},
      {"HannWindow", 17, hann_window, "h", kWindow},
      {"BlackmanWindow", 17, blackman_window, "h", kWindow},
      {"HammingWindow", 17, old_hamming_window, "h", kWindow, 28},
      {"HammingWindow", 29, hamming_window, "h", "alpha beta output_datatype periodic"},
      {"MelWeightMatrix", 17, mel_weight_matrix, "hhhhh", "output_datatype"},
  };
  return kTable;
}

}  // namespace tensel::onnx
