#include <gtest/gtest.h>

#include <cmath>

#include "tensel/tensel.h"

namespace tensel::nn {
namespace {

class ClipGrad : public testing::TestWithParam<bool> {
 protected:
  /// Gives `a` and `b` the gradients `size` times [3, -4] and 12, and then calls `clip`.
  Tensor run(double size, const std::function<Tensor(const std::vector<Tensor>&)>& clip) const {
    const auto step = [&](const Tensor& factor) {
      a.set_grad({});
      b.set_grad({});
      (factor * ((a * tensor({3.0, -4.0})).sum() + 12 * b)).backward();
      return clip({a, zeros({3}).requires_grad_(), b});
    };
    return GetParam() ? compile(step)(full({}, size)) : step(full({}, size));
  }

  Tensor a = zeros({2}).requires_grad_();
  Tensor b = zeros({}).requires_grad_();
};

TEST_P(ClipGrad, ScalesOnlyANormThatIsTooLarge) {
  const auto clip = [](const auto& params) { return clip_grad_norm_(params, 13); };
  EXPECT_FLOAT_EQ(run(2, clip).item<float>(), 26);
  EXPECT_TRUE(allclose(a.grad(), tensor({3.0, -4.0})));
  EXPECT_FLOAT_EQ(run(0.5, clip).item<float>(), 6.5);
  EXPECT_EQ(b.grad().item<float>(), 6);
  EXPECT_EQ(run(0, clip).item<float>(), 0);
  EXPECT_EQ(b.grad().item<float>(), 0);
}

TEST_P(ClipGrad, TakesOtherNorms) {
  EXPECT_FLOAT_EQ(run(1, [](const auto& p) { return clip_grad_norm_(p, 1, 1); }).item<float>(), 19);
  EXPECT_EQ(run(1, [](const auto& p) { return clip_grad_norm_(p, 3, INFINITY); }).item<float>(),
            12);
  EXPECT_TRUE(allclose(a.grad(), tensor({0.75, -1.0})));
  EXPECT_THROW(clip_grad_norm_({a}, -1), ValueError);
}

TEST_P(ClipGrad, ClampsValues) {
  run(1, [](const auto& params) {
    clip_grad_value_(params, 3.5);
    return Tensor();
  });
  EXPECT_TRUE(equal(a.grad(), tensor({3.0, -3.5})));
  EXPECT_EQ(b.grad().item<float>(), 3.5);
}

TEST_P(ClipGrad, ScalesEachOfTwoEqualGradientsOnce) {
  const Tensor twin = zeros({2}).requires_grad_();
  const auto step = [&](const Tensor& x) {
    ((a + twin) * x).sum().backward();
    clip_grad_norm_({a, twin}, 1);
  };
  GetParam() ? compile(step)(ones({2})) : step(ones({2}));
  EXPECT_TRUE(allclose(a.grad(), full({2}, 0.5)));
  EXPECT_TRUE(allclose(twin.grad(), full({2}, 0.5)));
}

INSTANTIATE_TEST_SUITE_P(EagerAndCompiled, ClipGrad, testing::Bool());

}  // namespace
}  // namespace tensel::nn
