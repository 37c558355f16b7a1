#include <algorithm>
#include <cmath>

#include "composed/common.h"
#include "ops/movement.h"

namespace tensel {

using namespace composed;

namespace {

/// How one spatial dimension is resized.
struct Axis {
  int64_t dim;
  int64_t input_size;
  int64_t output_size;
  /// The distance between two outputs, in inputs.
  double ratio;
};

bool is_nearest(InterpolateMode mode) {
  return mode == InterpolateMode::Nearest || mode == InterpolateMode::NearestExact;
}

void check_options(const Tensor& x, const InterpolateOptions& options) {
  require<ShapeError>(x.dim() >= 3, "interpolate: needs [N, C, spatial...], got shape {}",
                      x.shape());
  const size_t spatial = x.shape().size() - 2;
  const size_t given = std::max(options.size.size(), options.scale_factor.size());
  require<ValueError>(options.size.empty() != options.scale_factor.empty(),
                      "interpolate: needs either size or scale_factor");
  require<ShapeError>(given == 1 || given == spatial,
                      "interpolate: needs one size or factor, or one for each of {} spatial "
                      "dimensions, got {}",
                      spatial, given);
  if (is_nearest(options.mode)) {
    require<ValueError>(!options.align_corners,
                        "interpolate: the nearest modes do not take align_corners");
    return;
  }
  require_floating("interpolate", x);
  const int64_t rank = options.mode == InterpolateMode::Linear      ? 3
                       : options.mode == InterpolateMode::Trilinear ? 5
                                                                    : 4;
  require_rank("interpolate", "the input of this mode", x, rank);
}

Axis make_axis(const Tensor& x, int64_t dim, const InterpolateOptions& options) {
  const auto pick = [&](const auto& values) { return values[values.size() == 1 ? 0 : dim - 2]; };
  const int64_t input_size = x.size(dim);
  const auto from = static_cast<double>(input_size);
  const double to = options.size.empty() ? std::floor(from * pick(options.scale_factor))
                                         : static_cast<double>(pick(options.size));
  require<ValueError>(from >= 1 && to >= 1 && to <= 0x1p53,
                      "interpolate: sizes must be in [1, 2^53], got {} to {}", input_size, to);
  double ratio = options.size.empty() ? 1 / pick(options.scale_factor) : from / to;
  if (options.align_corners) ratio = to > 1 ? (from - 1) / (to - 1) : 0;
  return {dim, input_size, static_cast<int64_t>(to), ratio};
}

Tensor inside(const Tensor& places, const Axis& axis) {
  return clamp(places.to(int64), 0, axis.input_size - 1);
}

Tensor resize_nearest(const Tensor& x, const Axis& axis, bool exact) {
  const int64_t factor = axis.output_size / axis.input_size;
  if (factor > 0 && axis.ratio == 1 / static_cast<double>(factor)) {
    return repeat_interleave(x, factor, axis.dim);
  }
  // In float32, as PyTorch has it, so that an output on the border of two inputs takes the same
  // one. That dtype cannot tell the places of a longer axis apart.
  const DType dtype = std::max(axis.input_size, axis.output_size) <= (1 << 22) ? float32 : float64;
  const Tensor outputs = arange(axis.output_size, {dtype, x.device()});
  return index_select(x, axis.dim, inside((exact ? outputs + 0.5 : outputs) * axis.ratio, axis));
}

/// Keys' cubic kernel with a = -0.75, at distances in [0, 1] and in [1, 2].
constexpr double kCubic = -0.75;
Tensor cubic_near(const Tensor& d) { return ((kCubic + 2) * d - (kCubic + 3)) * d * d + 1; }
Tensor cubic_far(const Tensor& d) { return (((d - 5) * d + 8) * d - 4) * kCubic; }

Tensor resize_smooth(const Tensor& x, const Axis& axis, bool cubic, bool align_corners) {
  const Tensor outputs = arange(axis.output_size, {float64, x.device()});
  Tensor places = align_corners ? outputs * axis.ratio : (outputs + 0.5) * axis.ratio - 0.5;
  if (!cubic) places = maximum(places, 0);
  const Tensor below = floor(places);
  const Tensor t = places - below;
  const Tensors weights =
      cubic ? Tensors{cubic_far(t + 1), cubic_near(t), cubic_near(1 - t), cubic_far(2 - t)}
            : Tensors{1 - t, t};
  const Tensor taps =
      below + arange(cubic ? -1 : 0, cubic ? 3 : 2, 1, options_of(below)).unsqueeze(1);
  return blend(x, axis.dim, inside(taps, axis), stack(weights));
}

Tensor resize(const Tensor& x, const InterpolateOptions& options) {
  const bool nearest = is_nearest(options.mode);
  const bool exact = options.mode == InterpolateMode::NearestExact;
  const bool cubic = options.mode == InterpolateMode::Bicubic;
  std::vector<Axis> axes;
  Shape shape = x.shape();
  for (int64_t dim = x.dim() - 1; dim >= 2; --dim) {
    axes.push_back(make_axis(x, dim, options));
    shape[dim] = axes.back().output_size;
  }
  checked_numel("interpolate", shape);
  std::ranges::sort(axes, {}, [](const Axis& axis) {
    return resizing_rank(axis.dim, axis.output_size < axis.input_size);
  });

  // Look-ups give row-major results, so a channels-last input is resized in its own order.
  const bool channels_last = x.size(1) > 1 && x.stride(1) == 1;
  const Tensor source = channels_last ? movedim(x, 1, -1) : x;
  Tensor result = nearest ? source : widened(source);
  for (Axis& axis : axes) {
    if (channels_last) --axis.dim;
    // As in PyTorch, only two modes resample a dimension whose factor is too small to resize it.
    const bool resamples = axis.ratio != 1 && (cubic || exact);
    if (axis.output_size == axis.input_size && !resamples) continue;
    result = nearest ? resize_nearest(result, axis, exact)
                     : resize_smooth(result, axis, cubic, options.align_corners);
  }
  result = result.is_same(source) ? source.clone() : result.to(x.dtype());
  return channels_last ? movedim(result, -1, 1) : result;
}

}  // namespace

Tensor interpolate(const Tensor& x, const InterpolateOptions& options) {
  check_options(x, options);
  const auto& [size, scale_factor, mode, align_corners] = options;
  const Tensor result =
      planned([](const Tensor& image, const auto&... fields) { return resize(image, {fields...}); },
              x, size, scale_factor, mode, align_corners);
  return announced(result, "interpolate", x, mode, align_corners, scale_factor);
}

}  // namespace tensel
