// A compiled function does what the eager one does.

#include <thread>

#include "support/counting_allocator.h"
#include "support/expect.h"
#include "tensel/tensel.h"

namespace tensel::test {
namespace {

Tensor vector(std::initializer_list<double> values) { return tensor(values); }

TEST(Compile, TracesOnceForEachSignatureAndBoundsItsPlans) {
  const auto twice = compile([](const Tensor& x) { return x * 2; }, {.max_plans = 2});
  for (const int64_t size : {1, 2, 1, 2, 2})
    EXPECT_EQ(twice(ones({size})).sum().item<int64_t>(), 2 * size);
  EXPECT_EQ(twice.trace_count(), 2);
  twice(ones({2}, float64));
  twice(ones({2}));
  EXPECT_EQ(twice.trace_count(), 3);
  twice(ones({1}));
  EXPECT_EQ(twice.trace_count(), 4);
}

TEST(Compile, ManyPlansShareAnArenaAndTheOlderKeepNoResults) {
  const CountedScope memory;
  const auto f =
      compile([](const Tensor& x) { return cumsum(cumsum(x, 0), 0); }, {.max_plans = 200});
  constexpr int64_t kSize = 10'000;
  for (int pass = 0; pass < 2; ++pass) {
    for (int64_t size = kSize - 199; size <= kSize; ++size)
      ASSERT_EQ(f(ones({size}, int64))[-1].item<int64_t>(), size * (size + 1) / 2);
  }
  EXPECT_EQ(f.trace_count(), 200);
  EXPECT_LE(memory->live_bytes, (32 + 1) * (kSize * 8 + 512));
}

TEST(Compile, AWeightThatIsPackedOnEachRunFollowsItsUpdates) {
  const auto updated = [](bool optimize) {
    manual_seed(3);
    const Tensor weight = randint(-1, 2, {40, 40}).to(float32);
    const auto step = compile(
        [&](Tensor h) {
          for (int i = 0; i < 16; ++i) {
            h = remainder(linear(h, weight), 7);
            if (i % 8 == 7) weight.add_(h[0] - 3);
          }
          return h;
        },
        {.optimize = optimize});
    Tensor h = randint(0, 7, {5, 40}).to(float32);
    for (int call = 0; call < 3; ++call) h = step(h);
    return h;
  };
  EXPECT_TRUE(matches(updated(true), updated(false)));
}

TEST(Compile, CapturedTensorsStayLive) {
  const Tensor total = zeros({2});
  const Tensor scale = ones({});
  const auto add = compile([&](const Tensor& x) { total.add_(x * scale); });
  add(vector({1, 2}));
  scale.fill_(10);
  add(vector({1, 2}));
  EXPECT_TRUE(has_values(total, {11, 22}));
  EXPECT_EQ(add.trace_count(), 1);
  scale.set_data(full({}, 100.0));
  add(vector({1, 2}));
  EXPECT_TRUE(has_values(total, {111, 222}));
}

TEST(Compile, AnArgumentIsNotConfusedWithTheCapturedTensorThatItFirstWas) {
  const Tensor w = vector({1, 2});
  const auto f = compile([&](const Tensor& x) { return x - w; });
  EXPECT_TRUE(has_values(f(w), {0, 0}));
  EXPECT_TRUE(has_values(f(vector({5, 5})), {4, 3}));
}

TEST(Compile, ArgumentsThatOverlapBehaveAsTheyDoEagerly) {
  const auto body = [](const Tensor& a, const Tensor& b) {
    a.copy_(b);
    a.add_(1);
    return b * 2;
  };
  for (const bool overlaps_at_first : {false, true}) {
    const auto f = compile(body);
    if (!overlaps_at_first) f(zeros({40}), zeros({40}));
    for (int call = 0; call < 5; ++call) {
      const Tensor eager = arange(41.0);
      const Tensor traced = eager.clone();
      EXPECT_TRUE(matches(f(traced.slice(0, 1), traced.slice(0, 0, -1)),
                          body(eager.slice(0, 1), eager.slice(0, 0, -1))));
      EXPECT_TRUE(matches(traced, eager));
    }
  }
}

TEST(Compile, ResultsAreNeverOverwrittenByLaterCalls) {
  const auto f = compile([](const Tensor& x) { return x + 1; });
  std::vector<Tensor> views;
  for (int i = 0; i < 5; ++i) views.push_back(f(full({2}, i))[0].detach());
  EXPECT_TRUE(has_values(stack(views), {1, 2, 3, 4, 5}));
}

TEST(Compile, StateMadeOnTheFirstCallIsKept) {
  Tensor state;
  const auto f = compile([&](const Tensor& x) {
    if (!state.defined()) state = full_like(x, 100);
    state.add_(x);
    return zeros_like(x).add_(state);
  });
  for (int call = 1; call <= 4; ++call) EXPECT_TRUE(has_values(f(vector({1})), {100.0 + call}));
  EXPECT_EQ(f.trace_count(), 2);
}

TEST(Compile, AFunctionThatKeepsWhatItComputesStaysRight) {
  Tensor state = vector({1});
  Tensor last;
  const auto f = compile([&](const Tensor& x) { state = state * x; });
  const auto g = compile([&](const Tensor& x) { last = x; });
  const Tensor factor = vector({2}).requires_grad_();
  for (int call = 0; call < 6; ++call) {
    f(factor);
    g(full({1}, call));
    EXPECT_TRUE(has_values(last, {static_cast<double>(call)}));
  }
  state.backward();
  EXPECT_TRUE(has_values(state, {64}));
  EXPECT_TRUE(has_values(factor.grad(), {192}));
  EXPECT_EQ(f.trace_count(), 3);
  EXPECT_TRUE(throws<ValueError>([&] { f.plan(); }, "copy_"));
}

TEST(Compile, GradientsAccumulateAndClearAcrossCalls) {
  const Tensor w = vector({1, 2}).requires_grad_();
  const auto f = compile([&](const Tensor& x) { (w * x).sum().backward(); });
  for (int call = 0; call < 3; ++call) f(vector({1, 10}));
  EXPECT_TRUE(has_values(w.grad(), {3, 30}));
  w.set_grad({});
  const Tensor x = vector({5, 6}).requires_grad_();
  for (int call = 0; call < 3; ++call) f(x);
  EXPECT_TRUE(has_values(w.grad(), {15, 18}));
  EXPECT_TRUE(has_values(x.grad(), {3, 6}));
  w.set_grad({});
  f(w);
  EXPECT_TRUE(has_values(w.grad(), {2, 4}));
}

TEST(Compile, ModesAndSettingsSelectThePlan) {
  const Tensor w = vector({3}).requires_grad_();
  const Setting power(1);
  const Setting was_called(0);
  const auto f = compile([&] {
    was_called.set(1);
    return pow(w, power.get());
  });
  EXPECT_TRUE(f().requires_grad());
  EXPECT_FALSE(no_grad(f).requires_grad());
  w.requires_grad_(false);
  EXPECT_FALSE(f().requires_grad());
  power.set(2);
  EXPECT_TRUE(has_values(f(), {9}));
  power.set(1);
  was_called.set(0);
  EXPECT_TRUE(has_values(f(), {3}));
  EXPECT_EQ(was_called.get(), 1);
  EXPECT_EQ(f.trace_count(), 4);
}

TEST(Compile, DrawsTheNumbersThatEagerCodeWould) {
  const auto draw = [] { return randn({5}) + rand({5}); };
  const auto f = compile(draw);
  manual_seed(9);
  const Tensor expected = stack({draw(), draw(), draw()});
  manual_seed(9);
  EXPECT_TRUE(matches(stack({f(), f(), f()}), expected));
}

TEST(Compile, ReadingAValueOnTheHostSaysWhatToDo) {
  const Tensor captured = ones({});
  EXPECT_TRUE(throws<TraceError>(
      [] { compile([](const Tensor& x) { return x * x.item(); })(ones({})); }, "where()"));
  EXPECT_TRUE(throws<TraceError>([&] { compile([&] { return captured * captured.item(); })(); },
                                 "read it outside"));
  EXPECT_FALSE(is_tracing());
}

TEST(Compile, CanBeDifferentiatedThroughManyTimesOver) {
  const Tensor w = vector({2}).requires_grad_();
  const auto f = compile([&](const Tensor& x) { return x * x * w; });
  const Tensor x = vector({3}).requires_grad_();
  f(f(x)).backward();
  EXPECT_TRUE(has_values(x.grad(), {864}));
  EXPECT_TRUE(has_values(w.grad(), {972}));

  const Tensor y = f(x);
  EXPECT_TRUE(
      throws<GradientError>([&] { grad({y}, {x}, {.create_graph = true}); }, "create_graph"));
  w.detach().mul_(2);
  EXPECT_TRUE(throws<GradientError>([&] { y.backward(); }, "changed in place"));
}

TEST(Compile, ACapturedValueWithAHistoryGetsItsOwnGradient) {
  const Tensor w = vector({2}).requires_grad_();
  const Tensor cube = pow(w, 3);
  compile([&] { return cube * w; })().backward();
  EXPECT_TRUE(has_values(w.grad(), {32}));
}

TEST(Compile, PackedWeightsFollowEveryKindOfWrite) {
  const Tensor w = ones({64, 64});
  const Tensor x = ones({16, 64});
  const auto f = compile([&](const Tensor& input) { return linear(input, w).max(); });
  const auto triple = compile([&] { w.mul_(3); });
  EXPECT_TRUE(has_values(f(x), {64}));
  w.mul_(2);
  EXPECT_TRUE(has_values(f(x), {128}));
  for (const double expected : {384, 1152}) {
    triple();
    EXPECT_TRUE(has_values(f(x), {expected}));
  }
  auto* values = w.data<float>();
  f(x);
  std::fill_n(values, 64, 100.0F);
  EXPECT_TRUE(has_values(f(x), {6400}));
}

TEST(Compile, ABadBatchLeavesTheModelAsItWas) {
  const auto train = [](bool meets_bad_batch) {
    manual_seed(1);
    const nn::Linear net(4, 3);
    const optim::Adam adam(net.parameters());
    const auto step = compile([&](const Tensor& x, const Tensor& y) {
      adam.zero_grad();
      cross_entropy(net(x), y).backward();
      adam.step();
    });
    for (int i = 0; i < 3; ++i) {
      if (meets_bad_batch) {
        EXPECT_TRUE(throws<IndexError>([&] { step(ones({2, 4}), tensor({0, 3})); }, "got 3"));
      }
      step(randn({2, 4}), tensor({0, 2}));
    }
    return net.parameters()[0];
  };
  EXPECT_TRUE(matches(train(true), train(false)));
}

TEST(Compile, ManyThreadsShareOneFunction) {
  const Tensor w = randn({50, 50});
  const auto body = [&](const Tensor& x) { return tanh(matmul(x, w)).sum(1); };
  const auto f = compile(body);
  std::vector<std::thread> threads;
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&] {
      for (int call = 0; call < 100; ++call) {
        const Tensor x = randn({7 + call % 3, 50});
        EXPECT_TRUE(matches(f(x), body(x), {.atol = 1e-4}));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST(Fuse, SeesWhateverItsBodyCapturesNow) {
  const Tensor total = zeros({3});
  for (int i = 1; i <= 3; ++i) {
    const Tensor x = full({3}, 1.0 * i);
    Tensor kept;
    fuse([&] {
      kept = x * i;
      total.add_(kept * x[0].item());
    });
    EXPECT_EQ(kept.sum().item<int>(), 3 * i * i);
  }
  EXPECT_TRUE(has_values(total, {36, 36, 36}));
}

}  // namespace
}  // namespace tensel::test
