#pragma once

#include <initializer_list>
#include <memory>
#include <span>
#include <vector>

#include "tensel/tensor.h"

namespace tensel {

// Factories make contiguous float32 tensors on the CPU unless the options or a comment say
// otherwise. The `_like` forms default to the dtype, device and dimension order of their argument.

/// The values are unspecified.
TENSEL_API Tensor empty(const Shape& shape, const TensorOptions& options = {});
TENSEL_API Tensor zeros(const Shape& shape, const TensorOptions& options = {});
TENSEL_API Tensor ones(const Shape& shape, const TensorOptions& options = {});
/// The dtype defaults to bool, int64 or float32, by the kind of `value`. A value that the dtype
/// cannot hold is a ValueError.
TENSEL_API Tensor full(const Shape& shape, Scalar value, const TensorOptions& options = {});
TENSEL_API Tensor empty_like(const Tensor& like, const TensorOptions& options = {});
TENSEL_API Tensor zeros_like(const Tensor& like, const TensorOptions& options = {});
TENSEL_API Tensor ones_like(const Tensor& like, const TensorOptions& options = {});
TENSEL_API Tensor full_like(const Tensor& like, Scalar value, const TensorOptions& options = {});

/// From `start` up to, and not including, `end`. The dtype defaults to int64 if all are integers.
TENSEL_API Tensor arange(Scalar start, Scalar end, Scalar step = 1,
                         const TensorOptions& options = {});
inline Tensor arange(Scalar end, const TensorOptions& options = {}) {
  return arange(0, end, 1, options);
}

/// Copies `count` row-major elements of type `dtype`, which must fill `shape`. The result has that
/// dtype unless the options name another.
TENSEL_API Tensor copy_from_host(const void* values, size_t count, DType dtype, const Shape& shape,
                                 const TensorOptions& options = {});

/// Copies the values into a tensor of their own dtype: `tensor(values, {2, 3})`.
template <class T>
Tensor tensor(const std::vector<T>& values, const Shape& shape, const TensorOptions& options = {}) {
  if constexpr (std::is_same_v<T, bool>) {
    const std::vector<uint8_t> bytes(values.begin(), values.end());
    return copy_from_host(bytes.data(), bytes.size(), bool_, shape, options);
  } else {
    return copy_from_host(values.data(), values.size(), dtype_of<T>(), shape, options);
  }
}
template <class T>
Tensor tensor(const std::vector<T>& values, const TensorOptions& options = {}) {
  return tensor(values, Shape{static_cast<int64_t>(values.size())}, options);
}

namespace detail {

/// Literals default to float32, int64 or bool, as they do in PyTorch.
template <class T>
TensorOptions literal_options(TensorOptions options) {
  if (!options.dtype && !std::is_same_v<T, bool>) {
    options.dtype = std::is_floating_point_v<T> ? float32 : int64;
  }
  return options;
}

}  // namespace detail

/// A vector from literals, as float32, int64 or bool by default: `tensor({1.0, 2.0})`.
template <class T>
  requires std::is_arithmetic_v<T>
Tensor tensor(std::initializer_list<T> values, const TensorOptions& options = {}) {
  return tensor(std::vector<T>(values), detail::literal_options<T>(options));
}

/// A matrix from literals: `tensor({{1.0, 2.0}, {3.0, 4.0}})`.
template <class T>
  requires std::is_arithmetic_v<T>
Tensor tensor(std::initializer_list<std::initializer_list<T>> rows,
              const TensorOptions& options = {}) {
  const size_t columns = rows.size() == 0 ? 0 : rows.begin()->size();
  std::vector<T> values;
  for (const auto& row : rows) {
    if (row.size() != columns) {
      throw ShapeError("tensor: rows must be equally long, got " + std::to_string(columns) +
                       " and " + std::to_string(row.size()));
    }
    values.insert(values.end(), row);
  }
  const Shape shape{static_cast<int64_t>(rows.size()), static_cast<int64_t>(columns)};
  return tensor(values, shape, detail::literal_options<T>(options));
}

struct BlobOptions {
  /// In elements, of any sign. Row-major by default.
  std::optional<Dims> strides = {};
  /// Released when the last tensor on the memory is gone.
  std::shared_ptr<const void> owner = {};
  /// Makes each in-place operation an error.
  bool read_only = false;
};

/// Wraps the caller's memory with no copy. `data` is the first element, aligned to the element's
/// size, and must stay valid while any tensor uses it.
TENSEL_API Tensor from_blob(void* data, const Shape& shape, DType dtype,
                            const BlobOptions& options = {});

/// The same with the dtype of the pointer. A pointer to const gives a read-only tensor.
template <class T>
Tensor from_blob(T* data, const Shape& shape, BlobOptions options = {}) {
  options.read_only = options.read_only || std::is_const_v<T>;
  return from_blob(const_cast<std::remove_const_t<T>*>(data), shape, dtype_of<T>(), options);
}

}  // namespace tensel
