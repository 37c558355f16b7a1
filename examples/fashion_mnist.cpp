// Trains a 784-256-128-10 network on Fashion-MNIST, with each step as one compiled plan, and
// saves it as an ONNX file beside the program.
// Usage: fashion_mnist [FOLDER] [--steps N]

#include <tensel/tensel.h>

#include "fashion_data.h"

namespace ts = tensel;
namespace nn = tensel::nn;

void run(const Arguments& arguments) {
  const auto train = fashion::load(arguments.path, "train");
  const auto test = fashion::load(arguments.path, "t10k");

  nn::Sequential net{nn::Flatten(),        nn::Linear(784, 256), nn::ReLU(),
                     nn::Linear(256, 128), nn::ReLU(),           nn::Linear(128, 10)};
  ts::optim::Adam adam(net.parameters(), {.lr = 1e-3});
  ts::optim::lr_scheduler::CosineAnnealingLR schedule(adam, arguments.steps);

  const auto step = ts::compile([&](const ts::Tensor& images, const ts::Tensor& labels) {
    adam.zero_grad();
    auto loss = ts::cross_entropy(net(fashion::pixels(images)), labels);
    loss.backward();
    adam.step();
    schedule.step();
    return loss;
  });

  fashion::train(train, arguments.steps, step);

  // Any ONNX runtime can run this file, at any batch size. The accuracy is the loaded model's.
  const std::string path = arguments.program + ".onnx";
  const auto images = fashion::pixels(test.images.slice(0, 0, 100));
  ts::onnx::save(net, {images.slice(0, 0, 1)}, path, {.dynamic_axes = {{"input", 0, "batch"}}});
  const auto loaded = ts::onnx::load(path);
  if (!((loaded(images) - net(images)).abs().max().item<double>() <= 1e-3)) {
    throw std::runtime_error(path + " disagrees with the network");
  }
  std::printf("saved and checked %s\n", path.c_str());
  fashion::print_accuracy(loaded, test);
}

int main(int argc, char** argv) {
  return run_example(argc, argv, {fashion::kFolder, 6 * fashion::kStepsPerEpoch}, run);
}
