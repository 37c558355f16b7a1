#include "onnx/operators/resize.h"

#include <algorithm>
#include <cmath>

#include "composed/common.h"
#include "onnx/operators/arguments.h"
#include "onnx/operators/quantization.h"
#include "onnx/operators/sampling.h"
#include "ops/movement.h"
#include "ops/tensor_impl.h"

namespace tensel::onnx {

using namespace composed;

namespace {

// These follow the order of the choices in `resize`.
enum class Filter : uint8_t { Nearest, Linear, Cubic };
enum class Mapping : uint8_t {
  HalfPixel,
  HalfPixelSymmetric,
  PytorchHalfPixel,
  AlignCorners,
  Asymmetric,
  CropAndResize,
  HalfPixelForNearest
};
enum class Rounding : uint8_t { HalfDown, HalfUp, Floor, Ceil, TowardTheSmallerImage };

struct Method {
  Filter filter;
  Mapping mapping;
  Rounding rounding;
  double cubic_coefficient = 0;
  bool antialiases = false;
  bool excludes_outside = false;
};

/// How one dimension is resized.
struct Axis {
  int64_t dim;
  int64_t input_size;
  int64_t output_size;
  /// The scale as a fraction, so that a place which lies on a pixel's border is exactly there.
  double numerator;
  double denominator;
  /// The part that `CropAndResize` reads, as fractions of the input.
  Tensor start = {};
  Tensor end = {};

  double scale() const { return numerator / denominator; }
};

std::vector<Axis> axes_from_scales(const Tensor& x, const Dims& dims,
                                   const std::vector<double>& scales) {
  require<ShapeError>(scales.size() == dims.size(), "there must be {} scales, got {}", dims.size(),
                      scales.size());
  std::vector<Axis> axes;
  for (size_t i = 0; i < dims.size(); ++i) {
    const int64_t size = x.size(dims[i]);
    double length = static_cast<double>(size) * scales[i];
    require<ValueError>(scales[i] > 0 && length < 0x1p53,
                        "a scale must be positive and give a size below 2^53, got {}", scales[i]);
    // The scales are float32, and 10 times the one nearest to 0.7 is meant to be 7.
    if (length < 0x1p22) length = static_cast<float>(length);
    axes.push_back({dims[i], size, static_cast<int64_t>(length), scales[i], 1});
  }
  return axes;
}

std::vector<Axis> axes_from_sizes(const Context& context, const Dims& dims, const Shape& sizes) {
  require<ShapeError>(sizes.size() == dims.size(), "there must be {} sizes, got {}", dims.size(),
                      sizes);
  checked_numel("Resize", sizes);
  std::vector<Axis> axes;
  for (size_t i = 0; i < dims.size(); ++i) {
    const int64_t size = context.input(0).size(dims[i]);
    require<ShapeError>(size > 0 || sizes[i] == 0, "an empty dimension cannot grow to {}",
                        sizes[i]);
    axes.push_back({dims[i], size, sizes[i], size > 0 ? static_cast<double>(sizes[i]) : 1,
                    static_cast<double>(std::max<int64_t>(size, 1))});
  }
  const size_t policy =
      context.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy == 0) return axes;
  const Axis chosen = policy == 1 ? std::ranges::min(axes, {}, &Axis::scale)
                                  : std::ranges::max(axes, {}, &Axis::scale);
  for (Axis& axis : axes) {
    axis.numerator = chosen.numerator;
    axis.denominator = chosen.denominator;
    axis.output_size =
        std::llround(static_cast<double>(axis.input_size) * axis.numerator / axis.denominator);
  }
  return axes;
}

/// Where each output lies in the input.
Tensor source_places(const Axis& axis, Mapping mapping, const TensorOptions& options) {
  const Tensor outputs = arange(axis.output_size, options);
  const auto unscaled = [&](const Tensor& x) { return x * axis.denominator / axis.numerator; };
  const auto from = static_cast<double>(axis.input_size);
  const auto to = static_cast<double>(axis.output_size);
  switch (mapping) {
    case Mapping::HalfPixel: break;
    case Mapping::HalfPixelSymmetric:
      return unscaled(outputs + 0.5) + ((from - to * axis.denominator / axis.numerator) / 2 - 0.5);
    case Mapping::PytorchHalfPixel:
      if (to == 1) return outputs;
      break;
    case Mapping::AlignCorners: return to == 1 ? outputs : outputs * (from - 1) / (to - 1);
    case Mapping::Asymmetric: return unscaled(outputs);
    case Mapping::CropAndResize:
      return lerp(axis.start, axis.end, to == 1 ? outputs + 0.5 : outputs / (to - 1)) * (from - 1);
    case Mapping::HalfPixelForNearest: return unscaled(outputs + 0.5);
  }
  return unscaled(outputs + 0.5) - 0.5;
}

Tensor resize_nearest(const Tensor& x, const Axis& axis, const Tensor& places, Rounding rounding) {
  if (rounding == Rounding::TowardTheSmallerImage)
    rounding = axis.scale() < 1 ? Rounding::Ceil : Rounding::Floor;
  const Tensor pixels = rounding == Rounding::HalfDown ? ceil(places - 0.5)
                        : rounding == Rounding::HalfUp ? floor(places + 0.5)
                        : rounding == Rounding::Floor  ? floor(places)
                                                       : ceil(places);
  return index_select(x, axis.dim, clamped_indices(pixels, 0, axis.input_size - 1));
}

Tensor resize_smooth(const Tensor& x, const Axis& axis, const Tensor& places,
                     const Method& method) {
  const bool is_cubic = method.filter == Filter::Cubic;
  const double squeeze = method.antialiases ? std::min(axis.scale(), 1.0) : 1;
  const auto radius = static_cast<int64_t>(std::ceil((is_cubic ? 2 : 1) / squeeze));
  // [taps, outputs].
  const Tensor pixels =
      floor(places.detach()) + arange(1 - radius, radius + 1, 1, options_of(places)).unsqueeze(1);
  Tensor weights =
      filter_weights((pixels - places) * squeeze,
                     is_cubic ? std::optional(method.cubic_coefficient) : std::nullopt);
  if (method.excludes_outside)
    weights = where((pixels < 0) | (pixels >= axis.input_size), 0, weights);
  if (method.excludes_outside || squeeze < 1) {
    const Tensor total = sum(weights, 0);
    weights = weights / where(total == 0, 1, total);
  }
  return blend(x, axis.dim, clamped_indices(pixels, 0, axis.input_size - 1), weights);
}

/// For an `x` whose dimensions are in their order in memory.
Tensor resize_each_axis(const Tensor& x, std::vector<Axis> axes, const Method& method,
                        double filler) {
  Shape shape = x.shape();
  for (const Axis& axis : axes) shape[axis.dim] = axis.output_size;
  if (checked_numel("Resize", shape) == 0) return zeros(shape, options_of(x));
  const bool is_nearest = method.filter == Filter::Nearest;
  const bool crops = method.mapping == Mapping::CropAndResize;
  const bool rounds = !is_nearest && !is_floating_point(x.dtype());
  Tensor y = is_nearest ? x : rounds ? x.to(float64) : widened(x);

  std::ranges::sort(axes, {}, [](const Axis& axis) {
    return resizing_rank(axis.dim, axis.output_size < axis.input_size);
  });
  Tensor is_outside;
  for (const Axis& axis : axes) {
    if (axis.scale() == 1 && !crops) continue;
    const Tensor places = source_places(axis, method.mapping, {float64, x.device()});
    // A float32 scale moves a place that is meant to be whole by less than this rounding does.
    const bool snaps = std::max(axis.input_size, axis.output_size) < (1 << 20);
    y = is_nearest ? resize_nearest(y, axis, snaps ? places.to(float32) : places, method.rounding)
                   : resize_smooth(y, axis, places, method);
    if (!crops) continue;
    const Tensor beyond = along((places < 0) | (places > axis.input_size - 1), axis.dim, x.dim());
    is_outside = is_outside.defined() ? is_outside | beyond : beyond;
  }
  if (is_outside.defined())
    y = where(is_outside, full({}, filler, {float64, x.device()}).to(y.dtype()), y);
  return rounds ? saturated(round(y), x.dtype()) : y.to(x.dtype());
}

/// Keeps the layout of `x`, so that a channels-last image is looked up by whole pixels.
Tensor resized(const Tensor& x, std::vector<Axis> axes, const Method& method, double filler) {
  const Dims order = memory_order(layout_of(x));
  const Dims inverse = inverse_permutation(order);
  for (Axis& axis : axes) axis.dim = inverse[axis.dim];
  return resize_each_axis(x.permute(order), std::move(axes), method, filler).permute(inverse);
}

}  // namespace

