#pragma once

#include <algorithm>
#include <functional>

#include "support/expect.h"
#include "tensel/tensel.h"

namespace tensel::test {

using Tensors = std::vector<Tensor>;
using Function = std::function<Tensor(const Tensors&)>;

class Gpu : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!cuda::is_available()) GTEST_SKIP();
    manual_seed(5);
  }
};

/// The result, and the gradients of a weighted sum of it for the floating-point inputs.
inline Tensors with_gradients(const Function& function, const Tensors& inputs) {
  Tensors results{function(inputs)};
  if (!results[0].requires_grad()) return results;
  const Tensor weights = cos(arange(results[0].numel(), {float64, inputs[0].device()}));
  Tensors leaves = inputs;
  std::erase_if(leaves, [](const Tensor& x) { return !x.requires_grad(); });
  const Tensor upstream = weights.to(results[0].dtype()).reshape(results[0].shape());
  std::ranges::copy(grad({results[0]}, leaves, {.grad_outputs = {upstream}}),
                    std::back_inserter(results));
  return results;
}

/// Compares a plan on the GPU, launched and replayed, with float64 on the CPU. The error allowed is
/// `roundings` of the dtype, at the scale of the largest value.
inline void expect_like_cpu(const Function& function, const Tensors& inputs,
                            double roundings = 30) {
  Tensors wide;
  Tensors moved;
  for (const Tensor& x : inputs) {
    const bool is_real = is_floating_point(x.dtype());
    wide.push_back(is_real ? x.to(float64).detach().requires_grad_() : x);
    moved.push_back(is_real ? x.to("cuda").requires_grad_() : x.to("cuda"));
  }
  manual_seed(9);
  const Tensors expected = with_gradients(function, wide);
  const auto compiled = compile([&](const Tensors& x) { return with_gradients(function, x); });
  for (int call = 0; call < 2; ++call) {
    manual_seed(9);
    const Tensors actual = compiled(moved);
    ASSERT_EQ(actual.size(), expected.size());
    for (size_t i = 0; i < actual.size(); ++i) {
      const DType dtype = actual[i].dtype();
      const double unit = dtype == float32 ? 0x1p-23 : dtype == float64 ? 0x1p-50 : 0;
      const double scale = unit == 0 ? 0 : std::max(1e-30, abs(expected[i]).amax().item<double>());
      EXPECT_EQ(actual[i].shape(), expected[i].shape());
      EXPECT_TRUE(has_values(actual[i], expected[i].to_vector<double>(),
                             {.atol = roundings * unit * scale}))
          << "result " << i << " of call " << call;
    }
  }
}

}  // namespace tensel::test

/// A Function from an expression in the inputs `x`.
#define OF(...) [=](const Tensors& x) -> Tensor { return __VA_ARGS__; }
