#pragma once

#include <string>
#include <vector>

#include "cli/data/schema.h"
#include "cli/options.h"
#include "tensel/tensor.h"

namespace tensel::cli {

struct Dataset {
  /// A row for each example: float32 from a table, and its own dtype from an array.
  Tensor inputs;
  /// Places in the labels as int64, or float32 values.
  Tensor targets;
  Schema schema;

  int64_t rows() const { return inputs.size(0); }
};

/// Reads examples to train on. What `known` holds is kept: the task, and any columns.
Dataset load_dataset(const DataOptions& options, const Schema* known = nullptr);

/// Renumbers the classes to those of a model. A class that it lacks is a Failure.
void adopt_labels(Dataset& dataset, const std::vector<std::string>& labels,
                  const std::string& path);

/// Reads rows to predict for.
Tensor load_inputs(const std::string& path, const TableOptions& options, const Schema& schema);

}  // namespace tensel::cli
