#pragma once

#include <string>
#include <vector>

#include "tensel/onnx/model.h"

namespace bench {

/// A loaded ONNX model that has run once. For a model with one input, that is the .npy file beside
/// it, if there is one. Otherwise floats are random, integers are 1, and a dynamic size is 1.
struct Inference {
  explicit Inference(const std::string& path);

  void operator()() const { model.run(inputs, outputs); }

  double load_seconds = 0;
  double first_seconds = 0;
  tensel::onnx::Model model;
  std::vector<tensel::Tensor> inputs;
  mutable std::vector<tensel::Tensor> outputs;
};

}  // namespace bench
