#include <gmock/gmock.h>

#include <cmath>

#include "tensel/tensel.h"

namespace tensel::optim {
namespace {

#include "reference.inc"

using Params = std::vector<Tensor>;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// In the order of make_reference.py.
const std::function<Optimizer(const Params&)> kOptimizers[] = {
    [](const Params& p) { return SGD(p, {.lr = 0.1}); },
    [](const Params& p) {
      return SGD(p, {.lr = 0.1, .momentum = 0.9, .dampening = 0.25, .weight_decay = 0.1});
    },
    [](const Params& p) {
      return SGD(p, {.lr = 0.1, .momentum = 0.9, .nesterov = true, .maximize = true});
    },
    [](const Params& p) { return Adam(p); },
    [](const Params& p) {
      return Adam(
          p, {.lr = 0.1, .betas = {0, 0.5}, .eps = 0.01, .weight_decay = 0.1, .amsgrad = true});
    },
    [](const Params& p) { return AdamW(p, {.lr = 0.1}); },
    [](const Params& p) {
      return AdamW({{{p[0]}, {.weight_decay = 0}}, {{p[1], p[2]}, {.lr = 0.1}}});
    },
    [](const Params& p) { return RMSprop(p); },
    [](const Params& p) {
      return RMSprop(p, {.lr = 0.1,
                         .alpha = 0.9,
                         .eps = 0.01,
                         .weight_decay = 0.1,
                         .momentum = 0.5,
                         .centered = true});
    },
};

/// The problem of make_reference.py. The last parameter has a gradient on odd steps only.
class Problem {
 public:
  Params params;
  Optimizer optimizer;

  Problem(size_t kind, DType dtype, bool compiled)
      : params{tensor({1.0, -2.0}, dtype).requires_grad_(), full({}, 0.5, dtype).requires_grad_(),
               tensor({{3.0}, {0.25}}, dtype).requires_grad_()},
        optimizer(kOptimizers[kind](params)) {
    for (const size_t used : {2U, 3U}) {
      const auto step = [used, params = params, optimizer = optimizer](const Tensor& frequency) {
        optimizer.zero_grad();
        Tensor loss = zeros_like(frequency);
        for (size_t i = 0; i < used; ++i) loss = loss + sin(params[i] * frequency).sum();
        loss.backward();
        optimizer.step();
      };
      steps_.push_back(compiled ? Step(compile(step)) : Step(step));
    }
  }

  /// Returns the sum of all parameters afterwards.
  double step(size_t number) const {
    steps_[number % 2](full({}, number + 1, params[0].dtype()));
    double total = 0;
    for (const Tensor& parameter : params) total += parameter.to(float64).sum().item<double>();
    return total;
  }

