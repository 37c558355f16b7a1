#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cli/data/dataset.h"
#include "cli/train/settings.h"
#include "tensel/nn/module.h"

namespace tensel::cli {

/// A model to train.
struct Network {
  nn::Module module;
  /// From rows of the dataset to the logits, or to one column of values in the target's unit.
  std::function<Tensor(const Tensor&)> forward;
  /// Writes the current weights, which must be on the CPU, with the schema.
  std::function<void(const std::string& path)> save;

  std::vector<Tensor> trainable() const;
};

/// An MLP or a CNN, with scaling that is measured on `rows`.
Network make_network(const Dataset& dataset, const Tensor& rows, const Settings& settings);

}  // namespace tensel::cli
