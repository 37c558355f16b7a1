#include "inference.h"

#include <filesystem>
#include <optional>
#include <stdexcept>

#include "tensel/formats.h"
#include "tensel/ops.h"
#include "timing.h"

namespace bench {
namespace {

namespace ts = tensel;

ts::onnx::Model timed_load(const std::string& path, double& seconds) {
  std::optional<ts::onnx::Model> model;
  seconds = seconds_of([&] { model.emplace(ts::onnx::load(path)); });
  return model.value();
}

ts::Tensor made_up(const ts::onnx::ValueInfo& input) {
  if (!input.dtype || !input.shape) {
    throw std::invalid_argument("the model declares no dtype or shape for " + input.name);
  }
  ts::Shape shape;
  for (const ts::onnx::Dimension& dimension : *input.shape) {
    shape.push_back(dimension.size.value_or(1));
  }
  return ts::is_floating_point(*input.dtype) ? ts::randn(shape, *input.dtype)
                                             : ts::ones(shape, *input.dtype);
}

}  // namespace

Inference::Inference(const std::string& path) : model(timed_load(path, load_seconds)) {
  const auto sample = std::filesystem::path(path).replace_extension(".npy");
  const bool has_sample = model.inputs().size() == 1 && std::filesystem::exists(sample);
  for (const ts::onnx::ValueInfo& input : model.inputs()) {
    inputs.push_back(has_sample ? ts::npy::load(sample) : made_up(input));
  }
  first_seconds = seconds_of(*this);
}

}  // namespace bench
