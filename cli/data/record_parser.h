#pragma once

#include <csv.h>

#include <string>
#include <string_view>
#include <vector>

namespace tensel::cli {

/// Splits lines into the cells of one record after another, by RFC 4180. Spaces around a cell are
/// dropped.
class RecordParser {
 public:
  enum class Status { Complete, InsideQuotes, StrayQuote };

  explicit RecordParser(char separator);
  ~RecordParser() { csv_free(&parser_); }
  RecordParser(const RecordParser&) = delete;
  RecordParser& operator=(const RecordParser&) = delete;

  /// Takes a line with its "\n". After a complete record, it begins the next. The cells may point
  /// into the line.
  Status feed(std::string_view line);

  /// The cells that have ended. Their text is there once the record is complete.
  size_t size() const { return is_complete_ ? cells_.size() : ends_.size(); }
  std::string_view operator[](size_t cell) const { return cells_[cell]; }
  /// Whether the cells from this one on hold nothing.
  bool is_blank_from(size_t first) const;

 private:
  void split_unquoted(std::string_view line);

  char separator_;
  csv_parser parser_{};
  /// What libcsv has given of a record with quotes.
  std::string text_;
  std::vector<size_t> ends_;
  std::vector<std::string_view> cells_;
  bool is_complete_ = true;
};

}  // namespace tensel::cli
