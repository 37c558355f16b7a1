#include "cli/data/record_parser.h"

#include <algorithm>
#include <ranges>

namespace tensel::cli {
namespace {

bool is_space(char c) { return c == ' ' || c == '\t'; }

}  // namespace

RecordParser::RecordParser(char separator) : separator_(separator) {
  csv_init(&parser_, CSV_STRICT | CSV_REPALL_NL);
  csv_set_delim(&parser_, separator);
  csv_set_blk_size(&parser_, 1 << 16);
  // By default it would skip a tab that follows a closing quote, even as the separator.
  if (separator == '\t')
    csv_set_space_func(&parser_, [](unsigned char c) -> int { return c == ' '; });
}

RecordParser::Status RecordParser::feed(std::string_view line) {
  if (is_complete_) {
    cells_.clear();
    if (!line.contains('"')) {
      split_unquoted(line.substr(0, line.size() - 1));
      return Status::Complete;
    }
    is_complete_ = false;
    text_.clear();
    ends_.clear();
  }
  const auto end_cell = [](void* cell, size_t size, void* context) {
    auto& self = *static_cast<RecordParser*>(context);
    self.text_.append(static_cast<const char*>(cell), size);
    self.ends_.push_back(self.text_.size());
  };
  const auto end_record = [](int, void* self) {
    static_cast<RecordParser*>(self)->is_complete_ = true;
  };
  if (csv_parse(&parser_, line.data(), line.size(), end_cell, end_record, this) != line.size())
    return Status::StrayQuote;
  if (!is_complete_) return Status::InsideQuotes;
  for (size_t start = 0; const size_t end : ends_) {
    cells_.emplace_back(text_.data() + start, end - start);
    start = end;
  }
  return Status::Complete;
}

/// libcsv copies byte by byte, which takes longer than converting the numbers.
void RecordParser::split_unquoted(std::string_view line) {
  for (size_t end = 0; end != std::string_view::npos; line.remove_prefix(end + 1)) {
    end = line.find(separator_);
    std::string_view cell = line.substr(0, end);
    while (!cell.empty() && is_space(cell.front())) cell.remove_prefix(1);
    while (!cell.empty() && is_space(cell.back())) cell.remove_suffix(1);
    cells_.emplace_back(cell.data(), cell.size());
  }
}

bool RecordParser::is_blank_from(size_t first) const {
  return std::ranges::all_of(cells_ | std::views::drop(first), [](std::string_view cell) {
    return std::ranges::all_of(cell, is_space);
  });
}

}  // namespace tensel::cli
