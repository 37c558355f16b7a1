#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cli/common/json.h"
#include "cli/data/dataset.h"

namespace tensel::cli {

/// The options of a run, with those that were left out chosen for its data.
struct Settings {
  std::string model;
  std::vector<int64_t> hidden = {};
  double dropout = 0;
  int64_t epochs = 0;
  int64_t patience = 0;
  int64_t batch_size = 32;
  double lr = 3e-4;
  double weight_decay = 0.01;
  double label_smoothing = 0;
  uint64_t seed = 0;
};

inline bool is_fine_tuning(const std::string& model) { return model != "mlp" && model != "cnn"; }

/// The share of the rows to hold out.
double choose_validation(const TrainOptions& options, int64_t rows);
/// For training on so many of the dataset's rows.
Settings choose_settings(const TrainOptions& options, const Dataset& dataset, int64_t rows);

/// The keys are the options' names.
Json describe(const Settings& settings);

}  // namespace tensel::cli
