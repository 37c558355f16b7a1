// Faults that other libraries have shipped, each with its right answer.

#include <cmath>
#include <limits>

#include "ops/both_ways.h"

namespace tensel::test {
namespace {

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr Tolerance kFloat{.rtol = 1e-6, .atol = 1e-30};
constexpr Tolerance kFourDigits{.atol = 1e-4};
constexpr DType kFloats[] = {float16, bfloat16, float32, float64};

/// Row `i` has its NaN at place `i`, so that it visits every lane and the remainder.
Tensor nan_on_the_diagonal(DType dtype) {
  return masked_fill(full({37, 37}, 2, dtype), eye(37, bool_), kNaN);
}

TEST(Pitfalls, NanComesThroughElementwiseFunctions) {
  const auto functions = OP(stack(
      {relu(x[0]),       clamp(x[0], 0, 1), maximum(x[0], 3), maximum(3, x[0]),  minimum(x[0], 1),
       minimum(1, x[0]), relu6(x[0]),       hardtanh(x[0]),   hardsigmoid(x[0]), hardswish(x[0]),
       leaky_relu(x[0]), elu(x[0]),         softplus(x[0]),   mish(x[0]),        logsigmoid(x[0]),
       sigmoid(x[0]),    tanh(x[0]),        gelu(x[0]),       silu(x[0]),        exp(x[0]),
       log(x[0]),        erf(x[0])}));
  for (const DType dtype : kFloats) {
    expect_results(OP(all(isnan(functions(x)[0]) == isnan(x[0]), {1, 2})),
                   {nan_on_the_diagonal(dtype)}, {Values(22, 1)});
  }
}

TEST(Pitfalls, NanComesThroughReductionsAndPools) {
  for (const DType dtype : kFloats) {
    const Tensor input = nan_on_the_diagonal(dtype);
    for (const int64_t dim : {0, 1}) {
      expect_results(OP(Tensors{amax(x[0], dim), amin(x[0], dim), max(x[0], dim).values,
                                topk(x[0], 1, dim).values, logsumexp(x[0], dim), norm(x[0], 3, dim),
                                softmax(x[0], dim).select(dim, 0)}),
                     {input}, std::vector(7, Values(37, kNaN)));
      expect_results(OP(argmax(x[0], dim)), {input}, {arange(37).to_vector<double>()});
    }
    expect_results(OP(Tensors{max_pool1d(x[0], 37), adaptive_max_pool1d(x[0], 1)}), {input},
                   std::vector(2, Values(37, kNaN)));
  }
}

TEST(Pitfalls, ExponentialsDoNotOverflowInside) {
  for (const DType dtype : {float32, float64}) {
    const auto check = [&](Tensor (*f)(const Tensor&), const Values& at, const Values& value,
                           const Values& slope) {
      expect_results(OP(with_gradient(f(x[0]), x[0])), {leaf(at, dtype)}, {value, slope}, kFloat);
    };
    const Values far{-1e30, -200, 200, 1e30};
    const Values rectified{0, 0, 200, 1e30};
    const Values step{0, 0, 1, 1};
    check([](const Tensor& x) { return softplus(x); }, far, rectified, step);
    check([](const Tensor& x) { return softplus(x, 1, kInf); }, far, rectified, step);
    check([](const Tensor& x) { return gelu(x); }, far, rectified, step);
    check([](const Tensor& x) { return gelu(x, GeluApproximation::Tanh); }, far, rectified, step);
    check([](const Tensor& x) { return gelu(x); }, {25, -25}, {25, 0}, {1, 0});
    check([](const Tensor& x) { return elu(x); }, far, {-1, -1, 200, 1e30}, step);
    check(silu, far, rectified, step);
    check(mish, far, rectified, step);
    check(hardswish, far, rectified, step);
    check(sigmoid, far, step, {0, 0, 0, 0});
    check(tanh, {-200, 60}, {-1, 1}, {0, 0});
    check(logsigmoid, far, {-1e30, -200, 0, 0}, {1, 1, 0, 0});
  }
  expect_results(OP(logsumexp(x[0], 1)), {tensor({{1e3, 1e3}, {-kInf, -kInf}, {kInf, 0.0}})},
                 {{1e3 + std::log(2), -kInf, kInf}}, kFloat);
  expect_results(OP(norm(x[0], 100)), {tensor({0.0, 1e3})}, {{1e3}}, kFloat);
}

TEST(Pitfalls, AConfidentlyWrongLossKeepsItsGradient) {
  const Tensor logits = leaf({0, 100});
  for (const Tensor& target : {full({}, 0), tensor({1.0, 0.0})}) {
    expect_results(OP(with_gradient(cross_entropy(x[0], x[1]), x[0])), {logits, target},
                   {{100}, {-1, 1}}, kFloat);
  }
  expect_results(
      OP(with_gradient(binary_cross_entropy_with_logits(x[0], x[1], {.reduction = Reduction::None}),
                       x[0])),
      {leaf({-200, 200, -20}), tensor({1.0, 0.0, 0.0})},
      {{200, 200, std::exp(-20)}, {-1, 1, std::exp(-20)}}, kFloat);
  expect_results(
      OP(with_gradient(binary_cross_entropy(x[0], x[1], {.reduction = Reduction::None}), x[0])),
      {leaf({0, 1, 1}), tensor({1.0, 0.0, 1.0})}, {{100, 100, 0}, {-1e12, 1e12, 0}}, kFloat);
}

TEST(Pitfalls, AClassWithNoMassAddsNothing) {
  const Tensor target = tensor({1.0, 0.0});
  expect_results(OP(with_gradient(cross_entropy(x[0], x[1]), x[0])), {leaf({0, -kInf}), target},
                 {{0}, {0, 0}});
  expect_results(OP(with_gradient(cross_entropy(x[0], x[1]), x[0])),
                 {leaf({0, -kInf}), full({}, 0)}, {{0}, {0, 0}});
  expect_results(OP(with_gradient(cross_entropy_from_probabilities(x[0], x[1]), x[0])),
                 {leaf({1, 0}), target}, {{0}, {-1, 0}});
  expect_results(OP(with_gradient(kl_div(x[0], x[1], Reduction::Sum), x[0])),
                 {leaf({0, -kInf}), target}, {{0}, {-1, 0}});
}

TEST(Pitfalls, FullyMaskedAttentionGivesZero) {
  const auto attend =
      OP(with_gradient(scaled_dot_product_attention(x[0], x[0], x[0], {.attn_mask = x[1]}), x[0]));
  const Tensor input = tensor({{1.0}, {3.0}}).requires_grad_();
  for (const Tensor& mask :
       {tensor({{false, false}, {false, true}}), tensor({{-kInf, -kInf}, {-kInf, 0.0}})}) {
    expect_results(attend, {input, mask}, {{0, 3}, {0, 1}}, {.atol = 1e-6});
  }
  expect_results(OP(softmax(x[0])), {tensor({-2e4, -2e4})}, {{0.5, 0.5}});
}

TEST(Pitfalls, VarianceDoesNotCancel) {
  const Tensor input = tensor({30000.0, 30002.0, 30004.0});
  const auto norms = [](const Tensors& x) {
    const Tensor channel = x[0].reshape({1, 1, 3});
    return Tensors{layer_norm(x[0], 3), group_norm(channel, 1), instance_norm(channel),
                   batch_norm(channel, {}, {}, {.training = true})};
  };
  expect_results(norms, {input}, std::vector(4, Values{-1.2247, 0, 1.2247}), kFourDigits);
  expect_results(OP(Tensors{var(x[0]), stddev(x[0])}), {input}, {{4}, {2}});
}

TEST(Pitfalls, ANormOfZerosHasAFiniteGradient) {
  for (const double p : {0.5, 1.0, 2.0, 3.0, -1.0, kInf}) {
    expect_results(OP(with_gradient(norm(x[0], p), x[0])), {leaf({0, 0})}, {{0}, {0, 0}});
  }
  expect_results(OP(with_gradient(stddev(x[0]), x[0])), {leaf({3, 3})}, {{0}, {0, 0}});
  expect_results(OP(normalize(x[0], 2, 0)), {zeros({2}, float16)}, {{0, 0}});
}

TEST(Pitfalls, PowerOfANegativeNumber) {
  expect_results(OP(with_gradient(pow(x[0], x[1]), x[0])),
                 {leaf({-3, -2, 0}), tensor({2.0, 3.0, 0.0})}, {{9, -8, 1}, {-6, 12, 0}}, kFloat);
}

TEST(Pitfalls, IntegerDivision) {
  const auto divisions = OP(Tensors{trunc_divide(x[0], x[1]), floor_divide(x[0], x[1]),
                                    remainder(x[0], x[1]), fmod(x[0], x[1])});
  expect_results(divisions, {tensor({-9}), tensor({4})}, {{-2}, {-3}, {3}, {-1}});
  expect_results(divisions, {tensor({INT64_MIN}), tensor({-1})}, {{-0x1p63}, {-0x1p63}, {0}, {0}});
  expect_results(divisions, {tensor({INT32_MIN}, int32), tensor({-1}, int32)},
                 {{-0x1p31}, {-0x1p31}, {0}, {0}});
  for (const auto divide : {trunc_divide, floor_divide, static_cast<decltype(&add)>(remainder),
                            static_cast<decltype(&add)>(fmod)}) {
    eager_and_compiled(OP(divide(x[0], x[1])), [](const Operation& run) {
      run({tensor({1, 1}), tensor({1, 1})});
      EXPECT_THROW(run({tensor({1, 1}), tensor({1, 0})}), ValueError);
    });
  }
}

TEST(Pitfalls, AProductLeavesNothingStale) {
  expect_results(OP(matmul(x[0], x[1])), {ones({2, 0}), ones({0, 3})}, {Values(6, 0)});
  for (const int64_t inner : {0, 4}) {
    eager_and_compiled(OP(matmul_out(x[0], x[1], x[2])), [&](const Operation& run) {
      const Tensor out = full({2, 3}, kNaN);
      run({out, ones({2, inner}), ones({inner, 3})});
      EXPECT_TRUE(has_values(out, Values(6, static_cast<double>(inner))));
    });
  }
  expect_results(OP(addmm(x[0], x[1], x[1], 0)), {full({1}, kNaN), ones({1, 1})}, {{1}});
}

TEST(Pitfalls, ABroadcastOperandSumsItsGradient) {
  expect_results(OP(with_gradient(sum(matmul(x[0], x[1])), x[0])),
                 {tensor({{1.0, 2.0}}).requires_grad_(), arange(3.0, 7.0).reshape({2, 2, 1})},
                 {{28}, {8, 10}});
}

TEST(Pitfalls, AValueUsedTwiceGetsBothGradients) {
  const auto diamond = [](const Tensors& x) {
    const Tensor h = x[0] * 2;
    return with_gradient(h * h + h, x[0]);
  };
  expect_results(diamond, {leaf({3})}, {{42}, {26}});
  // Following every path would take 2^100 steps.
  const auto chain = [](const Tensors& x) {
    Tensor y = x[0];
    for (int i = 0; i < 100; ++i) y = y * 0.25 + y * 0.75;
    return with_gradient(y, x[0]);
  };
  expect_results(chain, {leaf({3})}, {{3}, {1}});
}

TEST(Pitfalls, RepeatedIndicesAddTheirGradients) {
  const Tensors inputs = {leaf({4, 5, 6}), tensor({2, 0, 2}), tensor({1.0, 10.0, 100.0})};
  const Operation lookups[] = {OP(gather(x[0], 0, x[1])), OP(index_select(x[0], 0, x[1])),
                               OP(index(x[0], {x[1]})),
                               OP(embedding(x[1], x[0].unsqueeze(1)).flatten())};
  for (const Operation& lookup : lookups) {
    expect_results(OP(with_gradient(lookup(x)[0], x[0], x[2])), inputs, {{6, 4, 6}, {10, 0, 101}});
  }
}

TEST(Pitfalls, Ties) {
  const Tensor input = leaf({7, 7, 1});
  expect_results(OP(with_gradient(amax(x[0]), x[0])), {input}, {{7}, {0.5, 0.5, 0}});
  expect_results(OP(with_gradient(max(x[0], 0).values, x[0])), {input}, {{7}, {1, 0, 0}});
  expect_results(OP(with_gradient(max_pool1d(x[0].unsqueeze(0), 3), x[0])), {input},
                 {{7}, {1, 0, 0}});
  expect_results(OP(with_gradient(maximum(x[0], x[1]), x[0])), {input, tensor({7.0, 8.0, 0.0})},
                 {{7, 8, 1}, {0.5, 0, 1}});
}

TEST(Pitfalls, LogSoftmaxGradient) {
  expect_results(OP(with_gradient(log_softmax(x[0]), x[0], x[1])[1]),
                 {leaf({0, 0}), tensor({1.0, 3.0})}, {{-1, 1}}, kFloat);
}

TEST(Pitfalls, AFastPathKeepsTheWholeGradient) {
  const Tensor strided =
      tensor({1.0, 9.0, 0.0, 9.0, -1.0}).slice(0, {}, {}, -2).detach().requires_grad_();
  for (const Tensor& input : {leaf({-1, 0, 1}), strided}) {
    expect_results(OP(with_gradient(layer_norm(x[0], 3, {}, {}, 0), x[0], x[1])[1]),
                   {input, tensor({1.0, 0.0, 0.0})}, {{0.2041, -0.4082, 0.2041}}, kFourDigits);
  }
}

TEST(Pitfalls, DrawsDifferAndSeedsRepeat) {
  eager_and_compiled(OP(randn({8})), [](const Operation& run) {
    manual_seed(7);
    const Tensor first = run({})[0];
    EXPECT_FALSE(equal(run({})[0], first));
    manual_seed(7);
    EXPECT_TRUE(matches(run({})[0], first));
  });
}

TEST(Pitfalls, CeilModeStartsNoWindowInThePadding) {
  expect_results(OP(max_pool1d(x[0], 2, {.padding = 1, .ceil_mode = true})),
                 {tensor({{1.0, 2.0, 3.0}})}, {{1, 3}});
  expect_results(OP(avg_pool1d(x[0], 2, {.ceil_mode = true})), {tensor({{2.0, 4.0, 9.0}})},
                 {{3, 9}});
}

TEST(Pitfalls, FusionKeepsEveryOutput) {
  const auto both_values = [](const Tensors& x) {
    const Tensor gate = sigmoid(x[0]);
    return Tensors{gate, x[0] * gate};
  };
  expect_results(both_values, {tensor({2.0})}, {{0.8808}, {1.7616}}, kFourDigits);
}

TEST(Pitfalls, ACapturedTensorIsNotFolded) {
  const Tensor b = ones({1});
  eager_and_compiled(OP(x[0] + b * 2), [&](const Operation& run) {
    b.fill_(1);
    EXPECT_TRUE(has_values(run({zeros({1})})[0], {2}));
    b.fill_(5);
    EXPECT_TRUE(has_values(run({zeros({1})})[0], {10}));
  });
}

TEST(Pitfalls, LongSumsKeepTheirPrecision) {
  constexpr int64_t kCount = 1 << 20;
  const double sum_of_tenths = static_cast<double>(0.1F) * kCount;
  expect_results(
      OP(Tensors{sum(x[0], 0), sum(x[0]) / 2, cumsum(x[0], 0)[-1]}), {full({kCount, 2}, 0.1)},
      {{sum_of_tenths, sum_of_tenths}, {sum_of_tenths}, {sum_of_tenths, sum_of_tenths}}, kFloat);
  // The total is past the largest float16.
  expect_results(OP(Tensors{mean(x[0]), mse_loss(x[0], zeros_like(x[0]))}),
                 {full({70000}, 2, float16)}, {{2}, {4}});
}

}  // namespace
}  // namespace tensel::test
