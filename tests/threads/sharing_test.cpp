// What threads may share. `./dev races` runs this folder under ThreadSanitizer.

#include <algorithm>
#include <barrier>
#include <set>
#include <thread>

#include "core/thread_pool.h"
#include "onnx/wire/writer.h"
#include "support/expect.h"
#include "support/learners.h"
#include "support/threads.h"

namespace tensel::test {
namespace {

constexpr int kCallers = 4;

void on_many_threads(FunctionRef<void(int caller)> work) {
  std::barrier start(kCallers);
  std::vector<std::jthread> callers;
  for (int caller = 0; caller < kCallers; ++caller) {
    callers.emplace_back([&, caller] {
      start.arrive_and_wait();
      work(caller);
    });
  }
}

TEST(Sharing, ThePoolRunsEachTaskOnce) {
  on_many_threads([](int /*caller*/) {
    for (int round = 0; round < 300; ++round) {
      std::vector<int> runs(round % 47);
      const int threads = 1 + round % 13;
      parallel_for(std::ssize(runs), threads,
                   [&](int64_t task, int thread) { runs[task] += thread < threads ? 1 : 100; });
      ASSERT_EQ(std::ranges::count(runs, 1), std::ssize(runs));
    }
  });
}

TEST(Sharing, AnOnnxModelFromItsFirstCallAndAfterNewWeights) {
  const ThreadCount threads(3);
  for (const Family& family : kFamilies) {
    const Learner learner = family.make();
    const onnx::Model model = onnx::from_bytes(learner.exported());
    const Tensor x = learner.inputs(8);
    for (int version = 0; version < 2; ++version) {
      const Tensor expected = model(x).detach();
      on_many_threads([&](int caller) {
        for (int call = 0; call < 6; ++call) {
          const int64_t count = (caller + call) % 2 == 0 ? 1 : 8;
          EXPECT_TRUE(matches(model.run({{"input", x.slice(0, 0, count)}})[0],
                              expected.slice(0, 0, count), {1e-4, 1e-4}))
              << family.name;
        }
      });
      const NoGrad no_grad;
      for (const Tensor& parameter : model.parameters()) parameter.mul_(0.5);
    }
  }
}

TEST(Sharing, AnOnnxModelWhoseShapesDependOnData) {
  const auto declare = [](const std::string& name, DType dtype) {
    return onnx::wire::ValueInfo{
        name,
        {.kind = onnx::wire::Type::Kind::Tensor, .data_type = onnx::wire::to_data_type(dtype)}};
  };
  const onnx::Model model = onnx::from_bytes(
      onnx::wire::serialize({.ir_version = 10,
                             .opsets = {{"", 18}},
                             .graph = {.name = "doubled positions",
                                       .nodes = {{"Relu", {"x"}, {"positive"}},
                                                 {"NonZero", {"positive"}, {"positions"}},
                                                 {"Add", {"positions", "positions"}, {"y"}}},
                                       .inputs = {declare("x", float32)},
                                       .outputs = {declare("y", int64)}}}));
  on_many_threads([&](int caller) {
    for (int call = 0; call < 200; ++call) {
      const int64_t count = 1 + (caller + call / 4) % 40;
      EXPECT_TRUE(matches(model.run({{"x", ones({count})}})[0][0], arange(count) * 2));
    }
  });
}

TEST(Sharing, ACompiledFunctionWhosePlansAreEvicted) {
  const nn::Linear layer(16, 16);
  const auto predict = compile([&](const Tensor& x) { return layer(x); }, {.max_plans = 2});
  on_many_threads([&](int caller) {
    const NoGrad no_grad;
    for (int call = 0; call < 100; ++call) {
      const Tensor x = randn({1 + (caller + call / 10) % 5, 16});
      EXPECT_TRUE(matches(predict(x), layer(x), {1e-5, 1e-5}));
    }
  });
}

TEST(Sharing, ResultsThatAnotherThreadLetsGoOf) {
  const auto twice = compile([](const Tensor& x) { return x * 2; });
  on_many_threads([&](int caller) {
    for (int call = 0; call < 500; ++call)
      ASSERT_TRUE(has_values(twice(full({2}, caller)), {2.0 * caller, 2.0 * caller}));
  });
}

TEST(Sharing, WeightsWhoseGradientsEachThreadTakes) {
  const Learner learner = perceptron();
  const Tensor x = learner.inputs(4);
  const auto gradient = [&] { return grad({learner.forward(x).sum()}, learner.net.parameters()); };
  const auto compiled = compile(gradient);
  const Tensor expected = gradient()[0];
  on_many_threads([&](int /*caller*/) {
    for (int call = 0; call < 20; ++call) {
      EXPECT_TRUE(matches(gradient()[0], expected));
      EXPECT_TRUE(matches(compiled()[0], expected, {1e-5, 1e-5}));
    }
  });
}

TEST(Sharing, TheGeneratorNeverGivesTwoThreadsTheSameNumbers) {
  constexpr int kCalls = 200;
  const auto draw = [] { return rand({}, float64); };
  const auto compiled = compile(draw);
  std::vector<double> numbers(kCallers * kCalls);
  on_many_threads([&](int caller) {
    for (int call = 0; call < kCalls; ++call)
      numbers[caller * kCalls + call] = (call % 4 == 0 ? draw() : compiled()).item<double>();
  });
  EXPECT_EQ(std::set(numbers.begin(), numbers.end()).size(), numbers.size());
}

TEST(Sharing, ThreadsWithGeneratorsOfTheirOwnTrainAsIfAlone) {
  const auto train = [] {
    const GeneratorScope generator(zeros({2}, int64));
    manual_seed(3);
    const Learner learner = attentive();
    learner.eager_step(learner.inputs(2), Learner::labels(2));
    for (int step = 0; step < 3; ++step) learner.step(learner.inputs(2), Learner::labels(2));
    return learner.net.parameters()[0];
  };
  const Tensor process_state = get_rng_state();
  const Tensor expected = train();
  on_many_threads([&](int /*caller*/) { EXPECT_TRUE(matches(train(), expected)); });
  EXPECT_TRUE(matches(get_rng_state(), process_state));
}

}  // namespace
}  // namespace tensel::test
