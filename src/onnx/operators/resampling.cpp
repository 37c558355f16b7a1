#include "composed/common.h"
#include "onnx/operators/resize.h"
#include "onnx/operators/sampling.h"
#include "onnx/operators/sliding.h"

namespace tensel::onnx {

using namespace composed;

namespace {

/// Folds `places` into an axis of `size` by mirroring them at its borders.
Tensor reflected(const Tensor& places, int64_t size, bool aligns_corners) {
  const double low = aligns_corners ? 0 : -0.5;
  const auto span = static_cast<double>(aligns_corners ? size - 1 : size);
  if (span == 0) return places * 0;
  const Tensor phase = abs(places - low) % (2 * span);
  return where(phase <= span, phase, 2 * span - phase) + low;
}

void grid_sample(Context& context) {
  enum Mode : uint8_t { kLinear, kNearest, kCubic };
  enum Padding : uint8_t { kZeros, kBorder, kReflection };
  const size_t mode = context.opset() < 20
                          ? context.choice("mode", {"bilinear", "nearest", "bicubic"})
                          : context.choice("mode", {"linear", "nearest", "cubic"});
  const size_t padding = context.choice("padding_mode", {"zeros", "border", "reflection"});
  const bool aligns_corners = context.flag("align_corners");
  const Tensor& x = context.input(0);
  const Tensor grid = widened(context.input(1));
  const Shape sizes = checked_spatial_shape(x);
  const int64_t rank = std::ssize(sizes);
  require_floating("GridSample", grid);
  require<ShapeError>(grid.dim() == x.dim() && grid.size(0) == x.size(0) && grid.size(-1) == rank,
                      "the grid must be [N, {0} sizes, {0}], got {1} for an input {2}", rank,
                      grid.shape(), x.shape());
  std::vector<Taps> axes;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const int64_t size = sizes[axis];
    const Tensor unit = grid.select(-1, rank - 1 - axis) + 1;
    const Tensor places = aligns_corners ? unit / 2 * (size - 1) : (unit * size - 1) / 2;
    Taps taps;
    if (mode == kNearest) {
      taps.push_back({round(places.detach())});
    } else {
      taps = mode == kLinear ? linear_taps(places) : cubic_taps(places, -0.75);
    }
    if (padding == kReflection) {
      for (Tap& tap : taps) tap.place = reflected(tap.place, size, aligns_corners);
    }
    axes.push_back(std::move(taps));
  }
  const bool is_integer_blend = mode != kNearest && !is_floating_point(x.dtype());
  const Pixels pixels(is_integer_blend ? x.to(float64) : widened(x),
                      padding == kZeros ? Pixels::Outside::Zero : Pixels::Outside::Edge);
  const Tensor y = pixels.sample(along(arange(x.size(0), x.device()), 0, rank + 1), axes);
  context.set_output(movedim(y, -1, 1).to(x.dtype()));
}

void affine_grid(Context& context) {
  const Tensor theta = widened(context.input(0));
  const Shape size = context.host_ints(1);
  require_floating("AffineGrid", theta);
  require<ShapeError>(size.size() == 4 || size.size() == 5, "the size needs 4 or 5 values, got {}",
                      size);
  checked_numel("AffineGrid", size);
  const int64_t rank = std::ssize(size) - 2;
  require_shape("AffineGrid", "theta", theta, {size[0], rank, rank + 1});
  Shape each_image = Dims::filled(rank + 2, 1);
  each_image[0] = size[0];
  each_image.back() = rank;
  const Tensors columns = unbind(theta, 2);
  // Each column is repeated along a row of the grid, which makes the rows of the sums long.
  Shape each_row = each_image;
  each_row[rank] = size.back();
  Tensor grid = columns.back().reshape(each_image);
  for (int64_t axis = rank; axis-- > 0;) {
    const int64_t count = size[axis + 2];
    const double end = context.flag("align_corners")
                           ? 1
                           : 1 - 1 / static_cast<double>(std::max<int64_t>(count, 1));
    const Tensor line = along(linspace(-end, end, count, options_of(theta)), axis + 1, rank + 2);
    const Tensor column = columns[rank - 1 - axis].reshape(each_image).expand(each_row);
    grid = addcmul(grid, line, column.contiguous());
  }
  context.set_output(grid.to(context.input(0).dtype()));
}

}  // namespace

Operators resampling_operators() {
  static constexpr Operator kTable[] = {
      {"Upsample", 7, upsample, "x", "mode scales", 8},
      {"Upsample", 9, upsample, "xh", "mode"},
      {"Resize", 10, upsample, "xh", "mode", 10},
      {"Resize", 11, resize, "xshh",
       "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
       "extrapolation_value keep_aspect_ratio_policy mode nearest_mode"},
      {"GridSample", 16, grid_sample, "xx", "align_corners mode padding_mode"},
      {"AffineGrid", 20, affine_grid, "xh", "align_corners"},
  };
  return kTable;
}

}  // namespace tensel::onnx
