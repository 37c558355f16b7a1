#include "cli/train/network.h"

#include <algorithm>

#include "cli/common/failure.h"
#include "cli/train/encoder.h"
#include "tensel/nn.h"
#include "tensel/onnx/export.h"
#include "tensel/ops.h"

namespace tensel::cli {
namespace {

/// Halves the image until it is small. Returns the shape that comes out.
Shape append_convolutions(const nn::Sequential& layers, Shape shape) {
  constexpr int64_t kSmallSide = 8;
  for (int64_t channels = 32;; channels = std::min<int64_t>(2 * channels, 128)) {
    layers.append(nn::Conv2d(shape[0], channels, 3, {.padding = 1}));
    layers.append(nn::ReLU());
    const Dims window{std::min<int64_t>(shape[1], 2), std::min<int64_t>(shape[2], 2)};
    layers.append(nn::MaxPool2d(window));
    shape = {channels, shape[1] / window[0], shape[2] / window[1]};
    if (channels > 32 && std::max(shape[1], shape[2]) <= kSmallSide) return shape;
  }
}

/// From values near 0 to the target's unit.
nn::Layer target_decoder(const Tensor& targets, const Tensor& rows) {
  const Moments moments = measure(targets, rows, 1);
  const nn::Layer layer("TargetDecoder", "", [](const nn::Module& self, const Tensor& x) {
    return x * self.get_buffer("deviation") + self.get_buffer("mean");
  });
  const Tensor& inverse = moments.inverse_deviation;
  layer.set_buffer("mean", moments.mean);
  layer.set_buffer("deviation", where(inverse > 0, 1 / inverse, 0));
  return layer;
}

}  // namespace

std::vector<Tensor> Network::trainable() const {
  std::vector<Tensor> parameters = module.parameters();
  std::erase_if(parameters, [](const Tensor& parameter) { return !parameter.requires_grad(); });
  return parameters;
}

Network make_network(const Dataset& dataset, const Tensor& rows, const Settings& settings) {
  const Schema& schema = dataset.schema;
  auto [encoder, shape] =
      schema.columns.empty() ? encode_array(dataset.inputs, rows) : encode_table(dataset, rows);
  const nn::Sequential layers{encoder};
  if (settings.model == "cnn") {
    if (shape.size() != 3) {
      fail(
          "--model cnn needs an array of images, as [N, H, W], [N, C, H, W] or [N, H, W, C], got "
          "data of shape {}",
          to_string(dataset.inputs.shape()));
    }
    shape = append_convolutions(layers, shape);
  }
  if (shape.size() > 1) layers.append(nn::Flatten());
  int64_t width = shape.product();
  for (const int64_t hidden : settings.hidden) {
    layers.append(nn::Linear(std::exchange(width, hidden), hidden));
    layers.append(nn::ReLU());
    if (settings.dropout > 0) layers.append(nn::Dropout(settings.dropout));
  }
  layers.append(nn::Linear(width, schema.classifies() ? std::ssize(schema.labels) : 1));
  if (!schema.classifies()) layers.append(target_decoder(dataset.targets, rows));

  Shape example = dataset.inputs.shape();
  example[0] = 2;
  const auto save = [layers, schema, example](const std::string& path) {
    const auto predict = [&](const Tensor& x) {
      return schema.classifies() ? softmax(layers(x), 1) : layers(x);
    };
    onnx::save(layers, predict, {zeros(example)}, path,
               {.output_names = {schema.classifies() ? "probabilities" : "prediction"},
                .dynamic_axes = {{"input", 0, "rows"}},
                .metadata = to_metadata(schema)});
  };
  return {layers, [layers](const Tensor& x) { return layers(x.to(float32)); }, save};
}

}  // namespace tensel::cli
