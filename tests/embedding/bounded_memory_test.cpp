#include <thread>

#include "embedding/probes.h"
#include "support/expect.h"
#include "support/learners.h"

namespace tensel::test {
namespace {

void expect_flat_over_steps(int steps) {
  const TensorsOnHeap heap;
  for (const bool is_compiled : {false, true}) {
    const Learner learner = perceptron();
    const auto train = [&](int count) {
      for (int i = 0; i < count; ++i) {
        const Tensor x = learner.inputs(4);
        const Tensor y = Learner::labels(4);
        is_compiled ? learner.step(x, y) : learner.eager_step(x, y);
      }
      return live_heap_bytes();
    };
    const int64_t settled = train(10);
    EXPECT_LE(train(steps), settled) << (is_compiled ? "compiled" : "eager");
  }
}

TEST(BoundedMemory, OverManySteps) { expect_flat_over_steps(500); }
TEST(BoundedMemory, SoakOverAHundredThousandSteps) { expect_flat_over_steps(100'000); }

/// No two calls have the same shape, and their sizes stay alike. Caches fill and are emptied, so it
/// is the peaks of the two halves that are compared. The default pool is part of what is measured.
void expect_flat_over_shapes(int64_t calls, FunctionRef<void(const Tensor&)> call) {
  const TensorsOnHeap heap;
  set_allocator(pooled_allocator(get_allocator()));
  const int64_t before = live_heap_bytes();
  int64_t peaks[2] = {};
  for (int64_t i = 0; i < calls; ++i) {
    const int64_t number = i * 7919 % 10'000;
    call(
        ones({1 + number % 10, 1 + number / 10 % 10, 1 + number / 100 % 10, 1 + number / 1000, 5}));
    int64_t& peak = peaks[2 * i / calls];
    peak = std::max(peak, live_heap_bytes() - before);
  }
  EXPECT_LT(peaks[1], peaks[0] * 1.25) << "after a first peak of " << peaks[0] << " bytes";
}

void expect_all_flat_over_shapes(int64_t calls) {
  const Learner learner = perceptron();
  const auto train = [&](const Tensor& x) {
    learner.adam.zero_grad();
    learner.forward(x).mean().backward();
    learner.adam.step();
  };
  const auto fused = [](const Tensor& x) { fuse([&] { x.mul_(sigmoid(x) + tanh(x) * exp(-x)); }); };
  const auto forward = [&](const std::vector<Tensor>& x) {
    return std::vector{learner.forward(x[0])};
  };
  const onnx::Model model = onnx::from_bytes(
      onnx::serialize(learner.net.state_dict(), forward, {ones({2, 3, 4, 6, 5})},
                      {.dynamic_axes = {{.dim = 0}, {.dim = 1}, {.dim = 2}, {.dim = 3}}}));
  const std::pair<const char*, std::function<void(const Tensor&)>> ways[] = {
      {"eager", train},
      {"compiled", compile(train)},
      {"fused", fused},
      {"ONNX", [&](const Tensor& x) { model.run({{"input", x}}); }}};
  for (const auto& [name, call] : ways) {
    SCOPED_TRACE(name);
    expect_flat_over_shapes(calls, call);
  }
}

TEST(BoundedMemory, SoakOverTenThousandShapes) { expect_all_flat_over_shapes(10'000); }

TEST(BoundedMemory, OverChangingShapes) {
  const Learner learner = perceptron();
  const auto predict = compile([&](const Tensor& x) { return learner.forward(x); });
  expect_flat_over_shapes(600, predict);
}

using Attempt = FunctionRef<void(FunctionRef<void()>)>;

struct FailureOptions {
  /// Tries one allocation in so many.
  int64_t stride = 1;
  /// The call may find another way, and so need not throw.
  bool may_recover = false;
};

/// Fails each allocation of a call in turn. `scenario` sets up, hands the call to its argument, and
/// then checks that what it set up still works.
void expect_any_failure_is_survived(FunctionRef<void(Attempt)> scenario,
                                    FailureOptions options = {}) {
  const TensorsOnHeap heap;
  bool has_failed = false;
  // A thread's caches end with it.
  const auto run = [&](int64_t number) {
    std::thread([&] {
      scenario([&](FunctionRef<void()> call) {
        bool has_thrown = false;
        has_failed = fail_allocation(number, [&] {
          try {
            call();
          } catch (const MemoryError&) {
            has_thrown = true;
          } catch (const std::bad_alloc&) {
            has_thrown = true;
          }
        });
        if (options.may_recover && has_failed) return;
        EXPECT_EQ(has_thrown, has_failed) << "at allocation " << number;
      });
    }).join();
    return live_heap_bytes();
  };
  run(INT64_MAX);
  int64_t number = 0;
  for (has_failed = true; has_failed && !testing::Test::HasFailure(); number += options.stride) {
    // The process's cache of fused regions keeps those that a failure cut short, once each.
    const int64_t before = live_heap_bytes();
    if (const int64_t after = run(number); after > before) {
      EXPECT_LE(run(number), after) << "at allocation " << number;
    }
  }
  EXPECT_GT(number, 10);
}

void expect_training_survives(bool is_compiled) {
  expect_any_failure_is_survived([&](Attempt attempt) {
    const nn::Linear net(5, 3);
    const optim::Adam adam(net.parameters());
    const Tensor x = linspace(-1, 1, 10).reshape({2, 5});
    const Tensor y = tensor({2, 0});
    const auto eager = [&] {
      adam.zero_grad();
      Tensor loss = cross_entropy(net(x), y);
      loss.backward();
      adam.step();
      return loss;
    };
    const auto compiled = compile(eager);
    const auto step = [&] { return (is_compiled ? compiled() : eager()).item<float>(); };
    attempt([&] { step(); });
    const float first = step();
    EXPECT_LT(step(), first);
  });
}

TEST(FailedAllocation, InAnEagerStep) { expect_training_survives(false); }
TEST(FailedAllocation, InACompiledStep) { expect_training_survives(true); }

TEST(FailedAllocation, InAPlanThatAddsToGradientsOrIsDifferentiated) {
  expect_any_failure_is_survived([](Attempt attempt) {
    const Tensor w = tensor({1.0, 2.0}).requires_grad_();
    w.set_grad(zeros({2}));
    const auto square = compile([&] { return w * w; });
    const auto accumulate = compile([&] { (w * 3).sum().backward(); });
    const auto both = [&] {
      square().sum().backward();
      accumulate();
    };
    attempt(both);
    w.grad().zero_();
    both();
    EXPECT_TRUE(has_values(w.grad(), {5, 7}));
  });
}

TEST(FailedAllocation, SoakInAStepOfEachFamily) {
  for (const Family& family : kFamilies) {
    SCOPED_TRACE(family.name);
    const auto scenario = [&](Attempt attempt) {
      const Learner learner = family.make();
      const Tensor x = learner.inputs(2);
      const Tensor y = Learner::labels(2);
      attempt([&] { learner.step(x, y); });
      EXPECT_LT(learner.step(x, y).item<float>(), 10);
    };
    expect_any_failure_is_survived(scenario, {.stride = 211});
  }
}

TEST(FailedAllocation, InLoadingRunningAndSavingAModel) {
  const std::string bytes = perceptron().exported();
  const StateDict inputs{{"input", randn({8, 5})}};
  const Tensor expected = onnx::from_bytes(bytes).run(inputs)[0];
  expect_any_failure_is_survived([&](Attempt attempt) {
    std::optional<onnx::Model> model;
    attempt([&] {
      model.emplace(onnx::from_bytes(bytes));
      model->run(inputs);
      model->to_bytes();
    });
    if (!model) return;
    EXPECT_TRUE(matches(model->run(inputs)[0], expected));
  });
}

TEST(FailedAllocation, SoakInExporting) {
  const Learner learner = perceptron();
  const std::string expected = learner.exported();
  const auto scenario = [&](Attempt attempt) {
    std::string bytes;
    attempt([&] { bytes = learner.exported(); });
    EXPECT_EQ(bytes.empty() ? learner.exported() : bytes, expected);
  };
  // A dynamic axis that finds no memory at one size is traced at another.
  expect_any_failure_is_survived(scenario, {.may_recover = true});
}

}  // namespace
}  // namespace tensel::test
