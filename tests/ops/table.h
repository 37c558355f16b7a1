#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "ops/array.h"
#include "tensel/autodiff.h"
#include "tensel/ops.h"

// The table of cases. Each cases_*.cpp adds a family of operations, and table_test.cpp puts every
// case through every check.

namespace tensel::test {

using Tensors = std::vector<Tensor>;
using Arrays = std::vector<Array>;

/// Values are drawn uniformly from [low, high), unless they are listed. A float64 input stands for
/// each floating-point dtype in turn, and is differentiated.
struct Input {
  Shape shape;
  double low = -2;
  double high = 2;
  DType dtype = float64;
  Values listed = {};
};

inline Input reals(const Shape& shape, double low = -2, double high = 2) {
  return {shape, low, high};
}
inline Input integers(const Shape& shape, double low, double high, DType dtype = int64) {
  return {shape, low, high, dtype};
}
inline Input bools(const Shape& shape) { return integers(shape, 0, 2, bool_); }
inline Input listed(const Shape& shape, Values values, DType dtype = int64) {
  return {.shape = shape, .dtype = dtype, .listed = std::move(values)};
}

/// One result or several.
template <class T>
struct Results : std::vector<T> {
  Results(T one) : std::vector<T>{std::move(one)} {}
  Results(std::vector<T> several) : std::vector<T>(std::move(several)) {}
};
inline Tensors both(const ValuesAndIndices& pair) { return {pair.values, pair.indices}; }

using Operation = std::function<Results<Tensor>(const Tensors&)>;
using Reference = std::function<Results<Array>(const Arrays&)>;

/// What an operation is documented not to do.
enum class Limit : uint8_t {
  None,
  NoGradient,
  NoSecondDerivative,
  /// Its shape depends on values, so compiling it must be a TraceError.
  NoTracing,
};

struct Case {
  std::string name;
  std::vector<Input> inputs;
  Operation operation;
  Reference reference;
  Limit limit = Limit::None;
};

using Table = std::vector<Case>;

/// Shapes with rank 0, with no elements, and with rows that span vectors and leave a remainder.
inline std::vector<Shape> assorted_shapes() { return {{}, {0, 3}, {3, 37}}; }

void add_elementwise_cases(Table& table);
void add_reduction_cases(Table& table);
void add_view_cases(Table& table);
void add_movement_cases(Table& table);
void add_product_cases(Table& table);
void add_convolution_cases(Table& table);
void add_normalization_cases(Table& table);
void add_loss_cases(Table& table);
void add_sequence_cases(Table& table);

}  // namespace tensel::test

/// An Operation or a Reference from an expression in the inputs `x`.
#define OP(...) [=]([[maybe_unused]] const Tensors& x) -> Results<Tensor> { return __VA_ARGS__; }
#define REF(...) [=]([[maybe_unused]] const Arrays& x) -> Results<Array> { return __VA_ARGS__; }
/// A function for `generate`, from an expression for the element at `i`.
#define AT(...) [&]([[maybe_unused]] Index i) -> double { return __VA_ARGS__; }
