#include "tensel/tensor.h"

#include <array>

#include "backends/backend.h"
#include "core/check.h"
#include "core/element.h"
#include "ops/apply.h"
#include "ops/observer.h"
#include "ops/tape.h"
#include "ops/tracer.h"
#include "tensel/grad_mode.h"
#include "tensel/ops/creation.h"

namespace tensel {
namespace {

Scalar read_first_element(const Tensor& tensor) {
  const TensorImpl& impl = impl_of(tensor);
  std::array<std::byte, sizeof(double)> element{};
  impl.storage->backend->download(impl.data(), element.data(), element_size(impl.layout.dtype));
  return load_element(element.data(), impl.layout.dtype);
}

/// A view of one element.
Tensor element_at(std::string_view operation, const Tensor& tensor, const Dims& index) {
  const Shape& shape = tensor.shape();
  require<IndexError>(index.size() == shape.size(),
                      "{}: the index needs an entry for each dimension, got {} for shape {}",
                      operation, index, shape);
  Tensor element = tensor;
  for (size_t axis = 0; axis < index.size(); ++axis) {
    require<IndexError>(index[axis] >= -shape[axis] && index[axis] < shape[axis],
                        "{}: index {} is out of range for shape {}", operation, index, shape);
    element = element.select(0, index[axis]);
  }
  return element;
}

size_t checked_axis(std::string_view operation, const Tensor& tensor, int64_t dim) {
  require<IndexError>(tensor.dim() > 0, "{}: a tensor of rank 0 has no dim {}", operation, dim);
  return static_cast<size_t>(normalize_dim(operation, dim, tensor.dim()));
}

Tensor& grad_field(const Tensor& tensor, bool is_write) {
  Tracer* tracer = current_tracer();
  return tracer != nullptr ? tracer->on_grad_access(tensor, is_write) : impl_of(tensor).grad;
}

}  // namespace

DType Tensor::dtype() const { return layout_of(*this).dtype; }
Device Tensor::device() const { return Device(backend_of(*this)); }
const Shape& Tensor::shape() const { return layout_of(*this).shape; }
const Dims& Tensor::strides() const { return layout_of(*this).strides; }
int64_t Tensor::size(int64_t dim) const { return shape()[checked_axis("size", *this, dim)]; }
int64_t Tensor::stride(int64_t dim) const { return strides()[checked_axis("stride", *this, dim)]; }
bool Tensor::is_contiguous() const { return tensel::is_contiguous(layout_of(*this)); }

bool Tensor::is_writable() const {
  const Storage& storage = *impl_of(*this).storage;
  return !storage.is_read_only && !storage.is_constant;
}

Scalar Tensor::item() const {
  require<ShapeError>(numel() == 1, "item: the tensor must have one element, got shape {}",
                      shape());
  require_host_access("item", *this);
  return read_first_element(*this);
}

Scalar Tensor::get(const Dims& index) const {
  require_host_access("get", *this);
  const NoGrad no_history;
  return read_first_element(element_at("get", *this, index));
}

void Tensor::set(const Dims& index, Scalar value) const {
  element_at("set", *this, index).fill_(value);
}

void Tensor::copy_to_host(void* destination, DType element_type) const {
  require_host_access("copy_to_host", *this);
  if (numel() == 0) return;
  const Untraced untraced;
  const Tensor rows = detach().to(element_type).contiguous();
  backend_of(rows).download(impl_of(rows).data(), destination,
                            static_cast<size_t>(numel()) * element_size(element_type));
}

const void* Tensor::const_data_ptr() const {
  require_host_access("data_ptr", *this);
  return impl_->data();
}

void* Tensor::data_ptr() const {
  require_host_access("data_ptr", *this);
  require<ValueError>(is_writable(),
                      "data_ptr: the tensor is read-only; use const_data_ptr, or clone it");
  impl_->storage->is_exposed = true;
  return impl_->data();
}

void Tensor::require_dtype(DType expected) const {
  require<TypeError>(dtype() == expected,
                     "data: the element type must match the dtype, got {} for a {} tensor",
                     expected, dtype());
}

void Tensor::set_data(const Tensor& data) const {
  const bool is_trainable = requires_grad();
  require<GradientError>(is_leaf(), "set_data: only a leaf can take other data");
  require<TypeError>(!is_trainable || is_floating_point(data.dtype()),
                     "set_data: a tensor that requires a gradient must stay floating-point, got {}",
                     data.dtype());
  if (Tracer* tracer = current_tracer()) tracer->on_unrepeatable("it calls set_data");
  const bool keeps_kind =
      data.shape() == shape() && data.dtype() == dtype() && data.device() == device();
  impl_->layout = layout_of(data);
  impl_->storage = data.impl_->storage;
  impl_->offset = data.impl_->offset;
  impl_->base = nullptr;
  if (is_trainable && !keeps_kind) make_leaf(*this);
}

bool Tensor::requires_grad() const { return static_cast<bool>(history_of(*this)); }

bool Tensor::is_leaf() const {
  const Edge& history = history_of(*this);
  return !history || history.record->is_leaf();
}

Tensor Tensor::requires_grad_(bool required) const {
  if (required == requires_grad()) return *this;
  require<GradientError>(is_leaf(),
                         "requires_grad_: only a leaf can be switched off; use detach()");
  require<TypeError>(is_floating_point(dtype()),
                     "requires_grad_: only floating-point tensors have gradients, got {}", dtype());
  if (required) {
    make_leaf(*this);
  } else {
    impl_->history = {};
  }
  return *this;
}

Tensor Tensor::grad() const { return grad_field(*this, false); }

void Tensor::set_grad(const Tensor& gradient) const {
  if (gradient.defined()) {
    require<ShapeError>(gradient.shape() == shape(),
                        "set_grad: the gradient must have the tensor's shape {}, got {}", shape(),
                        gradient.shape());
    require<TypeError>(gradient.dtype() == dtype(),
                       "set_grad: the gradient must have the tensor's dtype {}, got {}", dtype(),
                       gradient.dtype());
    require<ValueError>(!is_same(gradient), "set_grad: a tensor cannot be its own gradient");
  }
  grad_field(*this, true) = gradient;
}

Tensor Tensor::detach() const {
  const TensorImpl& impl = impl_of(*this);
  if (Tracer* tracer = current_tracer()) {
    tracer->on_use(*this);
    return announced(make_tensor(impl.layout, impl.storage, impl.offset), "detach", *this);
  }
  return make_tensor(impl.layout, impl.storage, impl.offset);
}

Tensor Tensor::to(DType element_type) const {
  return element_type == dtype() ? *this : call(prim::Elementwise{Op::Cast, element_type}, *this);
}

Tensor Tensor::to(Device target) const {
  const Device origin = device();
  if (target == origin) return *this;
  std::vector<std::byte> bytes(static_cast<size_t>(numel()) * element_size(dtype()));
  require_host_access("to", *this);
  copy_to_host(bytes.data(), dtype());
  Tensor result =
      copy_from_host(bytes.data(), static_cast<size_t>(numel()), dtype(), shape(), target);
  if (needs_record(std::span(this, 1))) {
    const std::shared_ptr<Record> record = attach_record(std::span(this, 1), std::span(&result, 1));
    record->function_name = "to";
    record->function = [origin](const BackwardStep& step) {
      step.results[0] = step.grads[0].to(origin);
    };
  }
  return result;
}

Tensor Tensor::contiguous() const {
  return is_contiguous() ? *this : call(prim::Relayout{row_major_order(shape().size())}, *this);
}

Tensor Tensor::clone() const { return call(prim::Elementwise{Op::Cast, dtype()}, *this); }

}  // namespace tensel
