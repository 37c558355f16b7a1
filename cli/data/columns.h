#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/data/schema.h"
#include "cli/data/table.h"

// From the tallies of a table's columns to what a model takes.

namespace tensel::cli {

/// Decides whether a column holds numbers or categories, and recodes the latter. One that a model
/// cannot learn from is left out with a warning, and an ambiguous one is a Failure.
std::optional<Column> infer_column(const CsvReader& reader, Table& table, size_t index);

/// The labels of a target column, which is recoded to them. None if it holds numbers.
std::vector<std::string> infer_labels(const CsvReader& reader, Table& table, size_t index);

/// Recodes a column to the categories that a model knows. Others count as missing, with a warning.
void match_categories(const CsvReader& reader, Table& table, size_t index, const Column& known);

}  // namespace tensel::cli
