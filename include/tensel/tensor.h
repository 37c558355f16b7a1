#pragma once

#include <cstdint>
#include <iosfwd>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tensel/device.h"
#include "tensel/dims.h"
#include "tensel/dtype.h"
#include "tensel/error.h"
#include "tensel/scalar.h"

namespace tensel {

struct TensorImpl;
class TensorOrScalar;

struct BackwardOptions {
  /// Keeps the saved tensors, so that the graph can be differentiated again.
  bool retain_graph = false;
  /// Records the backward pass itself, for higher derivatives. Implies `retain_graph`.
  bool create_graph = false;
};

/// A handle to a strided n-dimensional array. Copies of the handle are the same tensor, and a
/// const handle still allows writes to the elements. A default-constructed tensor is undefined:
/// it stands for "none", and using it is a ValueError.
///
/// Methods that have no comment are the free functions of the same name in "tensel/ops".
class TENSEL_API Tensor {
 public:
  Tensor() = default;
  explicit Tensor(std::shared_ptr<TensorImpl> impl) : impl_(std::move(impl)) {}

  bool defined() const { return impl_ != nullptr; }
  /// True for two handles to one tensor; a view of it is another tensor.
  bool is_same(const Tensor& other) const { return impl_ == other.impl_; }

  DType dtype() const;
  Device device() const;
  const Shape& shape() const;
  /// In elements. They may be zero or negative.
  const Dims& strides() const;
  int64_t dim() const { return static_cast<int64_t>(shape().size()); }
  int64_t numel() const { return shape().product(); }
  /// A negative `dim` counts from the end, here and everywhere else.
  int64_t size(int64_t dim) const;
  int64_t stride(int64_t dim) const;
  bool is_contiguous() const;
  /// False for a wrapped const buffer.
  bool is_writable() const;

  // Reading on the host. Inside a compiled function each of these is a TraceError.

  /// The value of a tensor of one element.
  Scalar item() const;
  template <class T>
  T item() const {
    return item().to<T>();
  }
  /// One element; the index is checked.
  Scalar get(const Dims& index) const;
  template <class T>
  T get(const Dims& index) const {
    return get(index).to<T>();
  }
  /// The elements in row-major order, converted to `T`.
  template <class T>
  std::vector<T> to_vector() const {
    if constexpr (std::is_same_v<T, bool>) {
      const std::vector<uint8_t> bytes = to(bool_).to_vector<uint8_t>();
      return {bytes.begin(), bytes.end()};
    } else {
      std::vector<T> values(static_cast<size_t>(numel()));
      copy_to_host(values.data(), dtype_of<T>());
      return values;
    }
  }
  /// Writes `numel()` elements of `dtype` to `destination`, in row-major order.
  void copy_to_host(void* destination, DType dtype) const;
  /// The address of the first element; the others lie at `strides()`.
  const void* const_data_ptr() const;
  /// The same for writing. Tensel cannot see such writes, so from this call on it keeps no packed
  /// copy of this memory, and autodiff does not notice if a saved value is changed through it.
  void* data_ptr() const;
  /// Typed access; `T` must match the dtype. `data<const T>()` is for reading.
  template <class T>
  T* data() const {
    require_dtype(dtype_of<T>());
    if constexpr (std::is_const_v<T>) {
      return static_cast<T*>(const_data_ptr());
    } else {
      return static_cast<T*>(data_ptr());
    }
  }

  // Writing in place. Sources broadcast, and may overlap the destination. Writes are
  // differentiable, except to a leaf that requires a gradient, which needs NoGrad.

  /// Converts to this tensor's dtype and device.
  const Tensor& copy_(const Tensor& source) const;
  const Tensor& fill_(Scalar value) const;
  const Tensor& zero_() const { return fill_(0); }
  /// One element; the index is checked.
  void set(const Dims& index, Scalar value) const;
  const Tensor& add_(const TensorOrScalar& other) const;
  const Tensor& sub_(const TensorOrScalar& other) const;
  const Tensor& mul_(const TensorOrScalar& other) const;
  const Tensor& div_(const TensorOrScalar& other) const;
  const Tensor& operator+=(const TensorOrScalar& other) const { return add_(other); }
  const Tensor& operator-=(const TensorOrScalar& other) const { return sub_(other); }
  const Tensor& operator*=(const TensorOrScalar& other) const { return mul_(other); }
  const Tensor& operator/=(const TensorOrScalar& other) const { return div_(other); }
  const Tensor& uniform_(double low = 0, double high = 1) const;
  const Tensor& normal_(double mean = 0, double std = 1) const;
  /// Makes this tensor, through every handle, use the memory, dtype, shape and device of `data`.
  void set_data(const Tensor& data) const;

