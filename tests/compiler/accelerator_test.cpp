// Whole programs on an accelerator give what they give on the CPU.

#include <fmt/format.h>

#include <filesystem>
#include <thread>

#include "support/expect.h"
#include "support/shuffling_backend.h"
#include "tensel/tensel.h"

namespace tensel::test {
namespace {

class Accelerator : public ::testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    if (GetParam() && !cuda::is_available()) GTEST_SKIP();
    device = GetParam() ? Device("cuda") : shuffling_device();
    manual_seed(3);
  }

  Device device;
};

constexpr Tolerance kAfterSomeSteps{.rtol = 1e-7, .atol = 1e-9};

struct Attentive : nn::Module {
  nn::Embedding embed = register_module("embed", nn::Embedding(11, 16));
  nn::LayerNorm norm = register_module("norm", nn::LayerNorm(16));
  nn::Linear qkv = register_module("qkv", nn::Linear(16, 48));
  nn::Sequential head = register_module("head", nn::Sequential{nn::GELU(), nn::Linear(16, 3)});

  Tensor operator()(const Tensor& tokens) const {
    const Tensor x = embed(tokens);
    const auto parts = unbind(unflatten(qkv(norm(x)), 2, {3, 2, 8}).permute({2, 0, 3, 1, 4}));
    const Tensor mixed = scaled_dot_product_attention(parts[0], parts[1], parts[2],
                                                      {.dropout_p = 0.2, .is_causal = true});
    return head(mean(x + mixed.transpose(1, 2).flatten(2), 1));
  }
};

nn::Layer image_classifier() {
  return nn::Sequential{nn::Conv2d(2, 8, 3, {.padding = 1}),
                        nn::ReLU(),
                        nn::MaxPool2d(2),
                        nn::Conv2d(8, 4, 3),
                        nn::BatchNorm2d(4),
                        nn::MaxPool2d(2, {.stride = 1}),
                        nn::Flatten(),
                        nn::Dropout(0.25),
                        nn::Linear(4, 3)};
}

/// The state after a step on each slice of `inputs`. The optimiser is made before the move.
StateDict state_after_training(nn::Layer (*make_model)(), const Tensor& inputs, Device device,
                               bool is_compiled) {
  manual_seed(1);
  const nn::Layer model = make_model();
  model.to(float64);
  const optim::SGD sgd(model.parameters(), {.lr = 0.1, .momentum = 0.9});
  const optim::lr_scheduler::CosineAnnealingLR schedule(sgd, 20);
  model.to(device);
  const auto step = [&](const Tensor& x, const Tensor& y) {
    sgd.zero_grad();
    Tensor loss = cross_entropy(model(x), y);
    loss.backward();
    nn::clip_grad_norm_(model.parameters(), 1);
    sgd.step();
    schedule.step();
    return loss;
  };
  const auto compiled = compile(step);
  std::vector<Tensor> losses;
  for (const Tensor& x : unbind(inputs.to(device))) {
    const Tensor y = randint(0, 3, {x.size(0)}, device);
    losses.push_back((is_compiled ? compiled(x, y) : step(x, y)).detach());
  }
  StateDict state = model.state_dict();
  state.insert("losses", stack(losses));
  return state;
}

void expect_same_training(nn::Layer (*make_model)(), const Tensor& inputs, Device device) {
  const StateDict expected = state_after_training(make_model, inputs, Device(), false);
  for (const bool is_compiled : {false, true}) {
    for (const auto& [name, value] :
         state_after_training(make_model, inputs, device, is_compiled)) {
      EXPECT_EQ(value.device(), device) << name;
      EXPECT_TRUE(matches(value, expected.at(name), kAfterSomeSteps)) << name << is_compiled;
    }
  }
}

TEST_P(Accelerator, TrainsConvolutions) {
  expect_same_training(image_classifier, randn({8, 5, 2, 8, 8}, float64), device);
}

TEST_P(Accelerator, TrainsAttention) {
  expect_same_training([]() -> nn::Layer { return Attentive(); }, randint(0, 11, {8, 3, 37}),
                       device);
}

