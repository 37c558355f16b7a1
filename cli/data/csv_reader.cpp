#include "cli/data/csv_reader.h"

#include <algorithm>
#include <tuple>
#include <unordered_set>

#include "cli/common/console.h"
#include "cli/common/failure.h"
#include "cli/common/name_index.h"
#include "cli/common/text.h"

namespace tensel::cli {
namespace {

constexpr int64_t kMostLinesAboveHeader = 100;
constexpr size_t kLongestRecord = size_t{16} << 20;

/// Parses the record with which `text` starts. False if there is none.
bool parse_first_record(RecordParser& parser, std::string_view text) {
  for (size_t end = 0; (end = text.find('\n')) != text.npos; text.remove_prefix(end + 1)) {
    const RecordParser::Status status = parser.feed(text.substr(0, end + 1));
    if (status != RecordParser::Status::InsideQuotes)
      return status == RecordParser::Status::Complete;
  }
  return false;
}

/// A line read with one separator.
struct HeaderCandidate {
  size_t matches = 0;
  size_t filled_cells = 0;
  int64_t line = 0;
  size_t offset = 0;
  char separator = ',';

  /// A title has one cell, and may happen to be a column's name.
  auto merit() const {
    return std::tuple(matches, std::min<size_t>(filled_cells, 2), -line, filled_cells);
  }
};

}  // namespace

CsvReader::CsvReader(const std::string& path, const std::string& encoding,
                     std::span<const std::string> expected)
    : path_(path == "-" ? "standard input" : path), file_(path, encoding) {
  find_header(expected);
  parser_.emplace(separator_);
  next_record();
  header_line_ = row_line_;
  header_width_ = parser_->size();
  for (size_t column = 0; !parser_->is_blank_from(column); ++column) names_.push_back(text(column));
}

void CsvReader::find_header(std::span<const std::string> expected) {
  while (buffer_.size() < kLongestRecord &&
         std::ranges::count(buffer_, '\n') <= kMostLinesAboveHeader && file_.read(buffer_)) {
  }
  if (buffer_.find_first_not_of(" \t\n") == std::string::npos) fail("{} is empty", path_);
  std::unordered_set<std::string> keys;
  for (const std::string& name : expected) keys.insert(folded(name));

  HeaderCandidate best;
  size_t offset = 0;
  for (int64_t line = 0; line <= kMostLinesAboveHeader; ++line) {
    for (const char separator : {',', ';', '\t', '|'}) {
      RecordParser record(separator);
      if (!parse_first_record(record, std::string_view(buffer_).substr(offset))) continue;
      HeaderCandidate candidate{.line = line, .offset = offset, .separator = separator};
      std::unordered_set<std::string> matched;
      for (size_t i = 0; i < record.size(); ++i) {
        std::string key = folded(record[i]);
        candidate.filled_cells += key.empty() ? 0 : 1;
        if (keys.contains(key)) matched.insert(std::move(key));
      }
      candidate.matches = matched.size();
      if (candidate.merit() > best.merit()) best = candidate;
    }
    offset = buffer_.find('\n', offset) + 1;
    if (offset == 0 || (best.matches == keys.size() && best.filled_cells > 1)) break;
  }
  if (best.matches == 0 && buffer_.contains('\0'))
    fail("{} is not a table in UTF-8, a .npy file or an IDX file; for other text, give --encoding",
         path_);
  if (best.matches > 0 && buffer_.find_first_not_of(" \t\n,;") < best.offset) {
    warn("{}: the header is on line {}, and what stands above it is not read", path_,
         best.line + 1);
  }
  separator_ = best.separator;
  position_ = best.offset;
  lines_read_ = best.line;
}

std::vector<size_t> CsvReader::find_columns(std::span<const std::string> wanted) const {
  const NameIndex index(names_);
  const std::unordered_set<std::string_view> asked(std::from_range, wanted);
  std::vector<size_t> columns;
  std::vector<std::string> missing;
  for (const std::string& name : wanted) {
    const std::span<const size_t> found = index.find(name);
    if (found.size() > 1)
      fail("{}, line {}: {} columns are named {}", path_, header_line_, found.size(), quote(name));
    // One column must not stand for two names that differ only in case.
    if (!found.empty() && (names_[found[0]] == name || !asked.contains(names_[found[0]]))) {
      columns.push_back(found[0]);
    } else {
      missing.push_back(name);
    }
  }
  if (!missing.empty()) {
    fail("{}, line {}: there is no column {}; the header has {}", path_, header_line_,
         quote_all(missing), quote_all(names_));
  }
  return columns;
}

std::string_view CsvReader::next_line() {
  size_t end = buffer_.find('\n', position_);
  while (end == std::string::npos) {
    buffer_.erase(0, std::exchange(position_, 0));
    const size_t searched = buffer_.size();
    if (searched > kLongestRecord)
      fail("{}, line {}: a line must be shorter than 16 MiB", path_, lines_read_ + 1);
    if (!file_.read(buffer_)) return {};
    end = buffer_.find('\n', searched);
  }
  ++lines_read_;
  const size_t start = std::exchange(position_, end + 1);
  return std::string_view(buffer_).substr(start, position_ - start);
}

bool CsvReader::next_record() {
  const int64_t first_line = lines_read_ + 1;
  for (size_t size = 0; size <= kLongestRecord;) {
    const std::string_view line = next_line();
    if (line.empty() && size == 0) return false;
    if (line.empty()) break;
    size += line.size();
    const RecordParser::Status status = parser_->feed(line);
    if (status == RecordParser::Status::InsideQuotes) continue;
    row_line_ = first_line;
    if (status == RecordParser::Status::Complete) return true;
    fail("{}: a quote is out of place; put quotes around the whole cell, and double those in it",
         place(first_line, parser_->size()));
  }
  fail("{}: a quote opens here and is never closed", place(first_line, parser_->size()));
}

bool CsvReader::next() {
  const int64_t last_row_line = row_line_;
  do {
    if (!next_record()) {
      row_line_ = last_row_line;
      return false;
    }
  } while (parser_->is_blank_from(0));
  const size_t width = parser_->size();
  if (first_row_width_ == 0) first_row_width_ = width;
  // An empty cell too many in only some rows is more likely a separator inside a value.
  const bool is_usual =
      width == names_.size() || width == header_width_ || width == first_row_width_;
  if (width < names_.size() || !is_usual || !parser_->is_blank_from(names_.size())) {
    fail("{}, line {}: the row has {} and the header has {}{}; it starts with {}", path_, row_line_,
         counted(static_cast<int64_t>(width), "cell"), names_.size(),
         width > names_.size() ? " (a value that holds the separator needs quotes)" : "",
         quote(cell(0)));
  }
  return true;
}

std::string CsvReader::place(int64_t line, size_t column) const {
  return fmt::format("{}, line {}, column {}{}", path_, line, column + 1,
                     column < names_.size() ? " (" + quote(names_[column]) + ")" : "");
}

std::string CsvReader::text(size_t column) const {
  if (std::optional<std::string> text = normalized(cell(column))) return std::move(*text);
  fail("{}: {} is not UTF-8; name the file's encoding, as in --encoding windows-1252",
       place(row_line_, column), quote(cell(column)));
}

}  // namespace tensel::cli
