#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

// Finds how a number depends on sizes, from its value in each of several traces.

namespace tensel::onnx::exporter {

/// A value for each trace.
using Series = std::vector<double>;

/// `factor` times the product of the variables, which are positions in a list of Series.
struct Term {
  double factor = 0;
  std::vector<size_t> variables = {};
  /// With a divisor, the product becomes `(product + shift) / divisor`, rounded down.
  int64_t divisor = 1;
  int64_t shift = 0;
};

/// `scale * (offset + terms) ^ power`. An integer one has whole factors, and neither scale nor
/// power.
struct Formula {
  double offset = 0;
  std::vector<Term> terms = {};
  bool is_integer = true;
  double power = 1;
  double scale = 1;
};

// Each of these takes the simplest formula that gives every value, and a target that varies.

/// A multiple of a product of variables, plus a whole number, and perhaps plus or minus a variable.
std::optional<Formula> fit_polynomial(const Series& target, std::span<const Series> variables);
/// What dividing a variable with rounding gives: quotients, remainders and the next multiple.
std::optional<Formula> fit_staircase(const Series& target, std::span<const Series> variables);
/// A linear function of a product, its reciprocal, or the root of either, within a relative error.
std::optional<Formula> fit_real(const Series& target, std::span<const Series> variables,
                                double tolerance);

inline bool varies(const Series& series) {
  for (const double value : series) {
    if (value != series[0] && value == value) return true;
  }
  return false;
}

}  // namespace tensel::onnx::exporter
