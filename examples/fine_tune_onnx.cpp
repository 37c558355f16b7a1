// Fine-tunes an ONNX classifier from [N, 1, 28, 28] to 10 logits on Fashion-MNIST, and saves it as
// tuned.onnx. With no model, it first writes an untrained one.
// Usage: fine_tune_onnx [MODEL] [--steps N]

#include <tensel/tensel.h>

#include "fashion_data.h"

namespace ts = tensel;
namespace nn = tensel::nn;

std::string write_untrained_model() {
  const nn::Sequential net{nn::Flatten(), nn::Linear(784, 128), nn::ReLU(), nn::Linear(128, 10)};
  ts::onnx::save(net, {ts::zeros({2, 1, 28, 28})}, "untrained.onnx",
                 {.dynamic_axes = {{.name = "batch"}}});
  return "untrained.onnx";
}

void run(const Arguments& arguments) {
  const auto train = fashion::load(fashion::kFolder, "train");
  const auto test = fashion::load(fashion::kFolder, "t10k");

  const auto model =
      ts::onnx::load(arguments.path.empty() ? write_untrained_model() : arguments.path);
  fashion::print_accuracy(model, test);

  ts::optim::Adam adam(model.parameters(), {.lr = 1e-3});
  const auto step = ts::compile([&](const ts::Tensor& images, const ts::Tensor& labels) {
    adam.zero_grad();
    auto loss = ts::cross_entropy(model(fashion::pixels(images)), labels);
    loss.backward();
    adam.step();
    return loss;
  });
  fashion::train(train, arguments.steps, step);

  model.save("tuned.onnx");
  fashion::print_accuracy(ts::onnx::load("tuned.onnx"), test);
}

int main(int argc, char** argv) {
  return run_example(argc, argv, {"", fashion::kStepsPerEpoch}, run);
}
