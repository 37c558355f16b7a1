#include "onnx/operators/fourier.h"

#include <bit>
#include <numbers>

#include "onnx/operators/arguments.h"

namespace tensel::onnx {
namespace {

/// Up to these lengths, a matrix product beats splitting, and for a prime, a convolution.
constexpr int64_t kLongestDense = 64;
constexpr int64_t kLongestDensePrime = 256;

/// `exp(-2 pi i * steps / period)`, exact on the axes.
Complex unit_roots(const Tensor& steps, int64_t period, DType dtype) {
  const Tensor reduced = steps % period;
  const Tensor angle = reduced.to(float64) * (-2 * std::numbers::pi / static_cast<double>(period));
  const Tensor on_axis = reduced * 4 % period == 0;
  const auto snapped = [&](const Tensor& x) { return where(on_axis, round(x), x).to(dtype); };
  return {snapped(cos(angle)), snapped(sin(angle))};
}

/// The roots for the products of each row and column index.
Complex root_matrix(int64_t rows, int64_t columns, int64_t period, const Tensor& like) {
  const Tensor steps = arange(rows, like.device()).unsqueeze(1) * arange(columns, like.device());
  return unit_roots(steps, period, like.dtype());
}

/// The product of `x` and `factor`, given the product of real tensors.
Complex times(const Complex& x, const Complex& factor,
              FunctionRef<Tensor(const Tensor&, const Tensor&)> product) {
  const Complex of_real{product(x.real, factor.real), product(x.real, factor.imag)};
  if (!x.imag.defined()) return of_real;
  return {of_real.real - product(x.imag, factor.imag), of_real.imag + product(x.imag, factor.real)};
}

Complex times(const Complex& x, const Complex& factor) {
  return times(x, factor, [](const Tensor& a, const Tensor& b) { return a * b; });
}

Complex each_part(const Complex& x, FunctionRef<Tensor(const Tensor&)> function) {
  return {function(x.real), x.imag.defined() ? function(x.imag) : Tensor()};
}

Complex conjugate(const Complex& x) { return {x.real, -x.imag}; }

/// Cooley and Tukey's step: with the signal as a matrix, transforms the columns, turns each
/// element, and transforms the rows.
Complex transform_by_parts(const Complex& x, int64_t rows, int64_t columns) {
  const Complex matrix =
      each_part(x, [&](const Tensor& part) { return unflatten(part, -1, {rows, columns}); });
  const Complex mixed =
      times(matrix, root_matrix(rows, rows, rows, x.real),
            [](const Tensor& a, const Tensor& roots) { return matmul(roots, a); });
  const Complex turned = times(mixed, root_matrix(rows, columns, rows * columns, x.real));
  return each_part(fourier_transform(turned),
                   [](const Tensor& part) { return part.transpose(-1, -2).flatten(-2); });
}

/// Bluestein's method: the transform is a convolution with a chirp, done at a power of two.
Complex transform_by_chirp(const Complex& x, int64_t length) {
  const auto size = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * length - 1)));
  const auto chirp_at = [&](const Tensor& places) {
    return unit_roots(square(places), 2 * length, x.real.dtype());
  };
  const Tensor places = arange(size, x.real.device());
  const Complex chirp = chirp_at(places.narrow(0, 0, length));
  const Complex kernel = fourier_transform(conjugate(chirp_at(minimum(places, size - places))));
  const Complex signal = fourier_transform(each_part(
      times(x, chirp), [&](const Tensor& part) { return pad_axis(part, -1, 0, size - length); }));
  const Complex convolved = conjugate(fourier_transform(conjugate(times(signal, kernel))));
  return times(
      each_part(convolved, [&](const Tensor& part) { return part.narrow(-1, 0, length) / size; }),
      chirp);
}

}  // namespace

Complex fourier_transform(const Complex& x) {
  const int64_t length = x.real.size(-1);
  int64_t factor = 1;
  for (int64_t rows = 2; rows <= kLongestDense && rows * rows <= length; ++rows) {
    if (length % rows == 0) factor = rows;
  }
  if (length > kLongestDense && factor > 1) return transform_by_parts(x, factor, length / factor);
  if (length > kLongestDensePrime) return transform_by_chirp(x, length);
  return times(x, root_matrix(length, length, length, x.real),
               [](const Tensor& a, const Tensor& roots) { return matmul(a, roots); });
}

}  // namespace tensel::onnx
