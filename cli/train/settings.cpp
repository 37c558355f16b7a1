#include "cli/train/settings.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "cli/common/failure.h"

namespace tensel::cli {
namespace {

/// So that a chosen setting can be read, and typed again.
double two_digits(double value) { return std::stod(fmt::format("{:.2g}", value)); }

/// Few rows for each feature call for one layer with strong decay, and many for depth with little.
void fit_mlp_to_data(Settings& settings, int64_t rows, int64_t features) {
  const double rows_per_feature = static_cast<double>(rows) / static_cast<double>(features);
  const bool is_deep = rows_per_feature >= 100 || rows >= 10'000;
  settings.hidden = {rows >= 20'000 ? 256 : 128};
  if (is_deep) settings.hidden.push_back(128);
  settings.epochs = std::clamp<int64_t>(20'000'000 / rows, 5, 1000);
  settings.batch_size =
      static_cast<int64_t>(std::clamp<uint64_t>(std::bit_floor<uint64_t>(rows / 128), 32, 512));
  settings.lr = two_digits(std::min(0.01, 0.1 / std::sqrt(features)) / (is_deep ? 2 : 1));
  settings.weight_decay = two_digits(std::min(1.0, 25 / rows_per_feature));
  settings.label_smoothing = two_digits(std::min(0.05, 100 / static_cast<double>(rows)));
}

}  // namespace

double choose_validation(const TrainOptions& options, int64_t rows) {
  constexpr double kEnoughRows = 50'000;
  return options.validation.value_or(std::min(0.1, kEnoughRows / static_cast<double>(rows)));
}

Settings choose_settings(const TrainOptions& options, const Dataset& dataset, int64_t rows) {
  if (is_fine_tuning(options.model) && (!options.hidden.empty() || options.dropout)) {
    fail<kBadUsage>("--hidden and --dropout are for a new model; {} keeps its layers",
                    options.model);
  }
  Settings settings{.model = options.model,
                    .epochs = std::clamp<int64_t>(1'000'000 / rows, 5, 1000),
                    .patience = std::clamp<int64_t>(40'000 / rows, 4, 20),
                    .seed = options.seed};
  if (options.model == "mlp") {
    fit_mlp_to_data(settings, rows, dataset.inputs.numel() / dataset.rows());
  } else if (options.model == "cnn") {
    settings.hidden = {128};
    settings.dropout = 0.25;
    settings.batch_size = 64;
    settings.lr = 1e-3;
  }
  if (!options.hidden.empty()) settings.hidden = options.hidden;
  settings.dropout = options.dropout.value_or(settings.dropout);
  settings.epochs = options.epochs.value_or(settings.epochs);
  settings.patience = options.patience.value_or(settings.patience);
  settings.batch_size = std::min(options.batch_size.value_or(settings.batch_size), rows);
  settings.lr = options.lr.value_or(settings.lr);
  settings.weight_decay = options.weight_decay.value_or(settings.weight_decay);
  settings.label_smoothing =
      dataset.schema.classifies() ? options.label_smoothing.value_or(settings.label_smoothing) : 0;
  return settings;
}

Json describe(const Settings& settings) {
  return {{"model", settings.model},
          {"hidden", settings.hidden},
          {"dropout", settings.dropout},
          {"epochs", settings.epochs},
          {"patience", settings.patience},
          {"batch_size", settings.batch_size},
          {"lr", settings.lr},
          {"weight_decay", settings.weight_decay},
          {"label_smoothing", settings.label_smoothing},
          {"seed", settings.seed}};
}

}  // namespace tensel::cli
