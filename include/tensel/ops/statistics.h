#pragma once

#include <optional>

#include "tensel/tensor.h"

namespace tensel {

// An empty list of dimensions means all of them.

/// The sum of squared deviations from the mean, divided by the count less `correction`.
TENSEL_API Tensor var(const Tensor& x, const IntList& dims = {}, double correction = 1,
                      bool keepdim = false);
/// PyTorch's `std`, a name that C++ has taken. Its gradient is 0 where the result is.
TENSEL_API Tensor stddev(const Tensor& x, const IntList& dims = {}, double correction = 1,
                         bool keepdim = false);
TENSEL_API Tensor logsumexp(const Tensor& x, const IntList& dims = {}, bool keepdim = false);
/// `log(exp(a) + exp(b))`, elementwise and without overflow.
TENSEL_API Tensor logaddexp(const Tensor& a, const Tensor& b);
/// The vector `p`-norm, for any `p` including 0 and the infinities. Its gradient is 0 where the
/// result is.
TENSEL_API Tensor norm(const Tensor& x, double p = 2, const IntList& dims = {},
                       bool keepdim = false);
TENSEL_API Tensor count_nonzero(const Tensor& x, const IntList& dims = {});

/// Where `a` equals `b`, or both are finite and `|a - b| <= atol + rtol * |b|`.
TENSEL_API Tensor isclose(const Tensor& a, const Tensor& b, double rtol = 1e-5, double atol = 1e-8,
                          bool equal_nan = false);
/// Reads values on the host, as `equal` does, so inside a compiled function it is a TraceError.
TENSEL_API bool allclose(const Tensor& a, const Tensor& b, double rtol = 1e-5, double atol = 1e-8,
                         bool equal_nan = false);
/// True for the same shape and values.
TENSEL_API bool equal(const Tensor& a, const Tensor& b);

/// The infinities default to the largest and lowest finite values of the dtype.
TENSEL_API Tensor nan_to_num(const Tensor& x, double nan = 0, std::optional<double> posinf = {},
                             std::optional<double> neginf = {});

}  // namespace tensel
