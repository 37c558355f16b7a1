#pragma once

#include "tensel/function_ref.h"
#include "tensel/tensor.h"

namespace tensel {

/// The matrix product, with NumPy's rules for vectors and batch dimensions. The operands have one
/// dtype and any strides, so a transposed one is never copied first. Subnormal values count as 0.
TENSEL_API Tensor matmul(const Tensor& a, const Tensor& b);

/// `post(matmul(a, b))`, with the elementwise work of `post` done on each tile of the product while
/// it is in cache. `post` is ordinary tensor code: it may capture tensors, and is differentiable.
TENSEL_API Tensor matmul(const Tensor& a, const Tensor& b, FunctionRef<Tensor(Tensor)> post);

struct MatmulOutOptions {
  /// Adds the product to `out`. Otherwise what `out` held is never read.
  bool accumulate = false;
};

/// Writes the product to `out`, which has its shape and dtype and any strides. It records nothing,
/// so where a gradient is needed it is a GradientError.
TENSEL_API const Tensor& matmul_out(const Tensor& out, const Tensor& a, const Tensor& b,
                                    const MatmulOutOptions& options = {});
/// The same, writing or adding `post(matmul(a, b))`.
TENSEL_API const Tensor& matmul_out(const Tensor& out, const Tensor& a, const Tensor& b,
                                    FunctionRef<Tensor(Tensor)> post,
                                    const MatmulOutOptions& options = {});

/// `x` times the transpose of `weight`, which is [out, in], plus `bias`.
TENSEL_API Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});

/// Adds a vector along `dim`.
TENSEL_API Tensor add_bias(const Tensor& x, const Tensor& bias, int64_t dim = -1);

}  // namespace tensel
