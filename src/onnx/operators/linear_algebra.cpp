#include "composed/common.h"
#include "onnx/operators/operator.h"
#include "onnx/operators/steps.h"
#include "tensel/cancel.h"

namespace tensel::onnx {

using namespace composed;

namespace {

void mat_mul(Context& context) { context.set_output(matmul(context.input(0), context.input(1))); }

/// Integers stay exact under a whole factor.
Tensor scaled(const Tensor& x, double factor) {
  if (factor == 1) return x;
  if (is_floating_point(x.dtype())) return x * factor;
  const auto whole = Scalar(factor).to<int64_t>();
  return static_cast<double>(whole) == factor ? x.to(int64) * whole : x.to(float64) * factor;
}

void gemm(Context& context) {
  Tensor a = widened(context.input(0));
  const Tensor b = widened(context.input(1));
  if (context.opset() < 29) require_rank("Gemm", "A", a, 2);
  require_rank("Gemm", "B", b, 2);
  if (context.flag("transA") && a.dim() > 1) a = a.transpose(-1, -2);
  Tensor y =
      scaled(matmul(a, context.flag("transB") ? b.t() : b), context.float_attribute("alpha", 1));
  if (const double beta = context.float_attribute("beta", 1); context.has_input(2)) {
    require_broadcasts("Gemm", "C", context.input(2), y.shape());
    if (beta != 0) y = y + scaled(widened(context.input(2)), beta);
  }
  context.set_output(y.to(context.input(0).dtype()));
}

void run_einsum(Context& context) {
  context.set_output(
      einsum(context.string_attribute("equation"), context.inputs()).to(context.input(0).dtype()));
}

/// Swaps slice 0 of `dim` with slice `chosen`, which is [batch, 1, 1], in each matrix.
Tensor swap_with_first(const Tensor& matrices, int64_t dim, const Tensor& chosen) {
  const Tensor places = along(arange(matrices.size(dim), matrices.device()), dim, 3);
  const Tensor order = where(places == 0, chosen, where(places == chosen, 0, places));
  return gather(matrices, dim, order.expand(matrices.shape()));
}

/// Gaussian elimination with complete pivoting. A pivot is then 0 only if all that remains is,
/// which keeps the gradient right for a singular matrix.
void det(Context& context) {
  const Tensor& x = context.input(0);
  require_floating("Det", x);
  require<ShapeError>(x.dim() >= 2 && x.size(-1) == x.size(-2),
                      "the input must hold square matrices, got shape {}", x.shape());
  const Shape batch = x.shape().slice(0, x.dim() - 2);
  require_few_steps(x.size(-1));
  Tensor rest = x.to(float64).reshape({batch.product(), x.size(-1), x.size(-1)});
  Tensor product = ones({batch.product(), 1, 1}, options_of(rest));
  for (int64_t size = x.size(-1); size > 0; --size) {
    throw_if_cancelled();
    const Tensor largest = argmax(abs(rest).flatten(1), 1, true).unsqueeze(2);
    const Tensor row = floor_divide(largest, size);
    const Tensor column = largest % size;
    rest = swap_with_first(swap_with_first(rest, 1, row), 2, column);
    const Tensors top = split_with_sizes(rest.slice(1, 0, 1), {1, size - 1}, 2);
    const Tensors below = split_with_sizes(rest.slice(1, 1), {1, size - 1}, 2);
    product = product * where((row == 0) == (column == 0), top[0], -top[0]);
    rest = below[1] - below[0] / where(top[0] == 0, 1, top[0]) * top[1];
  }
  context.set_output(product.reshape(batch).to(x.dtype()));
}

/// One product for each group, of the rows that select it.
void grouped_mat_mul(Context& context) {
  const Tensor& x = context.input(0);
  const Tensor& selections = context.input(2);
  require<ShapeError>(x.dim() == 2 && context.input(1).dim() == 3 && selections.dim() == 2 &&
                          selections.size(0) == x.size(0),
                      "the inputs must be [M, K], [G, K, N] and [M, S], got {}, {} and {}",
                      x.shape(), context.input(1).shape(), selections.shape());
  const Tensor weights =
      context.flag("transB") ? context.input(1).transpose(1, 2) : context.input(1);
  const int64_t groups = weights.size(0);
  require_shape("GroupedMatMul", "the weights", weights, {groups, x.size(1), weights.size(2)});
  const Tensor bias = context.optional_input(3);
  if (bias.defined()) require_shape("GroupedMatMul", "the bias", bias, {groups, weights.size(2)});
  const Shape shape{x.size(0), selections.size(1), weights.size(2)};
  if (shape.contains(0)) return context.set_output(zeros(shape, options_of(x)));

  const ValuesAndIndices sorted = sort(selections.flatten());
  const Tensor rows = index_select(x, 0, floor_divide(sorted.indices, shape[1]));
  const std::vector<int64_t> chosen = sorted.values.to_vector<int64_t>();
  Tensors products;
  for (int64_t first = 0, end = 0; first < std::ssize(chosen); first = end) {
    throw_if_cancelled();
    const int64_t group = chosen[first];
    require<IndexError>(group >= 0 && group < groups, "a group must be in [0, {}), got {}", groups,
                        group);
    while (end < std::ssize(chosen) && chosen[end] == group) ++end;
    products.push_back(linear(rows.slice(0, first, end), weights[group].t(),
                              bias.defined() ? bias[group] : Tensor()));
  }
  context.set_output(index_select(cat(products), 0, argsort(sorted.indices)).reshape(shape));
}

}  // namespace

Operators linear_algebra_operators() {
  static constexpr Operator kTable[] = {
      {"MatMul", 1, mat_mul, "xx"},
      {"Gemm", 1, gemm, "xxx", "alpha beta transA transB broadcast", 6},
      {"Gemm", 7, gemm, "xxx", "alpha beta transA transB"},
      {"Einsum", 12, run_einsum, "x*", "equation"},
      {"Det", 11, det},
      {"GroupedMatMul", 29, grouped_mat_mul, "xxdx", "transB"},
  };
  return kTable;
}

}  // namespace tensel::onnx
