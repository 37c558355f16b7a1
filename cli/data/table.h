#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/data/csv_reader.h"
#include "tensel/tensor.h"

namespace tensel::cli {

/// How the cells of a column are read.
enum class CellKind : uint8_t {
  /// Each as what it looks like.
  Either,
  Number,
  Word,
  /// As words, of which only the empty one means that a value is missing.
  Verbatim,
};

/// Cells that have something in common: how many there are, and the first of them.
struct Sightings {
  int64_t count = 0;
  int64_t line = 0;
  std::string text = {};

  void add(int64_t at_line, std::string_view cell) {
    if (count++ > 0) return;
    line = at_line;
    text = cell;
  }
};

inline constexpr size_t kMostCategories = 100'000;

struct TableColumn {
  size_t position = 0;
  CellKind kind = CellKind::Either;

  Sightings numbers = {};
  Sightings words = {};
  Sightings missing = {};
  /// The numbers that are written like "007".
  Sightings zero_padded = {};
  /// The different words in order of appearance. It stops growing one past kMostCategories.
  std::vector<Sightings> vocabulary = {};

  /// The use of a decimal mark. Counting stops once it cannot be a mark between thousands.
  struct Mark {
    Sightings seen = {};
    bool is_certain = false;
  };
  Mark points = {};
  Mark commas = {};
};

/// Columns of a file as one matrix of float32. A cell is its number, its word's place in the
/// vocabulary, or NaN if it is missing.
class Table {
 public:
  /// Reads the remaining rows in one pass. A word in a column of numbers is a Failure.
  Table(CsvReader& reader, std::vector<TableColumn> columns, std::optional<char> decimal);

  int64_t rows() const { return rows_; }
  const std::vector<TableColumn>& columns() const { return columns_; }
  float at(int64_t row, size_t column) const {
    return cells_.get()[row * columns_.size() + column];
  }

  /// Replaces each word of a column with its entry in `codes`.
  void recode(size_t column, std::span<const float> codes);
  /// Fails unless the columns agree on a decimal mark that cannot be a mark between thousands.
  void require_clear_marks(std::span<const size_t> columns) const;
  /// Hands over the memory, with these columns packed at its start.
  Tensor take(std::span<const size_t> columns) &&;

 private:
  const CsvReader& reader_;
  std::optional<char> decimal_;
  std::vector<TableColumn> columns_;
  int64_t rows_ = 0;
  std::unique_ptr<float, void (*)(void*)> cells_{nullptr, std::free};
};

/// Says why a word is no number, and how to read it as one if there is a way.
std::string why_not_a_number(std::string_view word);

}  // namespace tensel::cli
