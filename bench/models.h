#pragma once

#include <string_view>

#include "tensel/nn/module.h"

namespace bench {

/// A classifier, with random batches stacked along the first dimension of `inputs` and `targets`.
struct Workload {
  tensel::nn::Layer model;
  tensel::Tensor inputs;
  tensel::Tensor targets;
};

/// "tiny", "mlp", "gated", "cnn" or "gpt": the models of models.py, with the same parameter names.
Workload make_workload(std::string_view name);

}  // namespace bench
