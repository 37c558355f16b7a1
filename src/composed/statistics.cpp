#include <algorithm>
#include <cmath>
#include <limits>

#include "composed/common.h"

namespace tensel {

using namespace composed;

namespace {

Tensor drop_reduced(const Tensor& reduced, const IntList& dims, bool keepdim) {
  return keepdim ? reduced : squeeze(reduced, dims);
}

/// A square root whose gradient at 0 is 0, not infinite.
Tensor root(const Tensor& x) {
  const Tensor zero = x == 0;
  return where(zero, 0, sqrt(where(zero, 1, x)));
}

Tensor sum_of_squares(const Tensor& x, const IntList& dims, bool keepdim) {
  return sum(square(x), dims, keepdim);
}

/// In the working dtype.
Tensor variance(std::string_view operation, const Tensor& x, const IntList& dims, double correction,
                bool keepdim) {
  require_floating(operation, x);
  double count = 1;
  for (const int64_t dim : normalize_dims(operation, dims, x.dim())) {
    count *= static_cast<double>(size_along(operation, x, dim));
  }
  return planned(
      [](const Tensor& values, const IntList& axes, bool keeps, double divisor) {
        const Tensor wide = widened(values);
        return sum_of_squares(wide - mean(wide, axes, true), axes, keeps) / divisor;
      },
      x, dims, keepdim, std::max(count - correction, 0.0));
}

/// Powers are taken of ratios to the element that dominates, so that none overflows.
Tensor general_norm(const Tensor& magnitudes, double p, const IntList& dims) {
  const Tensor dominant =
      p > 0 ? amax(magnitudes.detach(), dims, true) : amin(magnitudes.detach(), dims, true);
  const Tensor decisive = (dominant == 0) | isinf(dominant);
  const Tensor left_out = decisive | (magnitudes == 0);
  const Tensor ratios = where(left_out, 1, magnitudes / where(decisive, 1, dominant));
  const Tensor total = sum(where(left_out, 0, pow(ratios, p)), dims, true);
  return dominant * pow(where(decisive, 1, total), 1 / p);
}

Tensor any_norm(const Tensor& x, double p, const IntList& dims, bool keepdim) {
  if (p == 2) return root(sum_of_squares(x, dims, keepdim));
  if (p == 0) return sum(abs(sign(x)), dims, keepdim);
  const Tensor magnitudes = abs(x);
  if (p == 1 || (p > 0 && x.numel() == 0)) return sum(magnitudes, dims, keepdim);
  if (std::isinf(p))
    return p > 0 ? amax(magnitudes, dims, keepdim) : amin(magnitudes, dims, keepdim);
  return drop_reduced(general_norm(magnitudes, p, dims), dims, keepdim);
}

/// The difference, which for two equal infinities is 0.
Tensor gap(const Tensor& x, const Tensor& y) { return where(isinf(x) & (x == y), 0, x - y); }

double largest_finite(DType dtype) {
  if (dtype == float16) return 65504;
  if (dtype == bfloat16) return 0x1.FEp127;
  return dtype == float32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
}

}  // namespace

Tensor var(const Tensor& x, const IntList& dims, double correction, bool keepdim) {
  return variance("var", x, dims, correction, keepdim).to(x.dtype());
}

Tensor stddev(const Tensor& x, const IntList& dims, double correction, bool keepdim) {
  return root(variance("stddev", x, dims, correction, keepdim)).to(x.dtype());
}

Tensor logsumexp(const Tensor& x, const IntList& dims, bool keepdim) {
  normalize_dims("logsumexp", dims, x.dim());
  if (!is_floating_point(x.dtype())) return logsumexp(x.to(float32), dims, keepdim);
  if (x.numel() == 0) return log(sum(x, dims, keepdim));
  return planned(
      [](const Tensor& values, const IntList& axes, bool keeps) {
        const Tensor largest = widened(amax(values.detach(), axes, true));
        const Tensor shift = where(isinf(largest), 0, largest);
        const Tensor total = sum(exp(widened(values) - shift), axes, true);
        return drop_reduced(log(total) + shift, axes, keeps).to(values.dtype());
      },
      x, dims, keepdim);
}

Tensor logaddexp(const Tensor& a, const Tensor& b) {
  require_floating("logaddexp", a);
  require_floating("logaddexp", b);
  const Shape shape = broadcast_shapes("logaddexp", a.shape(), b.shape());
  const DType dtype = result_type(a, b);
  return Pointwise{"logaddexp",
                   [](const Tensors& in, const Constants&) {
                     return maximum(in[0], in[1]) + softplus_excess(gap(in[0], in[1]));
                   },
                   [](const Tensor& upstream, const Tensors& in, size_t which, const Constants&) {
                     return upstream * sigmoid(gap(in[which], in[1 - which]));
                   }}({a.to(dtype).expand(shape), b.to(dtype)});
}

Tensor norm(const Tensor& x, double p, const IntList& dims, bool keepdim) {
  require_floating("norm", x);
  require<ValueError>(!std::isnan(p), "norm: p must be a number, got NaN");
  normalize_dims("norm", dims, x.dim());
  return planned(
      [](const Tensor& values, const auto&... options) {
        return any_norm(widened(values), options...).to(values.dtype());
      },
      x, p, dims, keepdim);
}

Tensor count_nonzero(const Tensor& x, const IntList& dims) { return sum(x.to(bool_), dims); }

Tensor isclose(const Tensor& a, const Tensor& b, double rtol, double atol, bool equal_nan) {
  require<ValueError>(rtol >= 0 && atol >= 0,
                      "isclose: tolerances must not be negative, got rtol {} and atol {}", rtol,
                      atol);
  const DType common = promote_types(a.dtype(), b.dtype());
  const DType dtype = is_floating_point(common) ? working_dtype(common) : float64;
  return planned(
      [](const Tensor& x, const Tensor& y, DType working, double relative, double absolute,
         bool allows_nan) {
        const Tensor expected = y.to(working);
        const Tensor error = abs(x.to(working) - expected);
        const Tensor close =
            (x == y) | (isfinite(error) & (error <= abs(expected) * relative + absolute));
        return allows_nan ? close | (isnan(x) & isnan(y)) : close;
      },
      a, b, dtype, rtol, atol, equal_nan);
}

bool allclose(const Tensor& a, const Tensor& b, double rtol, double atol, bool equal_nan) {
  return all(isclose(a, b, rtol, atol, equal_nan)).item<bool>();
}

bool equal(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() && all(a == b).item<bool>();
}

Tensor nan_to_num(const Tensor& x, double nan, std::optional<double> posinf,
                  std::optional<double> neginf) {
  if (!is_floating_point(x.dtype())) return x.clone();
  const double largest = largest_finite(x.dtype());
  return planned(
      [](const Tensor& values, double for_nan, double high, double low) {
        constexpr double kInfinity = std::numeric_limits<double>::infinity();
        const Tensor finite = high == largest_finite(values.dtype()) && low == -high
                                  ? clamp(values.detach(), low, high)
                                  : where(values == kInfinity, high,
                                          where(values == -kInfinity, low, values.detach()));
        const Tensor result = where(isnan(values), for_nan, finite);
        return values.requires_grad() ? where(isfinite(values), values, result) : result;
      },
      x, nan, posinf.value_or(largest), neginf.value_or(-largest));
}

}  // namespace tensel
