#include <tensel/ops.h>

#include "bindings.h"

namespace tensel::python {
namespace {

Tensor multiply(const Tensor& a, const Tensor& b, std::optional<Callable> post,
                const OptionalTensor& out, bool accumulate) {
  const auto finish = [&](Tensor product) -> Tensor {
    const nb::object result = (*post)(to_python(std::move(product)));
    if (is_tensor(result)) return to_tensor(result);
    throw TypeError("matmul: `post` must return a tensor, got " + class_name(result));
  };
  if (out.defined()) {
    return post ? matmul_out(out, a, b, finish, {.accumulate = accumulate})
                : matmul_out(out, a, b, {.accumulate = accumulate});
  }
  if (accumulate) throw TypeError("matmul: `accumulate` needs `out`");
  return post ? matmul(a, b, finish) : matmul(a, b);
}

Tensor as_factor(const Operand& operand) {
  if (!operand.tensor.defined()) throw TypeError("matmul: a number is not a matrix or a vector");
  return operand.tensor;
}

}  // namespace

void bind_products() {
  define(kFunction | kMethod,
         {
             {"matmul(input, other, post=None, *, out=None, accumulate=False)", multiply,
              "The matrix product, with NumPy's rules for vectors and batches. The elementwise "
              "work of `post(product)` is fused into it. `out` receives the result, or with "
              "`accumulate` has it added."},
             {"mm(input, mat2)", mm, "The product of two matrices."},
             {"bmm(input, mat2)", bmm, "The products of two batches of matrices."},
             {"mv(input, vec)", mv, "The product of a matrix and a vector."},
             {"dot(input, other)", dot, "The inner product of two vectors."},
             {"outer(input, vec2)", outer, "The outer product of two vectors."},
         });
  define(kFunction | kMethod | kInPlace, {
                                             {"addmm(input, mat1, mat2, *, beta=1, alpha=1)", addmm,
                                              "beta * input + alpha * (mat1 @ mat2)."},
                                             {"baddbmm(input, batch1, batch2, *, beta=1, alpha=1)",
                                              baddbmm, "`addmm` for batches of matrices."},
                                         });
  define(kFunction, {
                        {"einsum(equation, *operands: Tensor | Sequence[Tensor])",
                         [](const std::string& equation, const std::vector<Tensor>& operands) {
                           return einsum(equation, operands);
                         },
                         "Sums products by Einstein's notation, as in 'bij,bjk->bik'."},
                        {"add_bias(input, bias, dim=-1)", add_bias, "Adds a vector along `dim`."},
                    });
  define(kFunctional, {{"linear(input, weight, bias=None)",
                        [](const Tensor& x, const Tensor& weight, const OptionalTensor& bias) {
                          return linear(x, weight, bias);
                        },
                        "input @ weight.T + bias."}});
  define(kOperator, {
                        {"__matmul__(input, other: Tensor)",
                         [](const Tensor& a, const Operand& b) { return matmul(a, as_factor(b)); }},
                        {"__rmatmul__(input, other: Tensor)",
                         [](const Tensor& b, const Operand& a) { return matmul(as_factor(a), b); }},
                    });
}

}  // namespace tensel::python
