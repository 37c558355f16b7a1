#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cli/options.h"

namespace tensel::cli {

using Metadata = std::vector<std::pair<std::string, std::string>>;

struct Column {
  std::string name;
  /// None for a column of numbers. The model takes a category as its place in this list.
  std::vector<std::string> categories = {};
};

/// What a model's input and output mean. It is kept in the file's metadata.
struct Schema {
  Task task = Task::Regression;
  std::string target = {};
  std::vector<std::string> labels = {};
  /// None for a model of arrays.
  std::vector<Column> columns = {};
  /// A classifier from elsewhere may lack the softmax.
  bool gives_logits = false;
  /// Whether the graph takes NaN for a missing value. One from elsewhere does not.
  bool takes_missing = true;

  bool classifies() const { return task == Task::Classification; }
  const char* task_name() const { return classifies() ? "classification" : "regression"; }
};

inline constexpr const char* kSchemaKey = "tensel.schema";

Metadata to_metadata(const Schema& schema);
/// None if the model has none. `path` is for messages.
std::optional<Schema> find_schema(const Metadata& metadata, const std::string& path);

}  // namespace tensel::cli
