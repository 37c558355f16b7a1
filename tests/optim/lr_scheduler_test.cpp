#include <gtest/gtest.h>

#include "tensel/tensel.h"

namespace tensel::optim::lr_scheduler {
namespace {

#include "reference.inc"

/// In the order of make_reference.py.
const std::function<LRScheduler(const Optimizer&)> kSchedules[] = {
    [](const Optimizer& o) { return StepLR(o, 3, 0.5); },
    [](const Optimizer& o) { return MultiStepLR(o, {0, 4, 4, 2}, 0.5); },
    [](const Optimizer& o) { return ExponentialLR(o, 0.9); },
    [](const Optimizer& o) { return CosineAnnealingLR(o, 3, 0.1); },
    [](const Optimizer& o) { return LinearLR(o); },
    [](const Optimizer& o) {
      return LinearLR(o, {.start_factor = 1, .end_factor = 0, .total_iters = 4});
    },
    [](const Optimizer& o) { return ConstantLR(o, 0.25, 3); },
    [](const Optimizer& o) {
      return LambdaLR(o, [](int64_t epoch) { return 1 / (1 + static_cast<double>(epoch)); });
    },
    [](const Optimizer& o) {
      return SequentialLR(o,
                          {LinearLR(o, {.start_factor = 0.1, .total_iters = 3}),
                           CosineAnnealingLR(o, 4, 0.1), ExponentialLR(o, 0.5)},
                          {3, 8});
    },
};

enum class Mode : uint8_t { Eager, StepsOutsideCompiled, StepsInsideCompiled };

class Schedules : public testing::TestWithParam<std::tuple<size_t, Mode>> {};

TEST_P(Schedules, GiveTheOptimiserPyTorchsRates) {
  const auto [kind, mode] = GetParam();
  const Tensor p = zeros({}, float64).requires_grad_();
  const SGD sgd({p}, {.lr = 2});
  const LRScheduler schedule = kSchedules[kind](sgd);
  const bool inside = mode == Mode::StepsInsideCompiled;
  const std::vector<double>& expected = kRates.at(kind);
  const auto descend = [&] {
    sgd.zero_grad();
    (-p).backward();
    sgd.step();
    if (inside) schedule.step();
  };
  const auto compiled = compile(descend);
  for (size_t epoch = 0; epoch < expected.size(); ++epoch) {
    EXPECT_NEAR(schedule.get_last_lr()[0], expected[epoch], 1e-12) << epoch;
    if (epoch == 6) sgd.param_groups()[0].set_lr(0.75);
    p.detach().zero_();
    mode == Mode::Eager ? descend() : compiled();
    if (!inside) schedule.step();
    EXPECT_NEAR(p.item<double>(), epoch == 6 ? 0.75 : expected[epoch], 1e-12) << epoch;
  }
  EXPECT_EQ(schedule.last_epoch(), std::ssize(expected));
  EXPECT_EQ(compiled.trace_count(), mode == Mode::Eager ? 0 : 1);
}

INSTANTIATE_TEST_SUITE_P(All, Schedules,
                         testing::Combine(testing::Range<size_t>(0, std::size(kSchedules)),
                                          testing::Values(Mode::Eager, Mode::StepsOutsideCompiled,
                                                          Mode::StepsInsideCompiled)));

TEST(LambdaLR, TakesAFunctionForEachGroupAndChangesNothingIfOneFails) {
  const SGD sgd({{{zeros({})}, {.lr = 1}}, {{zeros({})}, {.lr = 10}}});
  const LambdaLR schedule(sgd, {[](int64_t epoch) { return static_cast<double>(epoch); },
                                [](int64_t epoch) { return epoch < 2 ? 0.5 : -1; }});
  schedule.step();
  EXPECT_THROW(schedule.step(), ValueError);
  EXPECT_EQ(schedule.get_last_lr(), (std::vector<double>{1, 5}));
  EXPECT_EQ(schedule.last_epoch(), 1);
}

TEST(LRScheduler, ACompiledStepFollowsAnAssignedOptimiserAndSchedule) {
  const Tensor p = zeros({}).requires_grad_();
  SGD sgd({p}, {.lr = 1});
  ExponentialLR schedule(sgd, 2);
  const auto step = compile([&] {
    sgd.zero_grad();
    (-p).backward();
    schedule.step();
    sgd.step();
  });
  step();
  schedule = ExponentialLR(sgd, 3);
  step();
  EXPECT_EQ(p.item<float>(), 2 + 6);
  sgd = SGD({p}, {.lr = 100});
  step();
  EXPECT_EQ(p.item<float>(), 2 + 6 + 100);
}

TEST(LRScheduler, RefusesImpossibleArguments) {
  const SGD sgd({zeros({})});
  const SGD other({zeros({})});
  EXPECT_THROW(StepLR(sgd, 0), ValueError);
  EXPECT_THROW(ExponentialLR(sgd, -1), ValueError);
  EXPECT_THROW(CosineAnnealingLR(sgd, 0), ValueError);
  EXPECT_THROW(LinearLR(sgd, {.start_factor = 0}), ValueError);
  const StepLR schedule(sgd, 1);
  EXPECT_THROW(SequentialLR(sgd, {schedule}, {1}), ValueError);
  EXPECT_THROW(SequentialLR(sgd, {schedule, schedule, schedule}, {2, 1}), ValueError);
  EXPECT_THROW(SequentialLR(other, {schedule, schedule}, {1}), ValueError);
  sgd.add_param_group({zeros({})}, {});
  EXPECT_THROW(schedule.step(), ValueError);
}

}  // namespace
}  // namespace tensel::optim::lr_scheduler
