#include "cli/data/dataset.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <ranges>

#include "cli/common/failure.h"
#include "cli/common/name_index.h"
#include "cli/common/text.h"
#include "cli/data/arrays.h"
#include "cli/data/columns.h"
#include "tensel/ops.h"

namespace tensel::cli {
namespace {

/// A few whole numbers that repeat, or many that count up from 0 or 1 and are about equally common.
bool look_like_classes(const std::map<double, int64_t>& counts, int64_t rows) {
  constexpr int64_t kFewClasses = 20;
  constexpr double kLargestExact = 1 << 24;
  int64_t rarest = rows;
  int64_t commonest = 0;
  for (const auto& [value, count] : counts) {
    if (value != std::floor(value) || std::abs(value) >= kLargestExact) return false;
    rarest = std::min(rarest, count);
    commonest = std::max(commonest, count);
  }
  const int64_t classes = std::ssize(counts);
  if (classes <= kFewClasses) return rows >= 2 * classes;
  const double first = counts.begin()->first;
  return (first == 0 || first == 1) && counts.rbegin()->first - first + 1 == classes &&
         rarest >= 5 && commonest <= 2 * rarest;
}

/// Sets the task, the labels and the targets from a target that holds numbers.
void use_numbers(Dataset& dataset, const std::vector<double>& values, std::optional<Task> task) {
  std::map<double, int64_t> counts;
  for (size_t row = 0; task != Task::Regression && row < values.size(); ++row) {
    ++counts[values[row]];
    if (counts.size() <= kMostCategories) continue;
    if (task) fail("there may be at most {} classes", grouped(kMostCategories));
    task = Task::Regression;
  }
  if (!task)
    task = look_like_classes(counts, dataset.rows()) ? Task::Classification : Task::Regression;
  dataset.schema.task = *task;
  if (task == Task::Regression) {
    dataset.targets = tensor(values, float32);
    return;
  }
  for (auto& [value, code] : counts) {
    code = std::ssize(dataset.schema.labels);
    dataset.schema.labels.push_back(fmt::format("{}", value + 0.0));
  }
  std::vector<int64_t> codes(values.size());
  std::ranges::transform(values, codes.begin(), [&](double value) { return counts[value]; });
  dataset.targets = tensor(codes);
}

std::vector<std::string> names_of(const std::vector<Column>& columns) {
  return columns | std::views::transform(&Column::name) | std::ranges::to<std::vector>();
}

std::vector<TableColumn> request_known(const CsvReader& reader, const std::vector<Column>& known) {
  std::vector<TableColumn> requests;
  for (const size_t position : reader.find_columns(names_of(known))) {
    const bool is_number = known[requests.size()].categories.empty();
    requests.push_back({position, is_number ? CellKind::Number : CellKind::Verbatim});
  }
  return requests;
}

/// Returns the indices of the known columns, which come first.
std::vector<size_t> match_known(const CsvReader& reader, Table& table, const Schema& schema) {
  std::vector<size_t> indices(schema.columns.size());
  std::ranges::iota(indices, 0);
  for (const size_t i : indices) {
    if (!schema.columns[i].categories.empty())
      match_categories(reader, table, i, schema.columns[i]);
  }
  return indices;
}

void require_complete(const CsvReader& reader, const Table& table, std::span<const size_t> used) {
  for (const size_t index : used) {
    const TableColumn& column = table.columns()[index];
    if (column.missing.count == 0) continue;
    fail("{}: the value is missing, and only a model that `tensel train` made can do without it",
         reader.place(column.missing.line, column.position));
  }
}

/// The columns to read. The target is the last.
std::vector<TableColumn> request_columns(const CsvReader& reader, const DataOptions& options,
                                         const Schema* known, std::optional<Task> task) {
  const size_t target = reader.find_columns({&options.target, 1})[0];
  const std::vector<size_t> ignored = reader.find_columns(options.ignored);
  const std::vector<size_t> categorical = reader.find_columns(options.categorical);
  const auto kind_of = [&](size_t position, CellKind otherwise) {
    return std::ranges::contains(categorical, position) ? CellKind::Verbatim : otherwise;
  };
  std::vector<TableColumn> requests;
  if (known != nullptr && !known->columns.empty()) {
    requests = request_known(reader, known->columns);
  } else {
    for (size_t position = 0; position < reader.names().size(); ++position) {
      if (position == target || std::ranges::contains(ignored, position)) continue;
      requests.push_back(
          {position, known ? CellKind::Number : kind_of(position, CellKind::Either)});
    }
  }
  requests.push_back({target, task == Task::Regression
                                  ? CellKind::Number
                                  : kind_of(target, task ? CellKind::Word : CellKind::Either)});
  return requests;
}

Dataset load_table(const DataOptions& options, const Schema* known, std::optional<Task> task) {
  CsvReader reader(options.path, options.table.encoding, {&options.target, 1});
  Table table(reader, request_columns(reader, options, known, task), options.table.decimal);
  const size_t target = table.columns().size() - 1;

  Dataset dataset;
  Schema& schema = dataset.schema;
  std::vector<size_t> used;
  if (known != nullptr && !known->columns.empty()) {
    schema.columns = known->columns;
    used = match_known(reader, table, schema);
  } else {
    for (size_t index = 0; index < target; ++index) {
      if (std::optional<Column> column = infer_column(reader, table, index)) {
        schema.columns.push_back(std::move(*column));
        used.push_back(index);
      }
    }
    // A name that stands twice could not be matched when predicting.
    reader.find_columns(names_of(schema.columns));
  }
  if (used.empty()) fail("{} has no column to learn from besides the target", reader.path());
  if (known != nullptr && !known->takes_missing) require_complete(reader, table, used);
  schema.target = reader.names()[table.columns()[target].position];
  schema.labels = infer_labels(reader, table, target);
  used.push_back(target);
  table.require_clear_marks(used);
  used.pop_back();

  std::vector<double> values(table.rows());
  for (int64_t row = 0; row < table.rows(); ++row) values[row] = table.at(row, target);
  dataset.inputs = std::move(table).take(used);
  if (schema.labels.empty()) {
    use_numbers(dataset, values, task);
  } else {
    schema.task = Task::Classification;
    dataset.targets = tensor(values, int64);
  }
  return dataset;
}

Dataset load_arrays(const DataOptions& options, const Schema* known, std::optional<Task> task) {
  if (!options.ignored.empty() || !options.categorical.empty())
    fail<kBadUsage>("--ignore and --categorical are for tables, and {} is an array", options.path);
  if (!is_array_file(options.target)) {
    fail("{} is an array, so --target must name a .npy or IDX file of targets, got {}",
         options.path, quote(options.target));
  }
  Dataset dataset{load_rows(options.path, known == nullptr || known->takes_missing)};
  if (dataset.inputs.dim() == 1) dataset.inputs = dataset.inputs.unsqueeze(1);
  if (known != nullptr) dataset.schema.columns = known->columns;
  const Tensor targets = load_rows(options.target, false);
  if (targets.size(0) != dataset.rows() || targets.numel() != dataset.rows()) {
    fail("{} must have one class or value for each of the {} in {}, got shape {}", options.target,
         counted(dataset.rows(), "row"), options.path, to_string(targets.shape()));
  }
  dataset.schema.target = "target";
  use_numbers(dataset, targets.to_vector<double>(), task);
  return dataset;
}

}  // namespace

Dataset load_dataset(const DataOptions& options, const Schema* known) {
  const std::optional<Task> task = known != nullptr ? known->task : options.task;
  Dataset dataset = (is_array_file(options.path) ? load_arrays : load_table)(options, known, task);
  const Tensor& targets = dataset.targets;
  if (known == nullptr && equal(targets.min(), targets.max())) {
    fail("{}: the target is {} in every row, so there is nothing to learn", options.path,
         quote(dataset.schema.classifies() ? dataset.schema.labels[0]
                                           : fmt::format("{}", targets.max().item<float>())));
  }
  return dataset;
}

void adopt_labels(Dataset& dataset, const std::vector<std::string>& labels,
                  const std::string& path) {
  const NameIndex index(labels);
  std::vector<int64_t> codes;
  for (const std::string& label : dataset.schema.labels) {
    const std::span<const size_t> found = index.find(label);
    if (found.size() != 1)
      fail("{} has no class {}; it has {}", path, quote(label), quote_all(labels));
    codes.push_back(static_cast<int64_t>(found[0]));
  }
  dataset.targets = index_select(tensor(codes), 0, dataset.targets);
  dataset.schema.labels = labels;
}

Tensor load_inputs(const std::string& path, const TableOptions& options, const Schema& schema) {
  if (is_array_file(path)) return load_rows(path, schema.takes_missing);
  if (schema.columns.empty())
    fail("the model was trained on arrays, and {} is not a .npy or IDX file", path);
  CsvReader reader(path, options.encoding, names_of(schema.columns));
  Table table(reader, request_known(reader, schema.columns), options.decimal);
  const std::vector<size_t> used = match_known(reader, table, schema);
  if (!schema.takes_missing) require_complete(reader, table, used);
  table.require_clear_marks(used);
  return std::move(table).take(used);
}

}  // namespace tensel::cli