TEST_P(Accelerator, KeepsTheOrderOfAVeryLongPlan) {
  const auto work = [](const Tensor& x) {
    std::array<Tensor, 3> chains{x, x + 1, x + 2};
    for (int i = 0; i < 1200; ++i)
      chains[i % 3] = tanh(matmul(chains[i % 3], chains[i / 7 % 3]) / 2) + x;
    return cat({chains.begin(), chains.end()});
  };
  const auto compiled = compile(work);
  for (int call = 0; call < 3; ++call) {
    const Tensor x = randn({3, 3}, {float64, device});
    EXPECT_TRUE(matches(compiled(x), work(x)));
  }
}

TEST_P(Accelerator, ABadBatchLeavesTheModelAsItWas) {
  const nn::Sequential model{nn::Linear(4, 8), nn::Tanh(), nn::Linear(8, 3)};
  model.to(device);
  const optim::Adam adam(model.parameters());
  const auto step = compile([&](const Tensor& x, const Tensor& y) {
    adam.zero_grad();
    Tensor loss = cross_entropy(model(x), y);
    loss.backward();
    adam.step();
    return loss;
  });
  const auto whole_state = [&] {
    std::vector<Tensor> parts;
    for (const StateDict& state : {model.state_dict(), adam.state_dict()}) {
      for (const auto& [name, value] : state)
        parts.push_back(value.to(Device()).to(float64).flatten());
    }
    return cat(parts);
  };
  const Tensor x = randn({2, 4}, device);
  const Tensor good = tensor({0, 2}, {int64, device});
  const Tensor bad = tensor({0, 7}, {int64, device});
  for (int round = 0; round < 4; ++round) {
    step(x, good);
    const Tensor before = whole_state();
    EXPECT_TRUE(throws<IndexError>([&] { step(x, bad).item<double>(); }, "[0, 3), got 7"));
    EXPECT_TRUE(matches(whole_state(), before));
    step(x, good);
    EXPECT_FALSE(matches(whole_state(), before));
  }
}

TEST_P(Accelerator, ThreadsShareAPlan) {
  const Tensor weight = randn({16, 16}, device);
  const auto work = [&](const Tensor& x) { return softmax(matmul(x, weight)); };
  const auto compiled = compile(work);
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&] {
      for (int call = 0; call < 20; ++call) {
        const Tensor x = randn({3, 16}, device);
        EXPECT_TRUE(matches(compiled(x), work(x), {.atol = 1e-6}));
      }
    });
  }
}

TEST_P(Accelerator, ExportsLoadsAndRunsOnnx) {
  const nn::Layer images = image_classifier();
  const nn::Layer flatten = nn::Sequential{nn::Flatten(), nn::Linear(6, 2), nn::Softmax(1)};
  for (const auto& [model, x] :
       {std::pair(images, randn({3, 2, 8, 8})), std::pair(flatten, randn({3, 2, 3}))}) {
    model.eval();
    const Tensor expected = model(x);
    model.to(device);
    const std::string path =
        std::filesystem::path(::testing::TempDir()) / fmt::format("on_{}.onnx", device.name());
    onnx::save(model, {x.to(device)}, path, {.dynamic_axes = {{.name = "batch"}}});
    const onnx::Model loaded = onnx::load(path);
    EXPECT_TRUE(matches(loaded(x), expected, {.atol = 1e-5}));
    loaded.to(device);
    EXPECT_TRUE(matches(loaded(x.to(device)), expected, {.atol = 1e-5}));
    for (int call = 0; call < 3; ++call)
      EXPECT_TRUE(matches(loaded.run({{"input", x.to(device)}})[0], expected, {.atol = 1e-5}));
    EXPECT_TRUE(throws<ValueError>([&] { loaded(x); }, "must be on one device"));
    loaded.save(path);
    EXPECT_TRUE(matches(onnx::load(path)(x), expected, {.atol = 1e-5}));
    std::filesystem::remove(path);
  }
}

TEST_P(Accelerator, RefusesMixedDevicesAndHostAccess) {
  const Tensor x = ones({2}, device);
  EXPECT_TRUE(throws<ValueError>([&] { x + ones({2}); }, "must be on one device"));
  EXPECT_TRUE(throws<ValueError>([&] { x.data<float>(); }, "must be on the CPU"));
}

INSTANTIATE_TEST_SUITE_P(Devices, Accelerator, ::testing::Bool(),
                         [](const auto& row) { return row.param ? "OnGpu" : "Shuffled"; });

}  // namespace
}  // namespace tensel::test
