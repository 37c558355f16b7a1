#include "ops/array.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

namespace tensel::test {
namespace {

Shape common_shape(Shape a, Shape b) {
  if (a.size() < b.size()) std::swap(a, b);
  for (size_t i = 0; i < b.size(); ++i) {
    if (b[i] != 1) a[a.size() - b.size() + i] = b[i];
  }
  return a;
}

}  // namespace

size_t Array::offset(Index index) const {
  int64_t result = 0;
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    const int64_t coordinate = shape[dim] == 1 ? 0 : index[index.size() - shape.size() + dim];
    if (coordinate < 0 || coordinate >= shape[dim]) throw std::out_of_range("a reference's index");
    result = result * shape[dim] + coordinate;
  }
  return static_cast<size_t>(result);
}

void for_each_index(const Shape& shape, FunctionRef<void(Index)> visit) {
  Dims index = Dims::filled(shape.size(), 0);
  for (int64_t left = shape.product(); left > 0; --left) {
    visit(index);
    for (size_t dim = shape.size(); dim > 0 && ++index[dim - 1] == shape[dim - 1]; --dim) {
      index[dim - 1] = 0;
    }
  }
}

Array generate(const Shape& shape, FunctionRef<double(Index)> element) {
  Array result{shape, {}};
  for_each_index(shape, [&](Index i) { result.values.push_back(element(i)); });
  return result;
}

double sum_over(const Shape& shape, FunctionRef<double(Index)> term) {
  double result = 0;
  for_each_index(shape, [&](Index i) { result += term(i); });
  return result;
}

Dims with(Dims index, size_t dim, int64_t value) {
  index[dim] = value;
  return index;
}

Array each(const Array& a, FunctionRef<double(double)> function) {
  return generate(a.shape, [&](Index i) { return function(a[i]); });
}

Array each(const Array& a, const Array& b, FunctionRef<double(double, double)> function) {
  return generate(common_shape(a.shape, b.shape), [&](Index i) { return function(a[i], b[i]); });
}

Array each(const Array& a, const Array& b, const Array& c,
           FunctionRef<double(double, double, double)> function) {
  return generate(common_shape(common_shape(a.shape, b.shape), c.shape),
                  [&](Index i) { return function(a[i], b[i], c[i]); });
}

Array fold(const Array& a, const Dims& dims, bool keepdim, const Reducer& reducer) {
  Array result{a.shape, {}};
  Shape squeezed;
  for (size_t dim = 0; dim < a.shape.size(); ++dim) {
    if (dims.empty() || dims.contains(static_cast<int64_t>(dim))) {
      result.shape[dim] = 1;
    } else {
      squeezed.push_back(a.shape[dim]);
    }
  }
  std::vector<Values> groups(result.shape.product());
  for_each_index(a.shape, [&](Index i) { groups[result.offset(i)].push_back(a[i]); });
  for (const Values& group : groups) result.values.push_back(reducer(group));
  if (!keepdim) result.shape = squeezed;
  return result;
}

Array lines(const Array& a, size_t dim, int64_t length, FunctionRef<Values(Values)> function) {
  if (a.shape.empty()) return {{}, function(a.values)};
  Array result = generate(with(a.shape, dim, length), [](Index) { return 0.0; });
  for_each_index(with(a.shape, dim, length == 0 ? 0 : 1), [&](Index i) {
    Values line;
    for (int64_t k = 0; k < a.shape[dim]; ++k) line.push_back(a[with(i, dim, k)]);
    line = function(line);
    for (int64_t k = 0; k < length; ++k) result[with(i, dim, k)] = line.at(k);
  });
  return result;
}

double total(const Values& values) { return std::accumulate(values.begin(), values.end(), 0.0); }

double average(const Values& values) { return total(values) / static_cast<double>(values.size()); }

double largest(const Values& values) { return *std::max_element(values.begin(), values.end()); }

double log_sum_exp(const Values& values) {
  double result = 0;
  for (const double value : values) result += std::exp(value);
  return std::log(result);
}

double spread(const Values& values) {
  const double center = average(values);
  Values squares;
  for (const double value : values) squares.push_back((value - center) * (value - center));
  return average(squares);
}

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

Array matrix_product(const Array& a, const Array& b) {
  Shape shape =
      common_shape(a.shape.slice(0, a.shape.size() - 2), b.shape.slice(0, b.shape.size() - 2));
  shape.append({a.shape[a.shape.size() - 2], b.shape.back()});
  return generate(shape, [&](Index i) {
    return sum_over({a.shape.back()}, [&](Index k) {
      return a[with(i, i.size() - 1, k[0])] * b[with(i, i.size() - 2, k[0])];
    });
  });
}

Array transposed(const Array& a) {
  const auto swapped = [](Dims dims) {
    std::swap(dims[dims.size() - 2], dims.back());
    return dims;
  };
  return generate(swapped(a.shape), [&](Index i) { return a[swapped(i)]; });
}

}  // namespace tensel::test