 private:
  using Step = std::function<void(const Tensor&)>;
  std::vector<Step> steps_;
};

StateDict snapshot(const Stateful& object) {
  StateDict copy;
  for (const auto& [name, tensor] : object.state_dict()) copy.insert(name, tensor.clone());
  return copy;
}

class Optimizers : public testing::TestWithParam<std::tuple<size_t, bool>> {
 protected:
  size_t kind() const { return std::get<0>(GetParam()); }
  Problem problem(DType dtype) const { return {kind(), dtype, std::get<1>(GetParam())}; }
};

TEST_P(Optimizers, MatchPyTorchStepByStep) {
  const Problem run = problem(float64);
  const std::vector<double>& expected = kParameterSums.at(kind());
  for (size_t i = 0; i < expected.size(); ++i) EXPECT_NEAR(run.step(i), expected[i], 1e-10) << i;
}

TEST_P(Optimizers, ResumeExactlyFromAnyStep) {
  for (const size_t stop : {0U, 1U, 4U}) {
    const Problem original = problem(float32);
    for (size_t i = 0; i < stop; ++i) original.step(i);
    const StateDict state = snapshot(original.optimizer);
    // One has no state yet. The other has gone further, and has other options.
    const Problem fresh = problem(float32);
    const Problem used = problem(float32);
    for (size_t i = 0; i < 6; ++i) used.step(i);
    used.optimizer.param_groups()[0].set_lr(7);
    used.optimizer.param_groups()[0].set_option("weight_decay", 7);
    for (const Problem* run : {&fresh, &used}) {
      run->optimizer.load_state_dict(state);
      for (size_t i = 0; i < 3; ++i) run->params[i].detach().copy_(original.params[i].detach());
    }
    for (size_t i = stop; i < stop + 4; ++i) {
      const double expected = original.step(i);
      EXPECT_EQ(fresh.step(i), expected) << stop;
      EXPECT_EQ(used.step(i), expected) << stop;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(EagerAndCompiled, Optimizers,
                         testing::Combine(testing::Range<size_t>(0, std::size(kOptimizers)),
                                          testing::Bool()));

TEST(Optimizer, CompiledStepSeesNewRatesOptionsAndGroups) {
  const Tensor a = zeros({}).requires_grad_();
  const Tensor b = zeros({}).requires_grad_();
  const SGD sgd({a}, {.lr = 1});
  const auto step = compile([&] {
    a.set_grad({});
    b.set_grad({});
    (a + b).backward();
    sgd.step();
  });
  step();
  sgd.param_groups()[0].set_lr(2);
  step();
  EXPECT_EQ(a.item<float>(), -3);
  EXPECT_EQ(step.trace_count(), 1);
  sgd.param_groups()[0].set_option("maximize", 1);
  step();
  EXPECT_EQ(a.item<float>(), -1);
  sgd.add_param_group({b}, {.lr = 5});
  step();
  EXPECT_EQ(b.item<float>(), -5);
}

TEST(Optimizer, CompiledStepSkipsAParameterWhileItIsFrozen) {
  const Tensor a = zeros({2}).requires_grad_();
  const Tensor b = zeros({2}).requires_grad_();
  const Adam adam({a, b}, {.lr = 1});
  const auto step = compile([&] {
    adam.zero_grad();
    (a + b).sum().backward();
    adam.step();
  });
  for (const bool learned : {true, false, false, true}) {
    b.requires_grad_(learned);
    step();
  }
  EXPECT_TRUE(allclose(a, full({2}, -4.0)));
  EXPECT_TRUE(allclose(b, full({2}, -2.0)));
  EXPECT_EQ(adam.state_dict().at("state.1.step").item<int>(), 2);
}

TEST(Optimizer, GradientsAccumulateAcrossCompiledCalls) {
  const Tensor p = zeros({2}).requires_grad_();
  const SGD sgd({p}, {.lr = 1});
  const auto accumulate = compile([&](const Tensor& x) { (p * x).sum().backward(); });
  const auto update = compile([&] {
    sgd.step();
    sgd.zero_grad();
  });
  for (int round = 1; round <= 3; ++round) {
    for (const double x : {1.0, 2.0, 4.0}) accumulate(full({2}, x));
    update();
    update();
    EXPECT_TRUE(equal(p, full({2}, -7.0 * round)));
  }
}

TEST(Optimizer, KeepsFloat32StateFor16BitParameters) {
  const Tensor p = ones({2}, float16).requires_grad_();
  const Adam adam({p}, {.lr = 0.25});
  // Its square is below the range of float16.
  p.set_grad(full({2}, 1e-4, float16));
  adam.step();
  EXPECT_EQ(adam.state_dict().at("state.0.exp_avg_sq").dtype(), float32);
  EXPECT_TRUE(equal(p, full({2}, 0.75, float16)));
}

TEST(Optimizer, StateFollowsAConvertedModule) {
  const nn::Linear layer(1, 1, false);
  nn::init::zeros_(layer.weight());
  const SGD sgd(layer.parameters(), {.lr = 1, .momentum = 0.5});
  layer.weight().set_grad(ones({1, 1}));
  sgd.step();
  layer.to(float64);
  sgd.step();
  EXPECT_EQ(layer.weight().item<double>(), -2.5);
  EXPECT_EQ(sgd.state_dict().at("state.0.momentum_buffer").dtype(), float64);
}

TEST(Optimizer, MomentumDecaysToZeroAndNotToASubnormal) {
  const Tensor p = zeros({1}).requires_grad_();
  const SGD sgd({p}, {.momentum = 0.9});
  p.set_grad(full({1}, 1e-37));
  sgd.step();
  p.set_grad(zeros({1}));
  for (int i = 0; i < 30; ++i) sgd.step();
  EXPECT_EQ(sgd.state_dict().at("state.0.momentum_buffer").item<float>(), 0);
}

TEST(Optimizer, RefusesAStateThatDoesNotFitAndKeepsItsOwn) {
  const Problem run(3, float32, false);
  run.step(1);
  StateDict state = snapshot(run.optimizer);
  state.at("param_groups.0.lr").fill_(5);
  state.erase("state.0.exp_avg");
  state.erase("state.1.exp_avg_sq");
  state.insert("state.1.exp_avg_sq", zeros({9}));
  state.insert("state.3.step", zeros({}));
  EXPECT_THAT([&] { run.optimizer.load_state_dict(state); },
              ThrowsMessage<ValueError>(testing::AllOf(HasSubstr("missing: 'state.0.exp_avg'"),
                                                       HasSubstr("misshapen: 'state.1.exp_avg_sq'"),
                                                       HasSubstr("unexpected: 'state.3.step'"))));
  EXPECT_EQ(run.optimizer.param_groups()[0].lr(), 1e-3);
  const StateDict impossible = snapshot(run.optimizer);
  impossible.at("param_groups.0.beta1").fill_(1);
  EXPECT_THROW(run.optimizer.load_state_dict(impossible), ValueError);
}

TEST(Optimizer, RefusesImpossibleArguments) {
  const Tensor p = zeros({1}).requires_grad_();
  EXPECT_THROW(SGD(Params{}), ValueError);
  EXPECT_THROW(SGD({p, p}), ValueError);
  EXPECT_THROW(SGD({p * 2}), ValueError);
  EXPECT_THROW(SGD({zeros({1}, int64)}), TypeError);
  EXPECT_THROW(SGD({p}, {.lr = -1}), ValueError);
  EXPECT_THROW(SGD({p}, {.nesterov = true}), ValueError);
  EXPECT_THROW(Adam({p}, {.betas = {0.9, 1}}), ValueError);
  EXPECT_THROW(RMSprop({p}, {.eps = std::nan("")}), ValueError);
  const Adam adam({p});
  EXPECT_THROW(adam.add_param_group({p}, {}), ValueError);
  EXPECT_THROW(adam.param_groups()[0].set_option("momentum", 0.5), ValueError);
  EXPECT_THROW(adam.param_groups()[0].set_option("beta1", 2), ValueError);
}

}  // namespace
}  // namespace tensel::optim
