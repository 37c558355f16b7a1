#include "support/counting_allocator.h"
#include "support/expect.h"
#include "tensel/tensel.h"

namespace tensel::test {
namespace {

Tensor leaf(std::initializer_list<double> values) { return tensor(values).requires_grad_(); }

TEST(Autodiff, GradientsAccumulateUntilCleared) {
  const Tensor x = leaf({1, 2});
  for (int i = 0; i < 2; ++i) (x * x).sum().backward();
  EXPECT_TRUE(has_values(x.grad(), {4, 8}));
  x.set_grad({});
  x.sum().backward();
  EXPECT_TRUE(has_values(x.grad(), {1, 1}));
}

TEST(Autodiff, SlicesAddToAGradientThatOthersStillHold) {
  const auto gradients = [](const Tensor& a, const Tensor& b, const Tensor& upstream) {
    const Tensor x = a.detach().requires_grad_(), y = b.detach().requires_grad_();
    const Tensor part = x.slice(0, 1, 3) * 10 + x.slice(0, {}, {}, -2);
    // The sum hands the upstream gradient itself to both x and y, before the slices get theirs.
    return grad({part.sum(), x + y}, {x, y}, {.grad_outputs = {ones({}, float64), upstream}});
  };
  const Tensor upstream = tensor({1.0, 2.0, 3.0, 4.0});
  const Tensor a = zeros({4}, float64), b = zeros({4}, float64);
  for (const auto& results : {gradients(a, b, upstream), compile(gradients)(a, b, upstream)}) {
    EXPECT_TRUE(has_values(results[0], {1, 13, 13, 5}));
    EXPECT_TRUE(has_values(results[1], {1, 2, 3, 4}));
  }
  EXPECT_TRUE(has_values(upstream, {1, 2, 3, 4}));
}

// With a batch dimension, the same products are differentiated one by one.
TEST(Autodiff, AWeightThatShortProductsShareGetsAllItsTerms) {
  manual_seed(1);
  const Tensor weight = (randn({24, 24}, float64) / 5).requires_grad_();
  const Tensor start = randn({3, 24}, float64);
  const auto derivatives = [&](bool is_batched) {
    const Tensor w = is_batched ? weight.unsqueeze(0) : weight;
    const Tensor turned = w.transpose(-1, -2);
    Tensor h = start;
    Tensor loss = square(w).sum();
    for (int step = 0; step < 70; ++step) {
      h = tanh(matmul(h, w) + matmul(h, turned) +
               matmul(w, h.transpose(-1, -2)).transpose(-1, -2)) /
              4 +
          start;
      loss = loss + square(h).sum();
    }
    const Tensor first = grad({loss}, {weight}, {.create_graph = true})[0];
    return std::vector{first, grad({loss}, {turned}, {.retain_graph = true})[0].reshape({24, 24}),
                       grad({square(first).sum()}, {weight})[0]};
  };
  const std::vector<Tensor> shared = derivatives(false);
  const std::vector<Tensor> apart = derivatives(true);
  for (size_t i = 0; i < shared.size(); ++i)
    EXPECT_TRUE(matches(shared[i], apart[i], {1e-9, 1e-9}));
}

TEST(Autodiff, GradientsNeverShareMemory) {
  const Tensor a = leaf({1, 2});
  const Tensor b = leaf({3, 4});
  const Tensor seed = ones({2});
  (a + b).backward(seed);
  a.grad().mul_(5);
  EXPECT_TRUE(has_values(b.grad(), {1, 1}));
  EXPECT_TRUE(has_values(seed, {1, 1}));
}

TEST(Autodiff, NoGradAndDetachCutTheHistory) {
  const Tensor x = leaf({3});
  EXPECT_FALSE(no_grad([&] { return x * 2; }).requires_grad());
  (x.detach() * x).backward();
  EXPECT_TRUE(has_values(x.grad(), {3}));
  EXPECT_TRUE(throws<GradientError>([&] { x.detach().backward(); }, "does not require a gradient"));
}

TEST(Autodiff, GradGivesSecondDerivativesAndChangesNoLeaf) {
  const Tensor x = leaf({2});
  const Tensor first = grad({pow(x, 4)}, {x}, {.create_graph = true})[0];
  EXPECT_TRUE(has_values(first, {32}));
  EXPECT_TRUE(has_values(grad({first}, {x})[0], {48}));
  EXPECT_FALSE(x.grad().defined());
}

TEST(Autodiff, AnUnusedInputIsAnErrorUnlessAllowed) {
  const Tensor x = leaf({2});
  const Tensor unused = leaf({1});
  EXPECT_TRUE(throws<GradientError>([&] { grad({x * 2}, {x, unused}); }, "input 1"));
  EXPECT_FALSE(grad({x * 2}, {x, unused}, {.allow_unused = true})[1].defined());
}

TEST(Autodiff, ComputesOnlyTheGradientsThatAreNeeded) {
  int runs = 0;
  const auto watched = [&](const Tensor& x) {
    const auto backward = [&](const BackwardContext& context) {
      ++runs;
      return context.grad_outputs;
    };
    return custom_op("watched", {x}, [&] { return ForwardResult{{x.clone()}}; }, backward)[0];
  };
  const Tensor a = leaf({1});
  const Tensor b = leaf({2});
  grad({a * watched(b)}, {a});
  EXPECT_EQ(runs, 0);
  grad({a * watched(b)}, {b});
  EXPECT_EQ(runs, 1);
}

TEST(Autodiff, ChangingASavedTensorIsAnError) {
  const Tensor x = leaf({1, 2});
  const Tensor factor = tensor({3.0, 4.0});
  const Tensor product = (x * factor).sum();
  const Tensor total = (x + factor).sum();
  factor[1].fill_(0);
  EXPECT_TRUE(throws<GradientError>([&] { product.backward(); },
                                    "the gradient of mul needs was changed in place"));
  EXPECT_FALSE(x.grad().defined());
  total.backward();
  EXPECT_TRUE(has_values(x.grad(), {1, 1}));

  const Tensor y = exp(x);
  y.add_(1);
  EXPECT_TRUE(throws<GradientError>([&] { y.sum().backward(); }, "exp"));
}

TEST(Autodiff, ASecondPassNeedsRetainGraph) {
  const Tensor x = leaf({3});
  const Tensor y = x * x;
  y.backward({}, {.retain_graph = true});
  y.backward();
  EXPECT_TRUE(has_values(x.grad(), {12}));
  EXPECT_TRUE(throws<GradientError>([&] { y.backward(); }, "retain_graph"));
}

TEST(Autodiff, WritesThatWouldLoseAGradientAreErrors) {
  const Tensor w = ones({2, 2}).requires_grad_();
  EXPECT_TRUE(throws<GradientError>([&] { w[0].mul_(2); }, "leaf"));
  EXPECT_TRUE(throws<GradientError>([&] { matmul_out(empty({2, 2}), w, w); }, "matmul_out"));
  EXPECT_TRUE(has_values(w, {1, 1, 1, 1}));
}

TEST(Autodiff, AViewFollowsALaterWriteToItsBase) {
  const Tensor x = leaf({2});
  const Tensor buffer = zeros({2, 3});
  const Tensor column = buffer.select(1, 1);
  buffer[1].copy_(x * x);
  (column * tensor({10.0, 100.0})).sum().backward();
  EXPECT_TRUE(has_values(x.grad(), {400}));
}

TEST(Autodiff, ALongChainIsWalkedAndFreedWithoutRecursion) {
  const CountedScope memory;
  {
    const Tensor x = leaf({1});
    Tensor y = x;
    for (int i = 0; i < 100'000; ++i) y = y * x;
    y.backward({}, {.retain_graph = true});
    EXPECT_TRUE(has_values(x.grad(), {100'001}));
  }
  EXPECT_EQ(memory->live_bytes, 0);
}

}  // namespace
}  // namespace tensel::test
