// A module of one's own: a 784-16-16-10 network with a residual connection, trained by plain SGD.
// Usage: residual [FOLDER] [--steps N]

#include <tensel/tensel.h>

#include "fashion_data.h"

namespace ts = tensel;
namespace nn = tensel::nn;

struct ResidualNet : nn::Module {
  nn::Linear input = register_module("input", nn::Linear(784, 16));
  nn::Linear hidden = register_module("hidden", nn::Linear(16, 16));
  nn::Linear output = register_module("output", nn::Linear(16, 10));

  ts::Tensor operator()(const ts::Tensor& x) const {
    const auto h = ts::relu(input(x.flatten(1)));
    return output(h + ts::relu(hidden(h)));
  }
};

void run(const Arguments& arguments) {
  const auto train = fashion::load(arguments.path, "train");
  const auto test = fashion::load(arguments.path, "t10k");

  ResidualNet net;
  ts::optim::SGD sgd(net.parameters(), {.lr = 0.02});

  const auto step = ts::compile([&](const ts::Tensor& images, const ts::Tensor& labels) {
    sgd.zero_grad();
    auto loss = ts::cross_entropy(net(fashion::pixels(images)), labels);
    loss.backward();
    sgd.step();
    return loss;
  });

  fashion::train(train, arguments.steps, step);
  fashion::print_accuracy(net, test);
}

int main(int argc, char** argv) {
  return run_example(argc, argv, {fashion::kFolder, 10 * fashion::kStepsPerEpoch}, run);
}
