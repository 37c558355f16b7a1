#pragma once

#include <functional>
#include <vector>

#include "tensel/dims.h"
#include "tensel/function_ref.h"

// Arrays in plain loops: the reference that operations are checked against.

namespace tensel::test {

using Values = std::vector<double>;
using Index = const Dims&;

struct Array {
  Shape shape;
  /// Row-major.
  Values values;

  /// Broadcasts: extra leading coordinates, and those of dimensions of size 1, are ignored.
  double operator[](Index index) const { return values.at(offset(index)); }
  double& operator[](Index index) { return values.at(offset(index)); }
  int64_t integer(Index index) const { return static_cast<int64_t>((*this)[index]); }
  size_t offset(Index index) const;
};

/// In row-major order.
void for_each_index(const Shape& shape, FunctionRef<void(Index)> visit);
Array generate(const Shape& shape, FunctionRef<double(Index)> element);
double sum_over(const Shape& shape, FunctionRef<double(Index)> term);
/// `index` with one coordinate replaced.
Dims with(Dims index, size_t dim, int64_t value);

// Elementwise, with broadcasting.

Array each(const Array& a, FunctionRef<double(double)> function);
Array each(const Array& a, const Array& b, FunctionRef<double(double, double)> function);
Array each(const Array& a, const Array& b, const Array& c,
           FunctionRef<double(double, double, double)> function);

using Reducer = std::function<double(const Values&)>;

/// Reduces over `dims`, which are not negative; over all of them if the list is empty.
Array fold(const Array& a, const Dims& dims, bool keepdim, const Reducer& reducer);
/// Replaces each line along `dim` with one of `length` values.
Array lines(const Array& a, size_t dim, int64_t length, FunctionRef<Values(Values)> function);

double total(const Values& values);
double average(const Values& values);
double largest(const Values& values);
double log_sum_exp(const Values& values);
/// The mean squared deviation.
double spread(const Values& values);
double logistic(double x);
/// Of [..., M, K] and [..., K, N].
Array matrix_product(const Array& a, const Array& b);
/// Swaps the last two dimensions.
Array transposed(const Array& a);

}  // namespace tensel::test