void resize(Context& context) {
  const Method method{
      static_cast<Filter>(context.choice("mode", {"nearest", "linear", "cubic"})),
      static_cast<Mapping>(context.choice(
          "coordinate_transformation_mode",
          {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
           "asymmetric", "tf_crop_and_resize", "tf_half_pixel_for_nn"})),
      static_cast<Rounding>(context.choice(
          "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
      context.float_attribute("cubic_coeff_a", -0.75f),
      context.flag("antialias"),
      context.flag("exclude_outside")};
  const Tensor& x = context.input(0);
  require<ShapeError>(x.dim() > 0, "the input needs at least one dimension");
  Dims dims = resolve_axes(context.ints_attribute("axes"), x.dim());
  if (dims.empty()) dims = first_axes(x.dim());

  const auto is_given = [&](size_t i) {
    return context.has_input(i) && context.input(i).numel() > 0;
  };
  require<ValueError>(is_given(2) != is_given(3), "either scales or sizes must be given");
  std::vector<Axis> axes = is_given(2) ? axes_from_scales(x, dims, context.host_floats(2))
                                       : axes_from_sizes(context, dims, context.host_ints(3));
  if (method.mapping == Mapping::CropAndResize) {
    const int64_t count = std::ssize(axes);
    require_shape("Resize", "roi", context.input(1), {2 * count});
    const Tensor region = context.input(1).to(float64);
    for (int64_t i = 0; i < count; ++i) {
      axes[i].start = region[i];
      axes[i].end = region[count + i];
    }
  }
  context.set_output(
      resized(x, std::move(axes), method, context.float_attribute("extrapolation_value", 0)));
}

void upsample(Context& context) {
  const Method method{static_cast<Filter>(context.choice("mode", {"nearest", "linear"})),
                      Mapping::Asymmetric, Rounding::TowardTheSmallerImage};
  const std::vector<float> declared = context.floats_attribute("scales");
  const std::vector<double> scales = context.opset() < 9
                                         ? std::vector<double>(declared.begin(), declared.end())
                                         : context.host_floats(1);
  const Tensor& x = context.input(0);
  context.set_output(resized(x, axes_from_scales(x, first_axes(x.dim()), scales), method, 0));
}

}  // namespace tensel::onnx
