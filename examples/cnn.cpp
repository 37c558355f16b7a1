// Trains a network of two convolutions on Fashion-MNIST.
// Usage: cnn [FOLDER] [--steps N]

#include <tensel/tensel.h>

#include "fashion_data.h"

namespace ts = tensel;
namespace nn = tensel::nn;
namespace lr_scheduler = tensel::optim::lr_scheduler;

void run(const Arguments& arguments) {
  const auto train = fashion::load(arguments.path, "train");
  const auto test = fashion::load(arguments.path, "t10k");

  nn::Sequential net{nn::Conv2d(1, 32, 3, {.padding = 1}),
                     nn::ReLU(),
                     nn::MaxPool2d(2),  // to 32x14x14
                     nn::Conv2d(32, 64, 3, {.padding = 1}),
                     nn::ReLU(),
                     nn::MaxPool2d(2),  // to 64x7x7
                     nn::Flatten(),
                     nn::Linear(64 * 7 * 7, 128),
                     nn::ReLU(),
                     nn::Dropout(0.25),
                     nn::Linear(128, 10)};
  ts::optim::AdamW adam(net.parameters(), {.lr = 3e-3, .weight_decay = 0.05});
  const int64_t warm_up = arguments.steps / 10 + 1;
  lr_scheduler::SequentialLR schedule(
      adam,
      {lr_scheduler::LinearLR(adam, {.start_factor = 0.1, .total_iters = warm_up}),
       lr_scheduler::CosineAnnealingLR(adam, arguments.steps - warm_up + 1)},
      {warm_up});

  const auto step = ts::compile([&](const ts::Tensor& images, const ts::Tensor& labels) {
    adam.zero_grad();
    auto loss = ts::cross_entropy(net(fashion::pixels(images)), labels);
    loss.backward();
    adam.step();
    schedule.step();
    return loss;
  });

  fashion::train(train, arguments.steps, step);
  fashion::print_accuracy(net, test);
}

int main(int argc, char** argv) {
  return run_example(argc, argv, {fashion::kFolder, 4 * fashion::kStepsPerEpoch}, run);
}
