#pragma once

#include <functional>

#include "support/expect.h"
#include "support/simd_targets.h"
#include "support/threads.h"
#include "tensel/tensel.h"

namespace tensel::test {

using Tensors = std::vector<Tensor>;

/// Small whole numbers, whose sums and products are exact in any order.
inline Tensor whole_numbers(const Shape& shape, DType dtype = float32) {
  return randint(-3, 4, shape).to(dtype);
}

/// Checks a result at several thread counts and on every instruction set.
inline void expect_everywhere(const std::function<Tensors()>& compute, const Tensors& expected,
                              double relative_error = 0) {
  on_every_simd_target([&] {
    Tensors first;
    for (const int threads : {1, 2, 3, 8}) {
      const ThreadCount scope(threads);
      const Tensors results = compute();
      if (threads == 1) first = results;
      for (size_t i = 0; i < results.size(); ++i) {
        ASSERT_EQ(results[i].shape(), expected[i].shape());
        ASSERT_TRUE(all(results[i] == first[i]).item<bool>())
            << "result " << i << " differs on " << threads << " threads";
        const auto error = abs(results[i].to(float64) - expected[i]).max().item<double>();
        ASSERT_LE(error, relative_error * abs(expected[i]).max().item<double>()) << "result " << i;
      }
    }
  });
}

}  // namespace tensel::test
