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

  /// Takes a line with its "\n". After a complete record, it begins the next.
  Status feed(std::string_view line);

  size_t size() const { return ends_.size(); }
  std::string_view operator[](size_t cell) const {
    const size_t start = cell == 0 ? 0 : ends_[cell - 1];
    return {text_.data() + start, ends_[cell] - start};
  }
  /// Whether the cells from this one on hold nothing.
  bool is_blank_from(size_t cell) const;

 private:
  csv_parser parser_{};
  std::string text_;
  std::vector<size_t> ends_;
  bool is_complete_ = false;
};

}  // namespace tensel::cli
