// A warm call on one thread asks nothing of the process.

#include <unistd.h>

#include "embedding/probes.h"
#include "support/expect.h"
#include "support/learners.h"
#include "support/threads.h"
#include "tensel/c.h"

namespace tensel::test {
namespace {

class RealTime : public testing::Test {
 protected:
  static constexpr int kWarmingCalls = 3;

  static void expect_real_time(const char* what, FunctionRef<void()> call) {
    SCOPED_TRACE(what);
    for (int i = 0; i < kWarmingCalls; ++i) call();
    const auto calls = [&] {
      for (int i = 0; i < 5; ++i) call();
    };
    const Demands demands = demands_of(calls);
    EXPECT_EQ(demands.allocations, 0);
    EXPECT_EQ(demands.frees, 0);
    EXPECT_EQ(demands.locks, 0);
    EXPECT_NE(makes_system_call(calls), true);
  }

  TensorsOnHeap heap_;
  ThreadCount one_thread_{1};
};

TEST_F(RealTime, TheProbesSeeWhatTheyLookFor) {
  const Demands demands = demands_of([] {
    const auto pool = pooled_allocator(get_allocator());
    pool->deallocate(pool->allocate(64), 64);
  });
  EXPECT_EQ(demands.allocations, 2);
  EXPECT_EQ(demands.frees, 2);
  EXPECT_GT(demands.locks, 0);
  const std::optional<bool> has_called = makes_system_call([] { getppid(); });
  if (!has_called) GTEST_SKIP() << "with no seccomp, no test here sees system calls";
  EXPECT_TRUE(*has_called);
}

TEST_F(RealTime, ATrainingStep) {
  for (const auto& [name, make] : kFamilies) {
    const Learner learner = make();
    const Tensor x = learner.inputs(8);
    const Tensor y = Learner::labels(8);
    Tensor loss;
    expect_real_time(name, [&] {
      loss = learner.step(x, y);
      loss.item<float>();
    });
  }
}

TEST_F(RealTime, InferenceThatFollowsTraining) {
  for (const auto& [name, make] : kFamilies) {
    const Learner learner = make();
    const Tensor x = learner.inputs(8);
    const Tensor y = Learner::labels(8);
    std::array<float, 80> scores{};
    const Tensor out = from_blob(scores.data(), {8, 10});
    const auto predict = compile([&](const Tensor& input, const Tensor& output) {
      const NoGrad no_grad;
      output.copy_(learner.forward(input));
    });
    expect_real_time(name, [&] {
      learner.step(x, y);
      predict(x, out);
    });
    EXPECT_NE(scores.back(), 0);
  }
}

TEST_F(RealTime, AnOnnxModel) {
  for (const auto& [name, make] : kFamilies) {
    const Learner learner = make();
    const onnx::Model model = onnx::from_bytes(learner.exported());
    const std::array inputs{learner.inputs(3)};
    const std::array outputs{empty({3, 10})};
    expect_real_time(name, [&] { model.run_into(inputs, outputs); });
    std::vector<Tensor> results;
    expect_real_time(name, [&] { model.run(inputs, results); });
    EXPECT_TRUE(matches(outputs[0], results[0]));
    learner.net.eval();
    EXPECT_TRUE(matches(outputs[0], learner.forward(inputs[0]), {1e-4, 1e-5}));
  }
}

TEST_F(RealTime, BlocksOfSeveralSizesThroughAStatefulLayer) {
  const nn::GRU gru(1, 16);
  const Tensor state = zeros({1, 16});
  const auto process = compile([&](const Tensor& block) {
    const NoGrad no_grad;
    const RecurrentResult result = gru(block, state);
    state.copy_(result.h_n);
    return result.output;
  });
  const std::array blocks{randn({4, 1}), randn({7, 1})};
  expect_real_time("GRU", [&] {
    for (const Tensor& block : blocks) process(block);
  });
}

TEST_F(RealTime, TheCApi) {
  const std::string bytes = perceptron().exported();
  float features[5] = {1, 2, 3, 4, 5};
  float scores[10] = {};
  int64_t label = 3;
  const int64_t sizes[] = {1, 5, 1, 10};
  tensel_model* model = nullptr;
  tensel_trainer* trainer = nullptr;
  tensel_tensor *x = nullptr, *y = nullptr, *target = nullptr;
  ASSERT_EQ(tensel_model_from_bytes(bytes.data(), bytes.size(), &model), TENSEL_OK);
  tensel_trainer_create(model, TENSEL_LOSS_CROSS_ENTROPY, TENSEL_ADAM, &trainer);
  tensel_tensor_wrap(features, TENSEL_FLOAT32, sizes, 2, &x);
  tensel_tensor_wrap(scores, TENSEL_FLOAT32, sizes + 2, 2, &y);
  tensel_tensor_wrap(&label, TENSEL_INT64, sizes, 1, &target);
  double loss = 0;
  expect_real_time("C", [&] {
    EXPECT_EQ(tensel_trainer_step(trainer, &x, 1, target, &loss), TENSEL_OK);
    EXPECT_EQ(tensel_model_run_into(model, &x, 1, &y, 1), TENSEL_OK);
  });
  for (tensel_tensor* handle : {x, y, target}) tensel_tensor_free(handle);
  tensel_trainer_free(trainer);
  tensel_model_free(model);
}

TEST_F(RealTime, WorkersAddNoAllocationOrLock) {
  const ThreadCount threads(3);
  const Learner learner = convolutional();
  const Tensor x = learner.inputs(32);
  const Tensor y = Learner::labels(32);
  for (int i = 0; i < kWarmingCalls; ++i) learner.step(x, y);
  const Demands demands = demands_of([&] { learner.step(x, y); });
  EXPECT_EQ(demands.allocations + demands.locks, 0);
}

}  // namespace
}  // namespace tensel::test
