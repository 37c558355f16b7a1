#include <algorithm>
#include <cstdlib>

#include "composed/common.h"

namespace tensel {

using namespace composed;

namespace {

/// A row-major copy of `view`, in `shape`.
Tensor copy_as(const Tensor& view, const Shape& shape) {
  return (view.is_contiguous() ? view.clone() : view.contiguous()).reshape(shape);
}

Tensor reversed(const Tensor& x, int64_t dim) { return x.slice(dim, {}, {}, -1); }

/// Two index grids that broadcast to a matrix, and are equal on the given diagonal.
struct DiagonalGrid {
  Tensor shifted_rows;
  Tensor columns;
};

DiagonalGrid diagonal_grid(int64_t rows, int64_t columns, int64_t diagonal, Device device) {
  const int64_t shift = std::clamp(diagonal, -rows, columns);
  // Floats compare in wider vectors, and count exactly this far.
  const TensorOptions options{rows + columns <= (1 << 23) ? float32 : int64, device};
  return {arange(shift, shift + rows, 1, options).unsqueeze(1), arange(columns, options)};
}

/// `x` where `mask` holds, else 0. `false` is the zero that promotes no dtype.
Tensor kept_where(const Tensor& mask, const Tensor& x) { return where(mask, x, false); }

Tensor triangle(std::string_view operation, const Tensor& matrices, int64_t diagonal,
                bool is_upper) {
  require<ShapeError>(matrices.dim() >= 2, "{}: needs rank 2 or more, got shape {}", operation,
                      matrices.shape());
  const Tensor result = planned(
      [](const Tensor& x, int64_t shift, bool keeps_upper) {
        const auto [rows, columns] = diagonal_grid(x.size(-2), x.size(-1), shift, x.device());
        const auto mask = [&](const Tensor& i, const Tensor& j) {
          return keeps_upper ? j >= i : j <= i;
        };
        // The mask lies as the matrices do, since the result follows it.
        const bool is_turned = x.stride(-2) == 1 && x.stride(-1) > 1;
        return kept_where(
            is_turned ? mask(rows.t(), columns.unsqueeze(1)).t() : mask(rows, columns), x);
      },
      matrices, diagonal, is_upper);
  return announced(result, operation, matrices, diagonal);
}

Tensor cropped(const Tensor& x, int64_t dim, int64_t before, int64_t after) {
  if (before >= 0 && after >= 0) return x;
  const int64_t size = x.size(dim);
  const int64_t first = std::min<int64_t>(before, 0);
  const int64_t last = std::min<int64_t>(after, 0);
  require<ShapeError>(first >= -size && size + first + last >= 0,
                      "pad: cannot crop by {} and {} a dimension of size {}", before, after, size);
  return x.narrow(dim, -first, size + first + last);
}

/// `dim` padded with elements of `x`, by amounts that are not negative.
Tensor extended(const Tensor& x, int64_t dim, int64_t before, int64_t after, PadMode mode) {
  const int64_t size = x.size(dim);
  const int64_t most = std::max(before, after);
  if (most == 0) return x;
  const int64_t limit = mode == PadMode::Reflect    ? size - 1
                        : mode == PadMode::Circular ? size
                                                    : (size > 0 ? most : 0);
  require<ShapeError>(most <= limit,
                      "pad: this mode extends a dimension of size {} by at most {}, got {}", size,
                      std::max<int64_t>(limit, 0), most);
  if (mode == PadMode::Reflect) {
    return cat({reversed(x.narrow(dim, 1, before), dim), x,
                reversed(x.narrow(dim, size - 1 - after, after), dim)},
               dim);
  }
  if (mode == PadMode::Circular) {
    return cat({x.narrow(dim, size - before, before), x, x.narrow(dim, 0, after)}, dim);
  }
  const auto edge = [&](int64_t index, int64_t amount) {
    Shape shape = x.shape();
    shape[dim] = amount;
    return x.narrow(dim, index, 1).expand(shape);
  };
  return cat({edge(0, before), x, edge(size - 1, after)}, dim);
}

}  // namespace

Tensor flip(const Tensor& x, const IntList& dims) {
  Tensor view = x;
  if (!dims.empty()) {
    for (const int64_t dim : normalize_dims("flip", dims, x.dim())) {
      if (x.dim() > 0) view = reversed(view, dim);
    }
  }
  return view.clone();
}

Tensor roll(const Tensor& x, const IntList& shifts, const IntList& dims) {
  require<ValueError>(shifts.size() == std::max<size_t>(dims.size(), 1),
                      "roll: needs one shift for each dimension, got {} for {}", shifts, dims);
  if (dims.empty()) return roll(x.flatten(), shifts, 0).reshape(x.shape());
  Tensor result = x;
  for (size_t i = 0; i < dims.size(); ++i) {
    const int64_t size = size_along("roll", x, dims[i]);
    const int64_t shift = size == 0 ? 0 : (shifts[i] % size + size) % size;
    if (shift == 0) continue;
    const Tensors parts = split_with_sizes(result, {size - shift, shift}, dims[i]);
    result = cat({parts[1], parts[0]}, dims[i]);
  }
  return announced(result.is_same(x) ? x.clone() : result, "roll", x, shifts, dims);
}

Tensor tril(const Tensor& x, int64_t diagonal) { return triangle("tril", x, diagonal, false); }
Tensor triu(const Tensor& x, int64_t diagonal) { return triangle("triu", x, diagonal, true); }

Tensor diagonal(const Tensor& x, int64_t offset, int64_t dim1, int64_t dim2) {
  dim1 = normalize_dim("diagonal", dim1, x.dim());
  dim2 = normalize_dim("diagonal", dim2, x.dim());
  require<ValueError>(dim1 != dim2, "diagonal: the two dimensions must differ, got {} twice", dim1);
  offset = std::clamp(offset, -x.size(dim1), x.size(dim2));
  if (std::abs(x.stride(dim1)) < std::abs(x.stride(dim2))) {
    std::swap(dim1, dim2);
    offset = -offset;
  }
  const int64_t rows = x.size(dim1);
  const int64_t columns = x.size(dim2);
  Dims order;
  Shape flat;
  for (int64_t dim = 0; dim < x.dim(); ++dim) {
    if (dim == dim1 || dim == dim2) continue;
    order.push_back(dim);
    flat.push_back(x.size(dim));
  }
  order.append({dim1, dim2});
  flat.push_back(rows * columns);
  // In the flattened matrix, a diagonal is a slice whose step is one more than a row.
  const int64_t length =
      offset >= 0 ? std::min(rows, columns - offset) : std::min(rows + offset, columns);
  const int64_t first = offset >= 0 ? offset : -offset * columns;
  const int64_t step = columns + 1;
  return x.permute(order).view(flat).slice(-1, first, first + length * step, step);
}

Tensor diag(const Tensor& x, int64_t diagonal) {
  if (x.dim() == 2) return tensel::diagonal(x, diagonal).clone();
  require<ShapeError>(x.dim() == 1, "diag: needs a vector or a matrix, got shape {}", x.shape());
  const int64_t distance = std::abs(std::max(diagonal, -INT64_MAX));
  checked_numel("diag", {distance, distance});
  return planned(
      [](const Tensor& values, int64_t shift) {
        const auto [rows, columns] =
            diagonal_grid(values.numel(), values.numel(), shift, values.device());
        return kept_where(columns == rows, values.unsqueeze(shift >= 0 ? 1 : 0));
      },
      distance > 0 ? constant_pad(x, {0, distance}) : x, diagonal);
}

Tensor trace(const Tensor& x) {
  require_rank("trace", "the matrix", x, 2);
  return sum(diagonal(x));
}

Tensor pad(const Tensor& x, const std::vector<int64_t>& amounts, PadMode mode, Scalar value) {
  if (mode == PadMode::Constant) return constant_pad(x, amounts, value);
  require<ValueError>(value.to<double>() == 0, "pad: only constant padding takes a value, got {}",
                      value.to<double>());
  const auto padded_dims = static_cast<int64_t>(amounts.size() / 2);
  require<ValueError>(amounts.size() % 2 == 0 && padded_dims <= x.dim(),
                      "pad: needs two amounts for each padded dimension, got {} for shape {}",
                      amounts.size(), x.shape());
  Tensor result = x;
  bool copied = false;
  for (int64_t i = 0; i < padded_dims; ++i) {
    const int64_t dim = x.dim() - 1 - i;
    const int64_t before = amounts[2 * i];
    const int64_t after = amounts[2 * i + 1];
    // As in PyTorch, only circular padding draws on what is left after cropping.
    if (mode == PadMode::Circular) result = cropped(result, dim, before, after);
    result = extended(result, dim, std::max<int64_t>(before, 0), std::max<int64_t>(after, 0), mode);
    if (mode != PadMode::Circular) result = cropped(result, dim, before, after);
    copied = copied || before > 0 || after > 0;
  }
  return announced(copied ? result : result.clone(), "pad", x, mode, amounts);
}

Tensor repeat(const Tensor& x, const Dims& repeats) {
  require<ShapeError>(repeats.size() >= x.shape().size(),
                      "repeat: needs a count for each dimension, got {} for shape {}", repeats,
                      x.shape());
  Shape shape = padded_to_rank(x.shape(), repeats.size());
  // Each count becomes a broadcast dimension in front of the one that it repeats.
  Shape spread;
  Shape expanded;
  for (size_t i = 0; i < repeats.size(); ++i) {
    require<ValueError>(repeats[i] >= 0, "repeat: counts must not be negative, got {}", repeats);
    if (repeats[i] != 1) {
      spread.push_back(1);
      expanded.push_back(repeats[i]);
    }
    if (shape[i] != 1) {
      spread.push_back(shape[i]);
      expanded.push_back(shape[i]);
    }
  }
  checked_numel("repeat", expanded);
  for (size_t i = 0; i < repeats.size(); ++i) shape[i] *= repeats[i];
  return copy_as(x.reshape(spread).expand(expanded), shape);
}

Tensor tile(const Tensor& x, const Dims& repeats) {
  return repeat(x, padded_to_rank(repeats, x.shape().size()));
}

Tensor repeat_interleave(const Tensor& x, int64_t repeats, std::optional<int64_t> dim) {
  require<ValueError>(repeats >= 0, "repeat_interleave: the count must not be negative, got {}",
                      repeats);
  const Tensor source = dim && x.dim() > 0 ? x : x.flatten();
  const int64_t axis = normalize_dim("repeat_interleave", dim.value_or(0), source.dim());
  Shape expanded = source.shape();
  expanded.insert(axis + 1, repeats);
  checked_numel("repeat_interleave", expanded);
  Shape shape = source.shape();
  shape[axis] *= repeats;
  return copy_as(source.unsqueeze(axis + 1).expand(expanded), shape);
}

Tensor repeat_interleave(const Tensor& x, const Tensor& repeats, std::optional<int64_t> dim) {
  require<TypeError>(is_integer(repeats.dtype()),
                     "repeat_interleave: counts must be integers, got {}", repeats.dtype());
  if (repeats.dim() <= 1 && repeats.numel() == 1) {
    return repeat_interleave(x, repeats.item<int64_t>(), dim);
  }
  const Tensor source = dim && x.dim() > 0 ? x : x.flatten();
  const int64_t axis = normalize_dim("repeat_interleave", dim.value_or(0), source.dim());
  require_shape("repeat_interleave", "the counts", repeats, {source.size(axis)});
  const std::vector<int64_t> counts = repeats.to_vector<int64_t>();
  int64_t total = 0;
  for (const int64_t count : counts) {
    require<ValueError>(count >= 0, "repeat_interleave: counts must not be negative, got {}",
                        count);
    require<ShapeError>(count <= INT64_MAX - total, "repeat_interleave: the total count overflows");
    total += count;
  }
  const Tensor indices = empty({total}, int64);
  auto* next = indices.data<int64_t>();
  for (int64_t i = 0; i < source.size(axis); ++i) next = std::fill_n(next, counts[i], i);
  return index_select(source, axis, indices.to(x.device()));
}

Tensor pixel_shuffle(const Tensor& x, int64_t upscale_factor) {
  const int64_t r = upscale_factor;
  require<ValueError>(r > 0, "pixel_shuffle: the factor must be positive, got {}", r);
  require<ShapeError>(x.dim() >= 3 && x.size(-3) % r == 0 && x.size(-3) / r % r == 0,
                      "pixel_shuffle: needs [..., C, H, W] with C a multiple of {} squared, got {}",
                      r, x.shape());
  const int64_t channels = x.size(-3) / r / r;
  // From [..., C, r, r, H, W] to [..., C, H, r, W, r].
  const Tensor blocks = movedim(movedim(unflatten(x, -3, {channels, r, r}), -3, -1), -4, -3);
  Shape shape = x.shape().slice(0, x.dim() - 3);
  shape.append({channels, x.size(-2) * r, x.size(-1) * r});
  return copy_as(blocks, shape);
}

Tensor eye(int64_t rows, int64_t columns, const TensorOptions& options) {
  checked_numel("eye", {rows, columns});
  const Tensor zero = literal(0, options.dtype.value_or(float32),
                              options.device.value_or(Device()).backend(), {rows, columns});
  const int64_t dim = rows <= columns ? 1 : 0;
  return scatter(zero, dim, arange(std::min(rows, columns), zero.device()).unsqueeze(dim), 1);
}

Tensor linspace(double start, double end, int64_t steps, const TensorOptions& options) {
  require<ValueError>(steps >= 0, "linspace: steps must not be negative, got {}", steps);
  const double step = steps > 1 ? (end - start) / static_cast<double>(steps - 1) : 0;
  // Each half counts from its own end, which makes both ends exact.
  return planned(
      [](const Tensor& i, double first, double last, double distance, DType dtype) {
        const Tensor lower = i.slice(0, {}, ceil_div<int64_t>(i.numel(), 2)).to(float64);
        const Tensor upper = (i.numel() - 1) - i.slice(0, lower.numel()).to(float64);
        return cat({(first + lower * distance).to(dtype), (last - upper * distance).to(dtype)});
      },
      arange(steps, options.device.value_or(Device())), start, end, step,
      options.dtype.value_or(float32));
}

Tensors meshgrid(const Tensors& vectors, MeshIndexing indexing) {
  require<ValueError>(!vectors.empty(), "meshgrid: needs at least one vector");
  const bool swapped = indexing == MeshIndexing::XY && vectors.size() > 1;
  Shape shape;
  for (const Tensor& vector : vectors) {
    require<ShapeError>(vector.dim() <= 1, "meshgrid: needs vectors, got shape {}", vector.shape());
    shape.push_back(vector.numel());
  }
  const auto rank = static_cast<int64_t>(shape.size());
  Tensors grids;
  for (int64_t dim = 0; dim < rank; ++dim) {
    const Tensor grid = along(vectors[dim], dim, rank).expand(shape);
    grids.push_back(swapped ? grid.transpose(0, 1) : grid);
  }
  return grids;
}

}  // namespace tensel
