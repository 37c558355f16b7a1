#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "tensel/tensor.h"

namespace tensel::test {

/// Values match if `|actual - expected| <= atol + rtol * |expected|`. NaN matches only NaN, and an
/// infinity only itself. The default is exact.
struct Tolerance {
  double rtol = 0;
  double atol = 0;
};

/// Compares the elements, in row-major order, on the host.
inline ::testing::AssertionResult has_values(const Tensor& actual,
                                             const std::vector<double>& expected,
                                             Tolerance tolerance = {}) {
  const std::vector<double> values = actual.to_vector<double>();
  if (values.size() != expected.size()) {
    return ::testing::AssertionFailure()
           << "shape " << actual.shape() << " does not hold " << expected.size() << " elements";
  }
  for (size_t i = 0; i < values.size(); ++i) {
    const double allowed = tolerance.atol + tolerance.rtol * std::abs(expected[i]);
    if (values[i] == expected[i] || (std::isnan(values[i]) && std::isnan(expected[i]))) continue;
    if (std::isfinite(expected[i]) && std::abs(values[i] - expected[i]) <= allowed) continue;
    return ::testing::AssertionFailure()
           << "element " << i << " of " << actual.dtype() << actual.shape() << " is " << values[i]
           << ", expected " << expected[i] << " within " << allowed;
  }
  return ::testing::AssertionSuccess();
}

/// Compares shape, dtype and elements.
inline ::testing::AssertionResult matches(const Tensor& actual, const Tensor& expected,
                                          Tolerance tolerance = {}) {
  if (actual.shape() != expected.shape() || actual.dtype() != expected.dtype()) {
    return ::testing::AssertionFailure() << "got " << actual.dtype() << actual.shape()
                                         << ", expected " << expected.dtype() << expected.shape();
  }
  return has_values(actual, expected.to_vector<double>(), tolerance);
}

/// Holds if `action` throws an `E` whose message contains `text`.
template <class E, class Action>
::testing::AssertionResult throws(const Action& action, std::string_view text = "") {
  try {
    action();
  } catch (const E& error) {
    if (std::string_view(error.what()).find(text) != std::string_view::npos) {
      return ::testing::AssertionSuccess();
    }
    return ::testing::AssertionFailure() << "'" << error.what() << "' lacks '" << text << "'";
  } catch (const std::exception& error) {
    return ::testing::AssertionFailure() << "an error of another type: " << error.what();
  }
  return ::testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace tensel::test