  // Autodiff.

  bool requires_grad() const;
  /// Only a floating-point leaf can be switched.
  Tensor requires_grad_(bool required = true) const;
  /// True unless a recorded operation produced this tensor.
  bool is_leaf() const;
  /// The sum of this leaf's gradients so far; undefined before the first.
  Tensor grad() const;
  /// An undefined tensor clears the gradient.
  void set_grad(const Tensor& gradient) const;
  /// Adds to the gradient of each leaf that this tensor depends on. `gradient` may be left
  /// undefined for a tensor of one element.
  void backward(const Tensor& gradient = {}, const BackwardOptions& options = {}) const;
  /// The same memory with no history.
  Tensor detach() const;

  // Copies. `to` and `contiguous` return this tensor if it already fits.

  Tensor to(DType dtype) const;
  Tensor to(Device device) const;
  Tensor contiguous() const;
  Tensor clone() const;

  Tensor reshape(const Shape& shape) const;
  Tensor view(const Shape& shape) const;
  Tensor flatten(int64_t start_dim = 0, int64_t end_dim = -1) const;
  Tensor squeeze(const IntList& dims = {}) const;
  Tensor unsqueeze(int64_t dim) const;
  Tensor permute(const Dims& dims) const;
  Tensor transpose(int64_t dim0, int64_t dim1) const;
  Tensor t() const;
  Tensor expand(const Shape& shape) const;
  Tensor slice(int64_t dim, std::optional<int64_t> start, std::optional<int64_t> end = {},
               int64_t step = 1) const;
  Tensor narrow(int64_t dim, int64_t start, int64_t length) const;
  Tensor select(int64_t dim, int64_t index) const;
  /// `select(0, index)`. Write to it with `copy_` or `fill_`.
  Tensor operator[](int64_t index) const { return select(0, index); }

  Tensor sum(const IntList& dims = {}, bool keepdim = false) const;
  Tensor mean(const IntList& dims = {}, bool keepdim = false) const;
  Tensor amax(const IntList& dims = {}, bool keepdim = false) const;
  Tensor amin(const IntList& dims = {}, bool keepdim = false) const;
  Tensor max() const { return amax(); }
  Tensor min() const { return amin(); }
  Tensor argmax(std::optional<int64_t> dim = {}, bool keepdim = false) const;
  Tensor argmin(std::optional<int64_t> dim = {}, bool keepdim = false) const;
  Tensor matmul(const Tensor& other) const;
  Tensor abs() const;
  Tensor sqrt() const;
  Tensor exp() const;
  Tensor log() const;
  Tensor relu() const;
  Tensor sigmoid() const;
  Tensor tanh() const;
  Tensor pow(const TensorOrScalar& exponent) const;

  /// Assigning to a temporary, as in `x[0] = y`, would change nothing, so it does not compile.
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & noexcept = default;
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) noexcept = default;
  ~Tensor() = default;

  /// For Tensel's own use, and as a key that identifies the tensor.
  const std::shared_ptr<TensorImpl>& impl() const { return impl_; }

 private:
  void require_dtype(DType expected) const;

  std::shared_ptr<TensorImpl> impl_;
};

/// A parameter that takes a tensor or a number. It borrows the tensor, so never store one.
/// A number takes part in promotion as in PyTorch: by its kind, not by its width.
class TensorOrScalar {
 public:
  TensorOrScalar(const Tensor& tensor) : tensor_(&tensor) {}
  TensorOrScalar(Scalar scalar) : scalar_(scalar) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  TensorOrScalar(T value) : scalar_(value) {}

  /// Null for a number.
  const Tensor* tensor() const { return tensor_; }
  const Scalar& scalar() const { return scalar_; }

 private:
  const Tensor* tensor_ = nullptr;
  Scalar scalar_;
};

/// What a factory makes. A dtype converts to it: `zeros({2}, float64)`.
struct TensorOptions {
  TensorOptions() = default;
  TensorOptions(DType element_type) : dtype(element_type) {}
  TensorOptions(Device where) : device(where) {}
  TensorOptions(DType element_type, Device where) : dtype(element_type), device(where) {}

  std::optional<DType> dtype;
  std::optional<Device> device;
};

/// The dtype and device of `tensor`.
inline TensorOptions options_of(const Tensor& tensor) { return {tensor.dtype(), tensor.device()}; }

/// Formats as PyTorch does, leaving out the middle of large tensors.
TENSEL_API std::string to_string(const Tensor& tensor);
TENSEL_API std::ostream& operator<<(std::ostream& stream, const Tensor& tensor);

}  // namespace tensel
