#pragma once

#include <optional>
#include <vector>

#include "tensel/tensor.h"

namespace tensel {

// Each result has memory of its own, unless a comment says that it is a view.

TENSEL_API Tensor flip(const Tensor& x, const IntList& dims);
/// With no `dims`, rolls the flattened tensor.
TENSEL_API Tensor roll(const Tensor& x, const IntList& shifts, const IntList& dims = {});

/// Zeroes the last two dimensions above, or for `triu` below, the given diagonal.
TENSEL_API Tensor tril(const Tensor& x, int64_t diagonal = 0);
TENSEL_API Tensor triu(const Tensor& x, int64_t diagonal = 0);
/// Drops `dim1` and `dim2`, and appends their diagonal. It is a view if the two are contiguous with
/// each other, in either order, and otherwise a read-only copy.
TENSEL_API Tensor diagonal(const Tensor& x, int64_t offset = 0, int64_t dim1 = 0, int64_t dim2 = 1);
/// The square matrix with a vector on that diagonal, or that diagonal of a matrix.
TENSEL_API Tensor diag(const Tensor& x, int64_t diagonal = 0);
/// The sum of a matrix's diagonal.
TENSEL_API Tensor trace(const Tensor& x);

enum class PadMode : uint8_t { Constant, Reflect, Replicate, Circular };

/// `amounts` are as in `constant_pad`. Every mode pads any number of dimensions. Reflection takes
/// amounts below the dimension's size, and circular padding at most that size.
TENSEL_API Tensor pad(const Tensor& x, const std::vector<int64_t>& amounts,
                      PadMode mode = PadMode::Constant, Scalar value = 0);

/// Lays `repeats[i]` copies side by side along each dimension; extra counts add leading ones.
TENSEL_API Tensor repeat(const Tensor& x, const Dims& repeats);
/// `repeat` that reads missing leading counts as 1.
TENSEL_API Tensor tile(const Tensor& x, const Dims& repeats);
/// Repeats each slice of `dim` where it stands; each element of the flattened tensor with no `dim`.
TENSEL_API Tensor repeat_interleave(const Tensor& x, int64_t repeats,
                                    std::optional<int64_t> dim = {});
/// The same with a count for each slice. The counts are read on the host, which inside a compiled
/// function is a TraceError.
TENSEL_API Tensor repeat_interleave(const Tensor& x, const Tensor& repeats,
                                    std::optional<int64_t> dim = {});

/// Moves channels into blocks of pixels: [..., C * r * r, H, W] becomes [..., C, H * r, W * r].
TENSEL_API Tensor pixel_shuffle(const Tensor& x, int64_t upscale_factor);

TENSEL_API Tensor eye(int64_t rows, int64_t columns, const TensorOptions& options = {});
inline Tensor eye(int64_t size, const TensorOptions& options = {}) {
  return eye(size, size, options);
}
/// `steps` evenly spaced values, the first exactly `start` and the last exactly `end`.
TENSEL_API Tensor linspace(double start, double end, int64_t steps,
                           const TensorOptions& options = {});

/// `XY` swaps the first two dimensions of each grid.
enum class MeshIndexing : uint8_t { IJ, XY };
/// Views of the vectors, each broadcast along the others.
TENSEL_API std::vector<Tensor> meshgrid(const std::vector<Tensor>& vectors,
                                        MeshIndexing indexing = MeshIndexing::IJ);

enum class InterpolateMode : uint8_t {
  Nearest,
  NearestExact,
  Linear,
  Bilinear,
  Trilinear,
  Bicubic
};

/// Give `size` or `scale_factor`, with one value for all spatial dimensions or one for each.
struct InterpolateOptions {
  IntList size = {};
  std::vector<double> scale_factor = {};
  InterpolateMode mode = InterpolateMode::Nearest;
  /// Maps the centres of the corner elements, not their outer edges, onto each other. The nearest
  /// modes do not take it.
  bool align_corners = false;
};

/// Resizes the spatial dimensions of [N, C, spatial...].
TENSEL_API Tensor interpolate(const Tensor& x, const InterpolateOptions& options);

}  // namespace tensel
