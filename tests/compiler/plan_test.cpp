// What the passes make of a function.

#include <gmock/gmock.h>

#include "support/expect.h"
#include "tensel/tensel.h"

namespace tensel::test {
namespace {

using ::testing::HasSubstr;

/// Also checks the result against the eager one, with the passes on and off.
Plan plan_of(const std::function<Tensor(const Tensor&)>& body, const Tensor& x) {
  const auto optimized = compile(body);
  EXPECT_TRUE(matches(optimized(x), body(x), {1e-5, 1e-5}));
  EXPECT_TRUE(matches(compile(body, {.optimize = false})(x), body(x)));
  return optimized.plan();
}

TEST(Plan, AnElementwiseChainIsOneKernelWithNoArena) {
  const Plan plan = plan_of(
      [](const Tensor& x) {
        return (sigmoid(x.t() * 2 + 1) * x.t()).unsqueeze(1).exp().sqrt() - 3;
      },
      randn({30, 20}));
  EXPECT_EQ(plan.kernel_count(), 1);
  EXPECT_EQ(plan.arena_bytes(), 0);
}

TEST(Plan, ProductsTakeEpiloguesAndReductionsPrologues) {
  const Tensor w = randn({24, 16});
  const Tensor bias = randn({24});
  EXPECT_THAT(plan_of([&](const Tensor& x) { return gelu(linear(x, w, bias)); }, randn({2, 5, 16}))
                  .to_string(),
              HasSubstr("matmul | add gelu"));
  EXPECT_THAT(plan_of([](const Tensor& x) { return (x * x).sum(1); }, randn({9, 50})).to_string(),
              HasSubstr("mul | sum"));
}

TEST(Plan, DropsDeadRepeatedAndConstantWork) {
  const auto body = [](const Tensor& x) {
    cumsum(x, 0);
    return softmax(x) + softmax(x) * sin(arange(8.0));
  };
  EXPECT_EQ(plan_of(body, randn({3, 8})).kernel_count(), 2);
}

TEST(Plan, RecognisesASoftmaxOnlyWhereItIsOne) {
  const auto spelled_out = [](int64_t sum_axis) {
    return [sum_axis](const Tensor& x) {
      const Tensor terms = exp(x - x.amax(1, true));
      return terms / terms.sum(sum_axis, true);
    };
  };
  EXPECT_EQ(plan_of(spelled_out(1), randn({8, 8})).kernel_count(), 1);
  EXPECT_GT(plan_of(spelled_out(0), randn({8, 8})).kernel_count(), 1);
}

TEST(Plan, AReluBeforeAPoolIsDifferentiatedAtThePooledValues) {
  const Tensor x = randn({3, 2, 9, 8});
  const Tensor w = randn({5, 2, 3, 3}).requires_grad_();
  for (const bool is_used_twice : {false, true}) {
    const auto gradient = [&](const Tensor& input) {
      const Tensor y = relu(conv2d(input, w) - 3);
      const Tensor loss = sin(max_pool2d(y, 3, {.stride = 2, .padding = 1})).sum();
      return grad({is_used_twice ? loss + y.sum() : loss}, {w})[0];
    };
    const auto compiled = compile(gradient);
    EXPECT_TRUE(matches(compiled(x), gradient(x), {1e-5, 1e-5}));
    EXPECT_EQ(compiled.plan().to_string().contains("relu_grad [3, 5, 7, 6]"), is_used_twice);
  }
}

TEST(Plan, WorkOnWeightsAloneRunsOnlyWhenTheyChange) {
  const Tensor w = ones({20, 20});
  const auto f = compile([&](const Tensor& x) { return matmul(x, cat({w, w * 2}, 1)) * w.sum(); });
  const Profiler profiler;
  EXPECT_EQ(f(ones({8, 20})).max().item<int>(), 16'000);
  EXPECT_EQ(profiler.rows().size(), 1);
  w.mul_(2);
  EXPECT_EQ(f(ones({8, 20})).max().item<int>(), 64'000);
}

TEST(Plan, AnIndexedWriteDoesNotCopyItsTarget) {
  const Tensor cache = zeros({100, 4});
  const auto write =
      compile([&](const Tensor& rows, const Tensor& x) { index_copy_(cache, 0, rows, x); });
  write(tensor({7, 9}), ones({2, 4}));
  EXPECT_EQ(write.plan().arena_bytes(), 0);
  EXPECT_TRUE(throws<IndexError>([&] { write(tensor({8, 100}), ones({2, 4})); }));
  EXPECT_TRUE(has_values(cache.select(1, 0).slice(0, 6, 11), {0, 1, 0, 1, 0}));
}

TEST(Plan, TheArenaIsReused) {
  const auto body = [](Tensor x) {
    for (int i = 0; i < 20; ++i) x = softmax(x) * 10;
    return x;
  };
  EXPECT_LT(plan_of(body, randn({32, 64})).arena_bytes(), 3 * sizeof(float) * 32 * 64);
}

TEST(Plan, CanBeDrawnAndProfiled) {
  const auto f = compile([](const Tensor& x) { return relu(matmul(x, x)).sum(); });
  const Profiler profiler;
  for (int call = 0; call < 3; ++call) f(ones({10, 10}));
  EXPECT_THAT(f.plan().to_dot(), HasSubstr("kernel0 -> kernel1 [label=\"[10, 10]\"]"));
  const std::vector<Profiler::Row> rows = profiler.rows();
  ASSERT_EQ(rows.size(), 2);
  EXPECT_EQ(rows[0].kernel, "matmul | relu [10, 10] x [10, 10]");
  EXPECT_EQ(rows[0].flops, 6000);
  EXPECT_GT(rows[0].seconds, 0);
  EXPECT_THAT(profiler.to_string(), HasSubstr("sum [10, 10]"));
}

}  // namespace
}  // namespace tensel::test
