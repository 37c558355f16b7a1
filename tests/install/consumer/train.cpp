// Learns XOR and prints the four predictions, then an error that crossed the library's boundary.

#include <tensel/tensel.h>

#include <iostream>

namespace ts = tensel;

int main() {
  const ts::Tensor inputs = ts::tensor({{0.0, 0.0}, {0.0, 1.0}, {1.0, 0.0}, {1.0, 1.0}});
  const ts::Tensor targets = ts::tensor({0, 1, 1, 0});
  const ts::nn::Sequential net{ts::nn::Linear(2, 16), ts::nn::Tanh(), ts::nn::Linear(16, 2)};
  const ts::optim::Adam adam(net.parameters(), {.lr = 0.05});

  const auto step = ts::compile([&](const ts::Tensor& x, const ts::Tensor& y) {
    adam.zero_grad();
    ts::cross_entropy(net(x), y).backward();
    adam.step();
  });
  for (int i = 0; i < 200; ++i) step(inputs, targets);
  for (const int64_t label : net(inputs).argmax(1).to_vector<int64_t>()) std::cout << label << ' ';

  try {
    net(ts::zeros({1, 3}));
  } catch (const ts::ShapeError&) {
    std::cout << "refused\n";
  }
}
