#include <gmock/gmock.h>

#include "tensel/tensel.h"

namespace tensel::nn {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

struct Scaled : Module {
  Linear inner = register_module("inner", Linear(2, 2));
  Tensor scale = register_parameter("scale", ones({2}));
  Tensor shift = register_buffer("shift", zeros({2}));
  Tensor scratch = register_buffer("scratch", zeros({}, int64), false);

  Tensor operator()(const Tensor& x) const { return inner(x) * scale + shift; }
};

std::vector<std::string> names(const StateDict& state) {
  std::vector<std::string> result;
  for (const auto& [name, tensor] : state) result.push_back(name);
  return result;
}

TEST(Module, ListsItsStateInPyTorchsOrder) {
  const Sequential net{ReLU(), Scaled()};
  EXPECT_THAT(names(net.state_dict()),
              ElementsAre("1.scale", "1.shift", "1.inner.weight", "1.inner.bias"));
  EXPECT_THAT(names(net.named_parameters()),
              ElementsAre("1.scale", "1.inner.weight", "1.inner.bias"));
  EXPECT_THAT(names(net.named_buffers()), ElementsAre("1.shift", "1.scratch"));
  EXPECT_THAT(names(net[-1].named_parameters(false)), ElementsAre("scale"));
  EXPECT_FALSE(net.state_dict().at("1.scale").requires_grad());
  EXPECT_THROW(net.get_parameter("1.shift"), ValueError);
  EXPECT_THROW(net[2], IndexError);
}

TEST(Module, TakesAnyNameForAParameter) {
  const Module model;
  const Tensor weight = ones({2});
  model.set_parameter("/encoder/layer.0/onnx::MatMul_7", weight);
  Module outer;
  outer.set_module("a.b", model);
  EXPECT_TRUE(outer.get_parameter("a.b./encoder/layer.0/onnx::MatMul_7").is_same(weight));
  EXPECT_THROW(model.set_parameter("", weight), ValueError);
}

TEST(Module, ListsTiedParametersOnceAndSavesThemUnderEachName) {
  const Linear shared(2, 2, false);
  const Linear tied(2, 2, false);
  tied.set_parameter("weight", shared.weight());
  const Sequential net{shared, tied, shared};
  EXPECT_THAT(names(net.named_parameters()), ElementsAre("0.weight"));
  EXPECT_THAT(names(net.state_dict()), ElementsAre("0.weight", "1.weight", "2.weight"));
  init::constant_(shared.weight(), 1);
  net(ones({2})).sum().backward();
  EXPECT_TRUE(equal(shared.weight().grad(), full({2, 2}, 12.0)));
}

TEST(Module, CopiesMovesAndAssignmentsAreTheSameModule) {
  std::vector<Scaled> modules(1);
  const Scaled first = modules[0];
  modules.resize(20);
  EXPECT_TRUE(modules[0].is_same(first));
  std::swap(modules[0], modules[1]);
  EXPECT_TRUE(modules[1].is_same(first));
  modules.erase(modules.begin());
  for (const Scaled& module : modules) {
    EXPECT_TRUE(module.get_parameter("inner.weight").is_same(module.inner.weight()));
    EXPECT_TRUE(module.get_parameter("scale").is_same(module.scale));
  }
}

TEST(Module, NeverLetsAMemberAndItsEntryPartWays) {
  Scaled module;
  Scaled other;
  other = module;
  other = Scaled();
  EXPECT_THROW(module.inner = Linear(2, 2), ValueError);
  EXPECT_THROW(module.inner = other.inner, ValueError);
  EXPECT_THROW(module.set_module("inner", Linear(2, 2)), ValueError);
  EXPECT_THROW(module.remove("scale"), ValueError);
  EXPECT_TRUE(module.get_submodule("inner").is_same(module.inner));
}

TEST(Module, RefusesCyclesAndParametersWithAHistory) {
  const Sequential inner;
  const Sequential outer{ReLU(), inner};
  EXPECT_THROW(inner.append(outer), ValueError);
  EXPECT_THROW(inner.set_parameter("p", ones({1}).requires_grad_() * 2), ValueError);
}

TEST(Module, SequentialCallsADerivedLayersOwnOperator) {
  struct Doubled : Identity {
    Tensor operator()(const Tensor& x) const { return 2 * x; }
  };
  EXPECT_EQ((Sequential{Doubled(), Doubled()})(ones({})).item<float>(), 4);
}

TEST(Module, ModuleListRegistersWhatItHolds) {
  const ModuleList<Scaled> list{Scaled(), Scaled()};
  EXPECT_EQ(list.size(), 2);
  EXPECT_TRUE(list.get_parameter("1.scale").is_same(list[-1].scale));
  EXPECT_THROW(list[-3], IndexError);
}

TEST(Module, LoadingNamesEveryFaultAndChangesNothing) {
  const Scaled module;
  const StateDict state{
      {"scale", zeros({2})}, {"inner.weight", zeros({2, 3})}, {"extra", zeros({})}};
  EXPECT_THAT([&] { module.load_state_dict(state); },
              ThrowsMessage<ValueError>(testing::AllOf(
                  HasSubstr("missing: 'shift'"), HasSubstr("missing: 'inner.bias'"),
                  HasSubstr("unexpected: 'extra'"),
                  HasSubstr("misshapen: 'inner.weight' must be [2, 2], got [2, 3]"))));
  EXPECT_THROW(module.load_state_dict(state, false), ValueError);
  EXPECT_TRUE(equal(module.scale, ones({2})));
}

TEST(Module, LenientLoadingReportsWhatItLeftOut) {
  const Linear layer(1, 1);
  const auto keys =
      layer.load_state_dict({{"bias", full({1}, 3.0, float64)}, {"x", ones({})}}, false);
  EXPECT_THAT(keys.missing_keys, ElementsAre("weight"));
  EXPECT_THAT(keys.unexpected_keys, ElementsAre("x"));
  EXPECT_EQ(layer.bias().item<float>(), 3);
  EXPECT_EQ(layer.bias().dtype(), float32);
}

TEST(Module, LoadsItsOwnTensorsUnderSwappedNames) {
  const Module module;
  module.set_parameter("a", zeros({2}));
  module.set_parameter("b", ones({2}));
  module.load_state_dict({{"a", module.get_parameter("b")}, {"b", module.get_parameter("a")}});
  EXPECT_TRUE(equal(module.get_parameter("a"), ones({2})));
  EXPECT_TRUE(equal(module.get_parameter("b"), zeros({2})));
}

TEST(Module, ConvertsFloatingPointStateInPlace) {
  const Scaled module;
  module(ones({2})).sum().backward();
  module.to(float64);
  EXPECT_EQ(module.scale.dtype(), float64);
  EXPECT_EQ(module.scale.grad().dtype(), float64);
  EXPECT_EQ(module.shift.dtype(), float64);
  EXPECT_EQ(module.scratch.dtype(), int64);
  EXPECT_TRUE(module.scale.requires_grad());
  EXPECT_THROW(module.to(int32), TypeError);
  module.zero_grad();
  EXPECT_FALSE(module.scale.grad().defined());
  module.requires_grad_(false);
  EXPECT_FALSE(module(ones({2}, float64)).requires_grad());
}

TEST(Module, CompiledCallsFollowEveryChange) {
  Sequential net{Linear(16, 16), ReLU()};
  const NoGrad no_grad;
  const auto compiled = compile([&](const Tensor& x) { return net(x); });
  const Tensor x = randn({4, 16});
  const auto expect_current = [&](int64_t traces) {
    EXPECT_TRUE(allclose(compiled(x), net(x), 1e-5, 1e-6));
    EXPECT_TRUE(allclose(compiled(x), net(x), 1e-5, 1e-6));
    EXPECT_EQ(compiled.trace_count(), traces);
  };
  expect_current(1);
  net[0].load_state_dict(Linear(16, 16).state_dict());
  expect_current(1);
  net[0].set_parameter("weight", randn({16, 16}));
  expect_current(2);
  net.set(1, Tanh());
  expect_current(3);
  net.append(Linear(16, 2));
  expect_current(4);
  net.remove("1");
  expect_current(5);
  net = Sequential{Sigmoid()};
  expect_current(6);
}

TEST(Module, ACompiledFunctionFollowsAnAssignedLayerAndMayMakeItsOwn) {
  LeakyReLU activation(0.5);
  const auto compiled =
      compile([&](const Tensor& x) { return Sequential{Identity(), activation}(x); });
  for (int i = 0; i < 2; ++i) EXPECT_EQ(compiled(full({}, -1.0)).item<float>(), -0.5);
  EXPECT_EQ(compiled.trace_count(), 1);
  activation = LeakyReLU(0.25);
  EXPECT_EQ(compiled(full({}, -1.0)).item<float>(), -0.25);
}

TEST(Module, ACompiledFunctionCanLoadOneModuleIntoAnother) {
  const Linear source(2, 2);
  const Linear target(2, 2);
  const auto copy = compile([&] { target.load_state_dict(source.state_dict()); });
  for (int i = 0; i < 2; ++i) {
    init::normal_(source.weight());
    copy();
    EXPECT_TRUE(equal(target.weight(), source.weight()));
  }
}

TEST(Module, PrintsAsPyTorchDoes) {
  EXPECT_EQ(to_string(Sequential{Linear(2, 3), Sequential{ReLU(), Dropout(0.25)}}),
            "Sequential(\n"
            "  (0): Linear(in_features=2, out_features=3, bias=True)\n"
            "  (1): Sequential(\n"
            "    (0): ReLU()\n"
            "    (1): Dropout(p=0.25)\n"
            "  )\n"
            ")");
}

TEST(StateDict, KeepsItsOrderAndFindsEveryName) {
  StateDict state;
  for (int i = 99; i >= 0; --i) state.insert(std::to_string(i), full({}, i));
  EXPECT_TRUE(state.erase("99"));
  EXPECT_FALSE(state.erase("99"));
  EXPECT_EQ(state.begin()->first, "98");
  for (int i = 0; i < 99; ++i) EXPECT_EQ(state.at(std::to_string(i)).item<int>(), i);
  EXPECT_THROW(state.at("99"), ValueError);
  EXPECT_THROW(state.insert("0", zeros({})), ValueError);
}

}  // namespace
}  // namespace tensel::nn
