#pragma once

#include <string>

#include "cli/data/schema.h"
#include "cli/train/history.h"
#include "cli/train/settings.h"
#include "tensel/tensor.h"

namespace tensel::cli {

/// A finished run.
struct Outcome {
  const TrainOptions& options;
  const Settings& settings;
  const Schema& schema;
  History history;
  int64_t training_rows;
  int64_t validation_rows;
  int64_t parameters;
  int ranks;
  double seconds;

  /// The rows that the scores are from.
  const char* judged_on() const { return validation_rows > 0 ? "validation" : "training"; }
};

std::string summary_text(const Outcome& outcome);
Json summary_json(const Outcome& outcome);
/// One page that needs no other file. The tensors are for the rows that the scores are from.
std::string html_report(const Outcome& outcome, const Tensor& outputs, const Tensor& targets);

}  // namespace tensel::cli
