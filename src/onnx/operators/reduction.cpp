// Reductions, running totals and orderings.

#include <limits>

#include "composed/common.h"
#include "onnx/operators/arguments.h"

namespace tensel::onnx {
namespace {

using composed::widened;

/// Reduces `axes`, which are never empty. The caller converts the result to the input's dtype.
using Reduction = Tensor (*)(const Tensor& x, const IntList& axes, bool keeps_axes);

Tensor as_real(const Tensor& x) { return is_integer(x.dtype()) ? x.to(float64) : widened(x); }

Tensor sum_of_magnitudes(const Tensor& x, const IntList& axes, bool keeps_axes) {
  return sum(abs(x), axes, keeps_axes);
}
Tensor sum_of_squares(const Tensor& x, const IntList& axes, bool keeps_axes) {
  return sum(square(widened(x)), axes, keeps_axes);
}
Tensor euclidean_norm(const Tensor& x, const IntList& axes, bool keeps_axes) {
  return norm(as_real(x), 2, axes, keeps_axes);
}
Tensor log_of_sum(const Tensor& x, const IntList& axes, bool keeps_axes) {
  return log(sum(as_real(x), axes, keeps_axes));
}
Tensor log_sum_exp(const Tensor& x, const IntList& axes, bool keeps_axes) {
  return logsumexp(as_real(x), axes, keeps_axes);
}

Tensor average(const Tensor& x, const IntList& axes, bool keeps_axes) {
  if (is_floating_point(x.dtype())) return mean(x, axes, keeps_axes);
  const Tensor total = sum(x, axes, keeps_axes).to(x.dtype() == uint64 ? uint64 : int64);
  return x.numel() == 0 ? total : trunc_divide(total, x.numel() / total.numel());
}

/// The value that no other of `dtype` is above. Its complement is the one that none is below.
Scalar highest_integer(DType dtype) {
  if (dtype == bool_) return true;
  return UINT64_MAX >> (64 - 8 * element_size(dtype) + (is_signed(dtype) ? 1 : 0));
}

/// The extreme of no elements is the value at the other end of the dtype.
Tensor extreme(const Tensor& x, const IntList& axes, bool keeps_axes, bool is_largest) {
  if (x.numel() > 0) return is_largest ? amax(x, axes, keeps_axes) : amin(x, axes, keeps_axes);
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Tensor zero = sum(x, axes, keeps_axes).to(x.dtype());
  if (is_floating_point(x.dtype())) return zero + (is_largest ? -kInfinity : kInfinity);
  const Tensor highest = full_like(zero, highest_integer(x.dtype()));
  return is_largest ? ~highest : highest;
}
Tensor largest(const Tensor& x, const IntList& axes, bool keeps_axes) {
  return extreme(x, axes, keeps_axes, true);
}
Tensor smallest(const Tensor& x, const IntList& axes, bool keeps_axes) {
  return extreme(x, axes, keeps_axes, false);
}

void apply_reduction(Context& context, Reduction reduction, Takes takes) {
  const Tensor& x = typed_input(context, 0, takes);
  Dims axes = resolve_axes(attribute_or_input(context, "axes", 1).value_or(std::vector<int64_t>()),
                           x.dim());
  if (axes.empty() && !context.flag("noop_with_empty_axes")) axes = first_axes(x.dim());
  // Over no axis, the steps around the reduction, such as a square or a logarithm, still apply.
  const Tensor result = axes.empty() ? reduction(x.unsqueeze(0), 0, false)
                                     : reduction(x, axes, context.flag("keepdims", true));
  context.set_output(result.to(x.dtype()));
}

template <Reduction kReduction, Takes kTakes = Takes::Numbers>
void reduce(Context& context) {
  apply_reduction(context, kReduction, kTakes);
}

template <Tensor (*kFind)(const Tensor&, std::optional<int64_t>, bool)>
void arg_reduce(Context& context) {
  const Tensor& x = typed_input(context, 0, Takes::Numbers);
  const int64_t axis = axis_attribute(context, x.dim(), 0);
  const bool keeps_axis = context.flag("keepdims", true);
  context.set_output(context.flag("select_last_index")
                         ? (x.size(axis) - 1) - kFind(reversed(x, axis), axis, keeps_axis)
                         : kFind(x, axis, keeps_axis));
}

template <Tensor (*kAccumulate)(const Tensor&, int64_t), int kIdentity>
void cumulative(Context& context) {
  const Tensor& input = typed_input(context, 0, Takes::Numbers);
  const int64_t axis = resolve_axis(host_int(context, 1), input.dim());
  const bool is_reversed = context.flag("reverse");
  Tensor x = is_reversed ? reversed(input, axis) : input;
  if (context.flag("exclusive") && x.numel() > 0) x = pad_axis(x, axis, 1, -1, kIdentity);
  x = kAccumulate(x, axis).to(input.dtype());
  context.set_output(is_reversed ? reversed(x, axis) : x);
}

/// Each pass doubles the span that an element covers. No common shift would suit every prefix.
void log_cum_sum_exp(Context& context) {
  const Tensor& x = typed_input(context, 0, Takes::Floats);
  const int64_t axis = axis_attribute(context, x.dim(), 0);
  Tensor totals = widened(x);
  for (int64_t span = 1; span < x.size(axis); span *= 2) {
    totals = cat({totals.slice(axis, 0, span),
                  logaddexp(totals.slice(axis, span), totals.slice(axis, 0, -span))},
                 axis);
  }
  context.set_output(totals.to(x.dtype()));
}

/// The order is the runtime's choice where `sorted` is 0.
void top_k(Context& context) {
  const Tensor& x = typed_input(context, 0, Takes::Numbers);
  const int64_t k = context.opset() < 10 ? context.int_attribute("k") : host_int(context, 1);
  const auto [values, indices] =
      topk(x, k, axis_attribute(context, x.dim(), -1), context.flag("largest", true));
  context.set_output(0, values);
  context.set_output(1, indices);
}

}  // namespace

Operators reduction_operators() {
  constexpr std::string_view kOld = "axes keepdims";
  constexpr std::string_view kNew = "keepdims noop_with_empty_axes";
  static constexpr Operator kTable[] = {
      {"ReduceSum", 1, reduce<sum>, "x", kOld, 12},
      {"ReduceSum", 13, reduce<sum>, "xh", kNew},
      {"ReduceMean", 1, reduce<average>, "x", kOld, 17},
      {"ReduceMean", 18, reduce<average>, "xh", kNew},
      {"ReduceProd", 1, reduce<prod>, "x", kOld, 17},
      {"ReduceProd", 18, reduce<prod>, "xh", kNew},
      {"ReduceMax", 1, reduce<largest>, "x", kOld, 17},
      {"ReduceMax", 18, reduce<largest, Takes::Anything>, "xh", kNew},
      {"ReduceMin", 1, reduce<smallest>, "x", kOld, 17},
      {"ReduceMin", 18, reduce<smallest, Takes::Anything>, "xh", kNew},
      {"ReduceL1", 1, reduce<sum_of_magnitudes>, "x", kOld, 17},
      {"ReduceL1", 18, reduce<sum_of_magnitudes>, "xh", kNew},
      {"ReduceL2", 1, reduce<euclidean_norm>, "x", kOld, 17},
      {"ReduceL2", 18, reduce<euclidean_norm>, "xh", kNew},
      {"ReduceSumSquare", 1, reduce<sum_of_squares>, "x", kOld, 17},
      {"ReduceSumSquare", 18, reduce<sum_of_squares>, "xh", kNew},
      {"ReduceLogSum", 1, reduce<log_of_sum>, "x", kOld, 17},
      {"ReduceLogSum", 18, reduce<log_of_sum>, "xh", kNew},
      {"ReduceLogSumExp", 1, reduce<log_sum_exp>, "x", kOld, 17},
      {"ReduceLogSumExp", 18, reduce<log_sum_exp>, "xh", kNew},
      {"ArgMax", 1, arg_reduce<argmax>, "s", "axis keepdims select_last_index"},
      {"ArgMin", 1, arg_reduce<argmin>, "s", "axis keepdims select_last_index"},
      {"CumSum", 11, cumulative<cumsum, 0>, "xh", "exclusive reverse"},
      {"CumProd", 26, cumulative<cumprod, 1>, "xh", "exclusive reverse"},
      {"LogCumSumExp", 29, log_cum_sum_exp, "x", "axis"},
      {"TopK", 1, top_k, "x", "axis k", 9},
      {"TopK", 10, top_k, "xh", "axis largest sorted"},
  };
  return kTable;
}

}  // namespace tensel::onnx
