// Learns exclusive or, the smallest problem that needs a hidden layer.

#include <tensel/tensel.h>

#include <iostream>

namespace ts = tensel;

int main() {
  const auto x = ts::tensor({{0.0, 0.0}, {0.0, 1.0}, {1.0, 0.0}, {1.0, 1.0}});
  const auto y = ts::tensor({{0.0}, {1.0}, {1.0}, {0.0}});

  ts::nn::Sequential net{ts::nn::Linear(2, 8), ts::nn::Tanh(), ts::nn::Linear(8, 1)};
  ts::optim::Adam adam(net.parameters(), {.lr = 0.05});

  for (int step = 0; step < 300; ++step) {
    adam.zero_grad();
    ts::binary_cross_entropy_with_logits(net(x), y).backward();
    adam.step();
  }

  const ts::NoGrad no_grad;
  const auto answers = ts::sigmoid(net(x));
  std::cout << net << '\n' << answers << '\n';
  return ts::equal(ts::round(answers), y) ? 0 : 1;
}
