#pragma once

#include <gtest/gtest.h>

#include <string>

#include "ops/table.h"
#include "support/expect.h"
#include "support/simd_targets.h"
#include "tensel/compile.h"

namespace tensel::test {

/// Calls `body` with `operation` as it is, and compiled with and without the passes.
inline void eager_and_compiled(const Operation& operation,
                               FunctionRef<void(const Operation&)> body) {
  {
    SCOPED_TRACE("eager");
    body(operation);
  }
  for (const bool optimize : {false, true}) {
    SCOPED_TRACE(optimize ? "compiled" : "compiled with no passes");
    body(
        compile([&](const Tensors& x) -> Tensors { return operation(x); }, {.optimize = optimize}));
  }
}

/// Checks each result's values, eager and compiled, on every SIMD target.
inline void expect_results(const Operation& operation, const Tensors& inputs,
                           const std::vector<Values>& expected, Tolerance tolerance = {}) {
  on_every_simd_target([&] {
    eager_and_compiled(operation, [&](const Operation& run) {
      const Tensors results = run(inputs);
      ASSERT_EQ(results.size(), expected.size());
      for (size_t i = 0; i < results.size(); ++i) {
        EXPECT_TRUE(has_values(results[i], expected[i], tolerance)) << "result " << i;
      }
    });
  });
}

/// `y`, and its gradient for `x`.
inline Tensors with_gradient(const Tensor& y, const Tensor& x, const Tensor& upstream = {}) {
  return {y, grad({y}, {x}, {.grad_outputs = {upstream.defined() ? upstream : ones_like(y)}})[0]};
}

inline Tensor leaf(const Values& values, DType dtype = float32) {
  return tensor(values, dtype).requires_grad_();
}

}  // namespace tensel::test
