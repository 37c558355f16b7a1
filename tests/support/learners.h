#pragma once

#include <functional>

#include "tensel/tensel.h"

// Small networks of several families, for tests of what holds for any model.

namespace tensel::test {

using Forward = std::function<Tensor(const Tensor&)>;

/// A classifier into ten classes, with its optimiser and its training step.
class Learner {
 public:
  Learner(const nn::Module& module, Forward function, std::function<Tensor(int64_t)> make_inputs)
      : net(module), forward(std::move(function)), inputs(std::move(make_inputs)) {}
  Learner(const Learner&) = delete;
  Learner& operator=(const Learner&) = delete;

  static Tensor labels(int64_t count) { return randint(0, 10, {count}); }

  Tensor eager_step(const Tensor& x, const Tensor& y) const {
    adam.zero_grad();
    Tensor loss = cross_entropy(forward(x), y);
    loss.backward();
    nn::clip_grad_norm_(net.parameters(), 1);
    adam.step();
    return loss;
  }

  /// An ONNX file of the network in eval mode, for any batch size.
  std::string exported() const {
    net.eval();
    std::string bytes = onnx::serialize(
        net.state_dict(), [&](const std::vector<Tensor>& x) { return std::vector{forward(x[0])}; },
        {inputs(2)}, {.dynamic_axes = {{.name = "batch", .min = 1}}});
    net.train();
    return bytes;
  }

  nn::Module net;
  Forward forward;
  /// Draws a batch of that size.
  std::function<Tensor(int64_t)> inputs;
  optim::Adam adam{net.parameters()};
  Compiled<std::function<Tensor(const Tensor&, const Tensor&)>> step{
      [this](const Tensor& x, const Tensor& y) { return eager_step(x, y); }, {}};
};

inline Learner perceptron() {
  const nn::Sequential net{nn::Linear(5, 20), nn::Tanh(), nn::Linear(20, 10)};
  return {net, net, [](int64_t count) { return randn({count, 5}); }};
}

inline Learner convolutional() {
  const nn::Sequential net{nn::Conv2d(3, 32, 3),
                           nn::BatchNorm2d(32),
                           nn::ReLU(),
                           nn::Conv2d(32, 32, 3, {.padding = 1}),
                           nn::Conv2d(32, 32, 3, {.padding = 1, .groups = 32}),
                           nn::MaxPool2d(2),
                           nn::Flatten(),
                           nn::Dropout(0.1),
                           nn::Linear(32 * 25, 100),
                           nn::GELU(),
                           nn::Linear(100, 10)};
  return {net, net, [](int64_t count) { return randn({count, 3, 12, 12}); }};
}

inline Learner attentive() {
  const nn::Module net;
  const auto embed = net.register_module("embed", nn::Embedding(50, 64));
  const auto attend = net.register_module(
      "attend", nn::MultiheadAttention(64, 4, {.dropout = 0.1, .batch_first = true}));
  const auto norm = net.register_module("norm", nn::LayerNorm(64));
  const auto head = net.register_module("head", nn::Linear(64, 10));
  const auto forward = [=](const Tensor& tokens) {
    const Tensor x = embed(tokens);
    const Tensor mixed = attend(x, x, x, {.need_weights = false, .is_causal = true}).output;
    return head(norm(x + mixed).mean(1));
  };
  return {net, forward, [](int64_t count) { return randint(0, 50, {count, 24}); }};
}

inline Learner recurrent() {
  const nn::Module net;
  const auto gru = net.register_module("gru", nn::GRU(8, 64, {.batch_first = true}));
  const auto head = net.register_module("head", nn::Linear(64, 10));
  return {net, [=](const Tensor& x) { return head(gru(x).h_n[0]); },
          [](int64_t count) { return randn({count, 6, 8}); }};
}

struct Family {
  const char* name;
  Learner (*make)();
};

inline constexpr Family kFamilies[] = {{"perceptron", perceptron},
                                       {"convolutional", convolutional},
                                       {"attentive", attentive},
                                       {"recurrent", recurrent}};

}  // namespace tensel::test
