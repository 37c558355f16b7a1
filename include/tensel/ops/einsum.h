#pragma once

#include <string_view>
#include <vector>

#include "tensel/tensor.h"

namespace tensel {

/// Sums products by Einstein's notation, as in `einsum("bij,bjk->bik", {a, b})`. Labels are
/// letters, `...` stands for the remaining dimensions, and sizes of 1 broadcast. With no `->` the
/// output has the `...` and then, in alphabetical order, the labels that appear once. Operands are
/// contracted through `matmul`, each time the pair with the smallest result.
TENSEL_API Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands);

// Products that take operands of one rank only, and never broadcast them.

TENSEL_API Tensor outer(const Tensor& a, const Tensor& b);
TENSEL_API Tensor dot(const Tensor& a, const Tensor& b);
TENSEL_API Tensor mv(const Tensor& matrix, const Tensor& vector);
TENSEL_API Tensor mm(const Tensor& a, const Tensor& b);
TENSEL_API Tensor bmm(const Tensor& a, const Tensor& b);
/// `beta * input + alpha * mm(a, b)`. `input` broadcasts, and is not read if `beta` is 0.
TENSEL_API Tensor addmm(const Tensor& input, const Tensor& a, const Tensor& b, Scalar beta = 1,
                        Scalar alpha = 1);

/// The same with `bmm`.
TENSEL_API Tensor baddbmm(const Tensor& input, const Tensor& a, const Tensor& b, Scalar beta = 1,
                          Scalar alpha = 1);

}  // namespace tensel
