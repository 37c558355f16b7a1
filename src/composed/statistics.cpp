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
  const Tensor squares = fused_over(x, [&] {
    const Tensor wide = widened(x);
    return sum_of_squares(wide - mean(wide, dims, true), dims, keepdim);
  });
  return squares / std::max(count - correction, 0.0);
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
  const Tensor largest = widened(amax(x.detach(), dims, true));
  const Tensor shift = where(isinf(largest), 0, largest);
  const Tensor total = fused_over(x, [&] { return sum(exp(widened(x) - shift), dims, true); });
  return drop_reduced(log(total) + shift, dims, keepdim).to(x.dtype());
}

Tensor logaddexp(const Tensor& a, const Tensor& b) {
  require_floating("logaddexp", a);
  require_floating("logaddexp", b);
  const Shape shape = broadcast_shapes("logaddexp", a.shape(), b.shape());
  const DType dtype = result_type(a, b);
  // The difference of two equal infinities would be NaN.
  const auto gap = [](const Tensor& x, const Tensor& y) {
    return where(isinf(x) & (x == y), 0, x - y);
  };
  return pointwise(
      "logaddexp", {a.to(dtype).expand(shape), b.to(dtype)},
      [=](const Tensors& in) { return maximum(in[0], in[1]) + softplus_excess(gap(in[0], in[1])); },
      [=](const Tensor& upstream, const Tensors& in, size_t which) {
        return upstream * sigmoid(gap(in[which], in[1 - which]));
      });
}

Tensor norm(const Tensor& x, double p, const IntList& dims, bool keepdim) {
  require_floating("norm", x);
  require<ValueError>(!std::isnan(p), "norm: p must be a number, got NaN");
  normalize_dims("norm", dims, x.dim());
  const auto evaluate = [&] {
    const Tensor wide = widened(x);
    if (p == 2) return root(sum_of_squares(wide, dims, keepdim));
    if (p == 0) return sum(abs(sign(wide)), dims, keepdim);
    const Tensor magnitudes = abs(wide);
    if (p == 1 || (p > 0 && x.numel() == 0)) return sum(magnitudes, dims, keepdim);
    if (std::isinf(p)) {
      return p > 0 ? amax(magnitudes, dims, keepdim) : amin(magnitudes, dims, keepdim);
    }
    return drop_reduced(general_norm(magnitudes, p, dims), dims, keepdim);
  };
  return fused_over(x, evaluate).to(x.dtype());
}

Tensor count_nonzero(const Tensor& x, const IntList& dims) { return sum(x.to(bool_), dims); }

Tensor isclose(const Tensor& a, const Tensor& b, double rtol, double atol, bool equal_nan) {
  require<ValueError>(rtol >= 0 && atol >= 0,
                      "isclose: tolerances must not be negative, got rtol {} and atol {}", rtol,
                      atol);
  const DType common = promote_types(a.dtype(), b.dtype());
  const DType dtype = is_floating_point(common) ? working_dtype(common) : float64;
  return fused_over(a, [&] {
    const Tensor expected = b.to(dtype);
    const Tensor error = abs(a.to(dtype) - expected);
    const Tensor close = (a == b) | (isfinite(error) & (error <= abs(expected) * rtol + atol));
    return equal_nan ? close | (isnan(a) & isnan(b)) : close;
  });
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
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const double largest = largest_finite(x.dtype());
  return fused_over(x, [&] {
    const Tensor above = where(x == kInfinity, posinf.value_or(largest), x);
    return where(isnan(x), nan, where(x == -kInfinity, neginf.value_or(-largest), above));
  });
}

}  // namespace tensel
