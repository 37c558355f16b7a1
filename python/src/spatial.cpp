// `tensel.nn.functional`: convolution, pooling, padding and resizing.
#include "bindings.h"
#include "options.h"

namespace tensel::python {
namespace {

#define TENSEL_CONV "(input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1)"
template <auto operation>
Tensor convolve(const Tensor& x, const Tensor& weight, const OptionalTensor& bias,
                const IntList& stride, const ConvPadding& padding, const IntList& dilation,
                int64_t groups) {
  return operation(x, weight, bias, {stride, padding.amounts, dilation, groups, padding.same});
}

#define TENSEL_CONV_TRANSPOSE \
  "(input, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1)"
template <auto operation>
Tensor convolve_transposed(const Tensor& x, const Tensor& weight, const OptionalTensor& bias,
                           const IntList& stride, const IntList& padding,
                           const IntList& output_padding, int64_t groups, const IntList& dilation) {
  return operation(x, weight, bias, {stride, padding, output_padding, groups, dilation});
}

#define TENSEL_MAX_POOL "(input, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False"
template <auto operation>
auto pool_maxima(const Tensor& x, const IntList& kernel, const Axes& stride, const IntList& padding,
                 const IntList& dilation, bool ceil_mode) {
  return operation(x, kernel, {stride, padding, dilation, ceil_mode});
}

#define TENSEL_MAYBE_INDICES TENSEL_MAX_POOL ", return_indices=False) -> Any"
template <auto values, auto values_and_indices>
nb::object pool_maybe_with_indices(const Tensor& x, const IntList& kernel, const Axes& stride,
                                   const IntList& padding, const IntList& dilation, bool ceil_mode,
                                   bool return_indices) {
  const MaxPoolOptions options{stride, padding, dilation, ceil_mode};
  return return_indices ? to_python(values_and_indices(x, kernel, options))
                        : to_python(values(x, kernel, options));
}

#define TENSEL_AVG_POOL                                                                    \
  "(input, kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True, " \
  "divisor_override=None)"
template <auto operation>
Tensor pool_averages(const Tensor& x, const IntList& kernel, const Axes& stride,
                     const IntList& padding, bool ceil_mode, bool count_include_pad,
                     OptionalInt divisor) {
  return operation(x, kernel, {stride, padding, ceil_mode, count_include_pad, divisor});
}

#define TENSEL_ADAPTIVE "(input, output_size: _int | Sequence[_int | None])"
/// A size of None keeps that of the input.
template <auto operation>
Tensor pool_adaptively(const Tensor& x, nb::handle output_size) {
  if (!is_sequence(output_size)) return operation(x, to_int(output_size));
  const nb::tuple sizes(output_size);
  IntList shape;
  for (const nb::handle size : sizes) {
    const auto dim = static_cast<int64_t>(shape.size()) - static_cast<int64_t>(sizes.size());
    shape.push_back(size.is_none() ? x.size(dim) : to_int(size));
  }
  return operation(x, shape);
}

void define_pooling() {
  constexpr const char* kMax = "The largest value of each window.";
  constexpr const char* kMaybeIndices = "With `return_indices`, also its place in the plane.";
  constexpr const char* kIndices = "The largest value of each window, and its place in the plane.";
  constexpr const char* kAverage = "The mean of each window.";
  constexpr const char* kAdaptiveMax = "The maxima of windows that give the output size.";
  constexpr const char* kAdaptiveAverage = "The means of windows that give the output size.";
  define(kFunctional,
         {
             {"max_pool1d" TENSEL_MAX_POOL ")", pool_maxima<max_pool1d>, kMax},
             {"max_pool2d" TENSEL_MAX_POOL ")", pool_maxima<max_pool2d>, kMax},
             {"max_pool3d" TENSEL_MAX_POOL ")", pool_maxima<max_pool3d>, kMax},
             {"max_pool1d" TENSEL_MAYBE_INDICES,
              pool_maybe_with_indices<max_pool1d, max_pool1d_with_indices>, kMaybeIndices},
             {"max_pool2d" TENSEL_MAYBE_INDICES,
              pool_maybe_with_indices<max_pool2d, max_pool2d_with_indices>, kMaybeIndices},
             {"max_pool3d" TENSEL_MAYBE_INDICES,
              pool_maybe_with_indices<max_pool3d, max_pool3d_with_indices>, kMaybeIndices},
             {"max_pool1d_with_indices" TENSEL_MAX_POOL ") -> ValuesAndIndices",
              pool_maxima<max_pool1d_with_indices>, kIndices},
             {"max_pool2d_with_indices" TENSEL_MAX_POOL ") -> ValuesAndIndices",
              pool_maxima<max_pool2d_with_indices>, kIndices},
             {"max_pool3d_with_indices" TENSEL_MAX_POOL ") -> ValuesAndIndices",
              pool_maxima<max_pool3d_with_indices>, kIndices},
             {"avg_pool1d" TENSEL_AVG_POOL, pool_averages<avg_pool1d>, kAverage},
             {"avg_pool2d" TENSEL_AVG_POOL, pool_averages<avg_pool2d>, kAverage},
             {"avg_pool3d" TENSEL_AVG_POOL, pool_averages<avg_pool3d>, kAverage},
             {"adaptive_max_pool1d" TENSEL_ADAPTIVE, pool_adaptively<adaptive_max_pool1d>,
              kAdaptiveMax},
             {"adaptive_max_pool2d" TENSEL_ADAPTIVE, pool_adaptively<adaptive_max_pool2d>,
              kAdaptiveMax},
             {"adaptive_max_pool3d" TENSEL_ADAPTIVE, pool_adaptively<adaptive_max_pool3d>,
              kAdaptiveMax},
             {"adaptive_avg_pool1d" TENSEL_ADAPTIVE, pool_adaptively<adaptive_avg_pool1d>,
              kAdaptiveAverage},
             {"adaptive_avg_pool2d" TENSEL_ADAPTIVE, pool_adaptively<adaptive_avg_pool2d>,
              kAdaptiveAverage},
             {"adaptive_avg_pool3d" TENSEL_ADAPTIVE, pool_adaptively<adaptive_avg_pool3d>,
              kAdaptiveAverage},
         });
}

}  // namespace

void bind_spatial() {
  constexpr const char* kConv = "Convolves with `weight`, which is [out, in / groups, kernel...].";
  constexpr const char* kTransposed =
      "The transposed convolution with `weight`, which is [in, out / groups, kernel...].";
  define(kFunction | kFunctional, {
                                      {"conv1d" TENSEL_CONV, convolve<conv1d>, kConv},
                                      {"conv2d" TENSEL_CONV, convolve<conv2d>, kConv},
                                      {"conv3d" TENSEL_CONV, convolve<conv3d>, kConv},
                                      {"conv_transpose1d" TENSEL_CONV_TRANSPOSE,
                                       convolve_transposed<conv_transpose1d>, kTransposed},
                                      {"conv_transpose2d" TENSEL_CONV_TRANSPOSE,
                                       convolve_transposed<conv_transpose2d>, kTransposed},
                                      {"conv_transpose3d" TENSEL_CONV_TRANSPOSE,
                                       convolve_transposed<conv_transpose3d>, kTransposed},
                                  });
  define(
      kFunctional,
      {
          {"pad(input, pad, mode='constant', value=None)",
           [](const Tensor& x, const std::vector<int64_t>& amounts, PadMode mode,
              std::optional<Scalar> value) { return pad(x, amounts, mode, value.value_or(0)); },
           "Pads before and after the last dimension, then the one before it, and so on."},
          {"interpolate(input, size=None, scale_factor=None, mode='nearest', align_corners=None)",
           [](const Tensor& x, const Axes& size, const OptionalReals& scale_factor,
              InterpolateMode mode, std::optional<bool> align_corners) {
             return interpolate(x, interpolate_options(size, scale_factor, mode, align_corners));
           },
           "Resizes the spatial dimensions of [N, C, spatial...]."},
      });
  define(kFunction | kFunctional, {{"pixel_shuffle(input, upscale_factor)", pixel_shuffle,
                                    "Moves channels into blocks of pixels."}});
  define_pooling();
}

}  // namespace tensel::python
