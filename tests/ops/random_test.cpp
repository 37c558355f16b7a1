#include <cmath>

#include "ops/both_ways.h"

namespace tensel::test {
namespace {

constexpr int64_t kDraws = 20000;
/// Five standard errors of a share of kDraws.
constexpr Tolerance kShare{.atol = 0.018};

class Random : public ::testing::Test {
 protected:
  Random() { manual_seed(1); }
};

Tensor shares(const Tensor& indices, int64_t classes) {
  return one_hot(indices, classes).to(float64).mean(-2);
}

TEST_F(Random, UniformAndNormalHaveTheirDistributions) {
  for (const DType dtype : {float16, bfloat16, float32, float64}) {
    for (const Tensor& u : {rand({kDraws}, dtype), rand_like(empty({kDraws}, dtype))}) {
      EXPECT_TRUE(has_values(shares(floor(u * 4).to(int64), 4), Values(4, 0.25), kShare));
    }
    for (const Tensor& n : {randn({kDraws}, dtype), randn_like(empty({kDraws}, dtype)),
                            (empty({kDraws}, dtype).normal_(3, 2) - 3) / 2}) {
      const Tensor below = n.unsqueeze(1) < tensor({-2.0, -1.0, 0.0, 1.0});
      EXPECT_TRUE(has_values(below.to(float64).mean(0), {0.0228, 0.1587, 0.5, 0.8413}, kShare));
    }
  }
  EXPECT_TRUE(has_values(shares(floor(empty({kDraws}).uniform_(1, 3)).to(int64), 3), {0, 0.5, 0.5},
                         kShare));
  EXPECT_TRUE(has_values(shares(randint(-1, 4, {kDraws}) + 1, 5), Values(5, 0.2), kShare));
  const Tensor order = randperm(100);
  EXPECT_FALSE(equal(order, arange(100)));
  EXPECT_TRUE(matches(sort(order).values, arange(100)));
}

TEST_F(Random, EveryPermutationIsAsLikely) {
  const Tensor counts = zeros({27});
  for (int draw = 0; draw < 6000; ++draw)
    counts[sum(randperm(3) * tensor({9, 3, 1})).item<int64_t>()].add_(1);
  EXPECT_TRUE(matches(masked_select(counts, counts > 0), full({6}, 1000.0), {.atol = 120}));
  EXPECT_TRUE(matches(sort(randperm(1000)).values, arange(1000)));
  EXPECT_EQ(randperm(0).shape(), Shape{0});
}

TEST_F(Random, AStateResumesTheSequence) {
  rand({3});
  const Tensor state = get_rng_state();
  const Tensor next = rand({5});
  set_rng_state(state);
  EXPECT_TRUE(matches(rand({5}), next));
}

TEST_F(Random, APlanDrawsWhatEagerCodeDraws) {
  const auto draws = OP(Tensors{
      rand({37}), rand({37}), randn({3, 5}, float64), randint(0, 9, {37}), randperm(9),
      rand_like(x[0]), x[0].detach().clone().uniform_(), bernoulli(x[0]), multinomial(x[0], 2),
      multinomial(x[0], 9, true), with_gradient(dropout(x[0]), x[0])[1], dropout1d(x[0]),
      with_gradient(scaled_dot_product_attention(x[0], x[0], x[0], {.dropout_p = 0.5}), x[0])[1],
      rnn(x[0], {}, std::vector(2, RecurrentWeights{x[0], x[0]}), {.dropout = 0.5}).output});
  const Tensors inputs = {rand({5, 5}).t().detach().requires_grad_()};
  manual_seed(2);
  const Tensors calls[] = {draws(inputs), draws(inputs)};
  on_every_simd_target([&] {
    eager_and_compiled(draws, [&](const Operation& run) {
      manual_seed(2);
      for (const Tensors& expected : calls) {
        const Tensors actual = run(inputs);
        for (size_t i = 0; i < expected.size(); ++i) {
          EXPECT_TRUE(matches(actual[i], expected[i], {.atol = 1e-5})) << "result " << i;
        }
      }
    });
  });
}

TEST_F(Random, DropoutScalesWhatItKeeps) {
  const Tensor x = full({kDraws}, 3.0).requires_grad_();
  const Tensors result = with_gradient(dropout(x, 0.25), x);
  const Tensor kept = (result[0] != 0).to(float32);
  EXPECT_TRUE(has_values(kept.mean(), {0.75}, kShare));
  EXPECT_TRUE(matches(result[0], kept * 4, {.rtol = 1e-6}));
  EXPECT_TRUE(matches(result[1], kept * 4 / 3, {.rtol = 1e-6}));
  EXPECT_TRUE(dropout(x, 0.25, false).is_same(x));
  EXPECT_TRUE(matches(dropout(x, 1), zeros_like(x)));
}

TEST_F(Random, ChannelDropoutDropsWholeChannels) {
  const Tensor planes[] = {dropout1d(ones({100, 200, 4})), dropout1d(ones({kDraws, 4})),
                           dropout2d(ones({100, 200, 2, 2})), dropout3d(ones({kDraws, 2, 1, 2}))};
  for (const Tensor& y : planes) {
    const Tensor channels = y.reshape({kDraws, 4});
    EXPECT_TRUE(matches(channels.amax(1), channels.amin(1)));
    EXPECT_TRUE(has_values(channels.mean() / 2, {0.5}, kShare));
  }
}

TEST_F(Random, AttentionDropoutAppliesToTheWeights) {
  const Tensor weights = scaled_dot_product_attention(zeros({kDraws / 4, 1}), zeros({4, 1}), eye(4),
                                                      {.dropout_p = 0.5});
  EXPECT_TRUE(has_values(shares(round(weights * 4).to(int64).flatten(), 3), {0.5, 0, 0.5}, kShare));
}

TEST_F(Random, BernoulliFollowsItsProbabilities) {
  const Tensor means = bernoulli(tensor({0.0, 1.0, 0.3}).expand({kDraws, 3})).mean(0);
  EXPECT_TRUE(has_values(means.slice(0, 0, 2), {0, 1}));
  EXPECT_TRUE(has_values(means[2], {0.3}, kShare));
}

TEST_F(Random, MultinomialFollowsItsWeights) {
  const Tensor weights = tensor({{0.0, 1.0, 0.0, 3.0, 0.0}, {2.0, 2.0, 2.0, 0.0, 4.0}});
  const Tensor drawn = shares(multinomial(weights, kDraws, true), 5);
  EXPECT_TRUE(has_values(drawn, {0, 0.25, 0, 0.75, 0, 0.2, 0.2, 0.2, 0, 0.4}, kShare));
  EXPECT_TRUE(matches(drawn == 0, weights == 0));

  // The pair (i, j) has probability p[i] * p[j] / (1 - p[i]).
  const Tensor pairs = multinomial(tensor({1.0, 1.0, 2.0}).expand({kDraws, 3}), 2);
  EXPECT_TRUE(has_values(shares(pairs.select(1, 0) * 3 + pairs.select(1, 1), 9),
                         {0, 1. / 12, 1. / 6, 1. / 12, 0, 1. / 6, 0.25, 0.25, 0}, kShare));
}

TEST_F(Random, BadProbabilitiesAreCaughtOnEveryCall) {
  const auto check = [](const Operation& operation, const std::vector<Values>& bad_inputs) {
    eager_and_compiled(operation, [&](const Operation& run) {
      run({tensor({0.5, 0.5})});
      for (const Values& bad : bad_inputs) EXPECT_THROW(run({tensor(bad, float32)}), ValueError);
    });
  };
  check(OP(multinomial(x[0], 1, true)), {{1, -1}, {1, NAN}, {1, INFINITY}, {0, 0}});
  check(OP(multinomial(x[0], 2)), {{1, 0}});
  check(OP(bernoulli(x[0])), {{0, 1.5}, {-1, 0}, {NAN, 0}});
}

}  // namespace
}  // namespace tensel::test
