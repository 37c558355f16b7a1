#include "ops/in_place.h"

#include <array>

#include "core/check.h"
#include "core/element.h"
#include "ops/apply.h"
#include "ops/promotion.h"
#include "ops/tape.h"
#include "ops/tracer.h"
#include "tensel/grad_mode.h"
#include "tensel/ops/creation.h"
#include "tensel/ops/elementwise.h"
#include "tensel/ops/random.h"

namespace tensel {
namespace {

/// The tensor whose history a write to `tensor` changes.
Tensor root_of(const Tensor& tensor) {
  const TensorImpl& impl = impl_of(tensor);
  return impl.base != nullptr && impl.base->storage == impl.storage ? Tensor(impl.base) : tensor;
}

/// True if an elementwise kernel could read `source` after writing over it.
bool is_hazard(const Tensor& destination, const Tensor& source) {
  const TensorImpl& to = impl_of(destination);
  const TensorImpl& from = impl_of(source);
  if (to.storage == from.storage && to.offset == from.offset &&
      same_placement(to.layout, from.layout))
    return false;
  // On a later call, a plan's arguments may overlap in ways that they do not now.
  const Tracer* tracer = current_tracer();
  return may_share_memory(to, from) || (tracer != nullptr && tracer->is_external(*to.storage) &&
                                        tracer->is_external(*from.storage));
}

void check_differentiable_write(std::string_view operation, const Tensor& destination) {
  const Tensor root = root_of(destination);
  require<GradientError>(!(root.requires_grad() && root.is_leaf()),
                         "{}: a leaf that requires a gradient, or a view of one, can be changed in "
                         "place only with grad mode off",
                         operation);
  require<GradientError>(root.is_same(destination) || is_dense(layout_of(root)),
                         "{}: a differentiable write needs a view of a dense tensor, got one of "
                         "shape {} with strides {}; clone that first",
                         operation, root.shape(), root.strides());
  const Tracer* tracer = current_tracer();
  require<TraceError>(tracer == nullptr || !tracer->is_external(*impl_of(root).storage),
                      "{}: a compiled function cannot make a differentiable write to an argument "
                      "or a captured tensor; "
                      "detach the source, or return the new value",
                      operation);
}

/// Makes the history of `destination`, and of all that shares its base, start from `source`.
void record_write(const Tensor& destination, const Tensor& source) {
  const Tensor root = root_of(destination);
  const Layout whole = layout_of(root);
  const Layout& part = layout_of(destination);
  const prim::Restride region{
      part.shape, part.strides,
      (impl_of(destination).offset - impl_of(root).offset) / part.element_bytes()};
  const bool replaces_all = root.is_same(destination);
  const bool keeps_old = !replaces_all || !source.requires_grad();

  const std::shared_ptr<Record> record =
      attach_record(std::array{keeps_old ? root : Tensor(), source}, std::span(&root, 1));
  record->function_name = "copy_";
  record->function = [=](const BackwardStep& step) {
    const Tensor& gradient = step.grads[0];
    if (replaces_all) {
      step.give(0, [&] { return literal_like(0, gradient); });
      step.give(1, [&] { return gradient; });
      return;
    }
    const Tensor rest = call(prim::Relayout{memory_order(whole)}, gradient);
    const Tensor written = call(region, rest);
    step.give(1, [&] { return written.clone(); });
    step.give(0, [&] {
      written.zero_();
      return rest;
    });
  };
  ++impl_of(root).rewrites;
}

/// `source` has the dtype, shape and device of `destination`, unless no gradient is involved.
void assign(std::string_view operation, const Tensor& destination, const Tensor& source) {
  require_writable(operation, destination);
  const bool is_recorded = is_differentiable_write(destination, source);
  if (is_recorded) check_differentiable_write(operation, destination);
  // Before the write: a source that views the destination takes its history from the old value.
  const Tensor value = is_hazard(destination, source) ? source.clone() : source;
  copy_into(destination, value);
  if (is_recorded) record_write(destination, value);
}

Tensor broadcast_for(std::string_view operation, const Tensor& destination, const Tensor& source) {
  require<ShapeError>(
      broadcast_shapes(operation, destination.shape(), source.shape()) == destination.shape(),
      "{}: the source must broadcast to the destination's shape {}, got {}", operation,
      destination.shape(), source.shape());
  return broadcast_to(source, destination.shape());
}

using Arithmetic = Tensor (*)(const TensorOrScalar&, const TensorOrScalar&);

const Tensor& update(std::string_view operation, const Tensor& x, Op op, Arithmetic function,
                     const TensorOrScalar& other) {
  const Tensor* tensor = other.tensor();
  const Tensor operand = tensor != nullptr ? broadcast_for(operation, x, *tensor) : Tensor();
  const bool is_recorded = is_differentiable_write(x, operand);
  const bool is_plain =
      (x.dtype() == float32 || x.dtype() == float64) && !is_recorded && !is_tracing() &&
      (tensor == nullptr || (operand.dtype() == x.dtype() && !is_hazard(x, operand)));
  if (is_plain) {
    require_writable(operation, x);
    write_into(x, prim::Elementwise{op, x.dtype()},
               std::array{x, tensor != nullptr ? operand : literal_like(other.scalar(), x)});
    return x;
  }
  // A product's gradient reads the old value.
  const bool saves_x = is_recorded && (op == Op::Mul || op == Op::Div);
  const Tensor result = function(saves_x ? x.clone() : x, other);
  require<TypeError>(kind_of(result.dtype()) <= kind_of(x.dtype()),
                     "{}: a {} result cannot be stored in a {} tensor", operation, result.dtype(),
                     x.dtype());
  assign(operation, x, result.to(x.dtype()));
  return x;
}

}  // namespace

void require_writable(std::string_view operation, const Tensor& destination) {
  require<ValueError>(destination.is_writable(),
                      "{}: the destination is read-only: it wraps a const buffer, or view() had to "
                      "copy it; clone it first",
                      operation);
  require<ValueError>(!may_overlap_itself(layout_of(destination)),
                      "{}: each element of the destination needs its own memory, got shape {} with "
                      "strides {}; clone it first",
                      operation, destination.shape(), destination.strides());
}

bool is_differentiable_write(const Tensor& destination, const Tensor& source) {
  return is_grad_enabled() && is_floating_point(destination.dtype()) &&
         needs_record(std::array{destination, root_of(destination), source});
}

const Tensor& Tensor::copy_(const Tensor& source) const {
  Tensor value = source.to(device());
  while (value.dim() > dim() && value.size(0) == 1) value = value.select(0, 0);
  if (is_differentiable_write(*this, value)) value = value.to(dtype());
  assign("copy_", *this, broadcast_for("copy_", *this, value));
  return *this;
}

const Tensor& Tensor::fill_(Scalar value) const {
  require_fits("fill_", value, dtype());
  assign("fill_", *this, literal_like(value, *this));
  return *this;
}

const Tensor& Tensor::add_(const TensorOrScalar& other) const {
  return update("add_", *this, Op::Add, add, other);
}
const Tensor& Tensor::sub_(const TensorOrScalar& other) const {
  return update("sub_", *this, Op::Sub, sub, other);
}
const Tensor& Tensor::mul_(const TensorOrScalar& other) const {
  return update("mul_", *this, Op::Mul, mul, other);
}
const Tensor& Tensor::div_(const TensorOrScalar& other) const {
  return update("div_", *this, Op::Div, div, other);
}

const Tensor& Tensor::uniform_(double low, double high) const {
  require<ValueError>(low <= high, "uniform_: low must not exceed high, got {} and {}", low, high);
  const Tensor standard = rand(shape(), dtype());
  return copy_(low == 0 && high == 1 ? standard : addcmul(low, standard, high - low));
}

const Tensor& Tensor::normal_(double mean, double std) const {
  require<ValueError>(std >= 0, "normal_: std must not be negative, got {}", std);
  const Tensor standard = randn(shape(), dtype());
  return copy_(mean == 0 && std == 1 ? standard : addcmul(mean, standard, std));
}

}  // namespace tensel
