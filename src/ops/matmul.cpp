#include "ops/matmul.h"

#include <array>

#include "backends/backend.h"
#include "core/check.h"
#include "core/element.h"
#include "ops/apply.h"
#include "ops/in_place.h"
#include "ops/observer.h"
#include "ops/promotion.h"
#include "ops/tape.h"
#include "tensel/ops/elementwise.h"
#include "tensel/ops/views.h"
#include "tensel/tracing.h"

namespace tensel {
namespace {

/// A product in the form that the primitive takes.
struct Product {
  Tensor a;
  Tensor b;
  /// Of the primitive's result, and of the caller's.
  Shape kernel_shape;
  Shape shape;
};

Tensor with_batch(const Tensor& x, Shape batch) {
  batch.append({x.size(-2), x.size(-1)});
  return broadcast_to(x, batch);
}

Product normalize_product(const Tensor& a, const Tensor& b) {
  require<ShapeError>(a.dim() > 0 && b.dim() > 0,
                      "matmul: operands need at least one dimension, got {} and {}", a.shape(),
                      b.shape());
  require<TypeError>(a.dtype() == b.dtype() && a.dtype() != bool_,
                     "matmul: operands must have one numeric dtype, got {} and {}", a.dtype(),
                     b.dtype());
  require<ShapeError>(a.shape().back() == b.size(b.dim() == 1 ? 0 : -2),
                      "matmul: the inner sizes must match, got {} and {}", a.shape(), b.shape());
  const DType dtype = is_floating_point(a.dtype()) ? compute_dtype(a.dtype()) : int64;
  Product product{(a.dim() == 1 ? a.unsqueeze(0) : a).to(dtype),
                  (b.dim() == 1 ? b.unsqueeze(1) : b).to(dtype),
                  {},
                  {}};
  const Shape batch =
      broadcast_shapes("matmul: batch dimensions", batch_of(product.a), batch_of(product.b));
  product.shape = batch;
  if (a.dim() > 1) product.shape.push_back(a.size(-2));
  if (b.dim() > 1) product.shape.push_back(b.size(-1));
  checked_numel("matmul", product.shape);

  if (product.b.dim() == 2 && product.a.dim() > 2) {
    // One tall product, whose gradient for `b` needs no sum over the batch.
    product.a = flatten(product.a, 0, -2);
  } else if (!batch.empty()) {
    product.a = with_batch(product.a, batch);
    product.b = with_batch(product.b, batch);
  }
  product.kernel_shape = product.a.shape();
  product.kernel_shape.back() = product.b.shape().back();
  return product;
}

void check_output(const Tensor& out, const Shape& shape, DType dtype,
                  std::span<const Tensor> sources) {
  require<ShapeError>(out.shape() == shape,
                      "matmul_out: out must have the result's shape {}, got {}", shape,
                      out.shape());
  require<TypeError>(out.dtype() == dtype,
                     "matmul_out: out must have the result's dtype {}, got {}", dtype, out.dtype());
  require<GradientError>(!needs_record(sources) && !is_differentiable_write(out, {}),
                         "matmul_out: a product written to a caller's tensor has no gradient, but "
                         "a tensor requires one; "
                         "use matmul, or turn grad mode off");
  require_writable("matmul_out", out);
}

/// False if the kernel cannot write straight to `out`.
bool multiply_in_place(const Tensor& out, const Product& product, bool accumulate) {
  const std::optional<Layout> layout = reshaped(layout_of(out), product.kernel_shape);
  if (is_tracing() || !layout || out.dtype() != product.a.dtype() ||
      !is_floating_point(out.dtype()) || &backend_of(out) != &cpu_backend() ||
      may_share_memory(impl_of(out), impl_of(product.a)) ||
      may_share_memory(impl_of(out), impl_of(product.b))) {
    return false;
  }
  const Tensor target = make_tensor(*layout, impl_of(out).storage, impl_of(out).offset);
  if (accumulate) {
    const DType dtype = out.dtype();
    write_into(target,
               make_fused(prim::MatMul{}, single_instruction(Op::Add, dtype, {dtype, dtype})),
               std::array{product.a, product.b, target});
  } else {
    write_into(target, prim::MatMul{}, std::array{product.a, product.b});
  }
  return true;
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b) {
  const Product product = normalize_product(a, b);
  const Tensor result = call(prim::MatMul{}, {product.a, product.b}).to(a.dtype());
  return announced(product.shape == product.kernel_shape ? result : reshape(result, product.shape),
                   "matmul", a, b);
}

const Tensor& matmul_out(const Tensor& out, const Tensor& a, const Tensor& b,
                         const MatmulOutOptions& options) {
  const Product product = normalize_product(a, b);
  check_output(out, product.shape, a.dtype(), std::array{a, b});
  if (multiply_in_place(out, product, options.accumulate)) return out;
  return options.accumulate ? out.add_(matmul(a, b)) : out.copy_(matmul(a, b));
}

void store_product(const Tensor& out, const Tensor& result, const MatmulOutOptions& options) {
  check_output(out, result.shape(), result.dtype(), std::span(&result, 1));
  options.accumulate ? out.add_(result) : out.copy_(result);
}

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  require<ShapeError>(weight.dim() == 2 && x.dim() > 0 && x.shape().back() == weight.size(1),
                      "linear: the input must be [..., in] and the weight [out, in], got {} and {}",
                      x.shape(), weight.shape());
  Tensor product = matmul(x, weight.t());
  if (!bias.defined()) return announced(std::move(product), "linear", x, weight, bias);
  require<ShapeError>(bias.shape() == Shape{weight.size(0)},
                      "linear: the bias must be [{}], got {}", weight.size(0), bias.shape());
  require<TypeError>(bias.dtype() == x.dtype(),
                     "linear: the bias must have the input's dtype {}, got {}", x.dtype(),
                     bias.dtype());
  return announced(product + bias, "linear", x, weight, bias);
}

Tensor add_bias(const Tensor& x, const Tensor& bias, int64_t dim) {
  const int64_t axis = normalize_dim("add_bias", dim, x.dim());
  require<ShapeError>(x.dim() > 0 && bias.shape() == Shape{x.shape()[axis]},
                      "add_bias: the bias must be a vector as long as dim {} of shape {}, got {}",
                      dim, x.shape(), bias.shape());
  Shape shape = Dims::filled(x.dim() - axis, 1);
  shape[0] = bias.numel();
  return x + bias.reshape(shape);
}

}  // namespace tensel
