#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/data/record_parser.h"
#include "cli/data/text_file.h"

namespace tensel::cli {

/// The header and the rows of a table, whatever its separator and whatever stands above it.
class CsvReader {
 public:
  /// The header is the line near the top that has most of the `expected` names.
  CsvReader(const std::string& path, const std::string& encoding,
            std::span<const std::string> expected);

  const std::string& path() const { return path_; }
  char separator() const { return separator_; }
  const std::vector<std::string>& names() const { return names_; }
  /// The position of each name. A Failure lists all that are missing.
  std::vector<size_t> find_columns(std::span<const std::string> wanted) const;

  /// Moves to the next row that is not empty. It has a cell for each name. False at the end.
  bool next();
  std::string_view cell(size_t column) const { return (*parser_)[column]; }
  /// Where the row starts, counted from 1. At the end it stays that of the last row.
  int64_t line() const { return row_line_; }

  /// "FILE, line L, column C ('NAME')".
  std::string place(int64_t line, size_t column) const;
  /// The cell in its normal form. A Failure if it is not UTF-8.
  std::string text(size_t column) const;

 private:
  /// Empty at the end.
  std::string_view next_line();
  bool next_record();
  void find_header(std::span<const std::string> expected);

  std::string path_;
  TextFile file_;
  std::string buffer_;
  size_t position_ = 0;
  int64_t lines_read_ = 0;
  int64_t row_line_ = 0;
  int64_t header_line_ = 0;
  char separator_ = ',';
  std::optional<RecordParser> parser_;
  std::vector<std::string> names_;
  /// These count empty cells at the end, which `names_` leaves out.
  size_t header_width_ = 0;
  size_t first_row_width_ = 0;
};

}  // namespace tensel::cli
