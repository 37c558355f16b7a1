#include "cli/data/record_parser.h"

#include <utility>

namespace tensel::cli {

RecordParser::RecordParser(char separator) {
  csv_init(&parser_, CSV_STRICT | CSV_REPALL_NL);
  csv_set_delim(&parser_, separator);
  csv_set_blk_size(&parser_, 1 << 16);
  // By default it would skip a tab that follows a closing quote, even as the separator.
  if (separator == '\t')
    csv_set_space_func(&parser_, [](unsigned char c) -> int { return c == ' '; });
}

RecordParser::Status RecordParser::feed(std::string_view line) {
  if (std::exchange(is_complete_, false)) {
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
  return is_complete_ ? Status::Complete : Status::InsideQuotes;
}

bool RecordParser::is_blank_from(size_t cell) const {
  return cell >= size() ||
         text_.find_first_not_of(" \t", cell == 0 ? 0 : ends_[cell - 1]) == std::string::npos;
}

}  // namespace tensel::cli
