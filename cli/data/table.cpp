#include "cli/data/table.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <unordered_map>

#include "cli/common/failure.h"
#include "cli/common/text.h"
#include "cli/data/cells.h"
#include "tensel/ops/creation.h"

namespace tensel::cli {
namespace {

struct TextHash : std::hash<std::string_view> {
  using is_transparent = void;
};

/// Turns the cells of one column into floats, and keeps its tallies.
class ColumnReader {
 public:
  ColumnReader(const CsvReader& reader, TableColumn& column, std::optional<char> decimal)
      : reader_(reader), column_(column), decimal_(decimal) {}

  float read() {
    const std::string_view cell = reader_.cell(column_.position);
    if (column_.kind == CellKind::Either || column_.kind == CellKind::Number) {
      const std::optional<double> number = parse_number(cell, decimal_);
      if (number && std::abs(*number) <= FLT_MAX) {
        column_.numbers.add(reader_.line(), cell);
        if (is_zero_padded(cell)) column_.zero_padded.add(reader_.line(), cell);
        note_mark(column_.points, '.', cell);
        note_mark(column_.commas, ',', cell);
        return static_cast<float>(*number);
      }
    }
    const auto known = codes_.find(cell);
    const int32_t code = known != codes_.end() ? known->second : learn(cell);
    (code == kMissing ? column_.missing : column_.words).add(reader_.line(), cell);
    if (code == kMissing) return NAN;
    ++column_.vocabulary[code].count;
    return static_cast<float>(code);
  }

 private:
  static constexpr int32_t kMissing = -1;

  void note_mark(TableColumn::Mark& use, char mark, std::string_view cell) const {
    if (use.is_certain || !cell.contains(mark)) return;
    use.seen.add(reader_.line(), cell);
    use.is_certain = !could_be_grouped(cell);
  }

  int32_t learn(std::string_view cell) {
    std::vector<Sightings>& vocabulary = column_.vocabulary;
    if (vocabulary.size() > kMostCategories) return kMostCategories;
    const std::string word = without_zero_fraction(reader_.text(column_.position));
    if (column_.kind == CellKind::Verbatim ? word.empty() : means_missing(word))
      return codes_[std::string(cell)] = kMissing;
    if (column_.kind == CellKind::Number)
      fail("{}: {}", reader_.place(reader_.line(), column_.position), why_not_a_number(word));
    const auto [entry, is_new] = codes_.try_emplace(word, static_cast<int32_t>(vocabulary.size()));
    const int32_t code = entry->second;
    if (is_new) vocabulary.push_back({0, reader_.line(), word});
    return codes_[std::string(cell)] = code;
  }

  const CsvReader& reader_;
  TableColumn& column_;
  std::optional<char> decimal_;
  /// By each spelling that was seen.
  std::unordered_map<std::string, int32_t, TextHash, std::equal_to<>> codes_;
};

/// `realloc` moves a large block by remapping it, so the table is never in memory twice.
template <class Pointer>
void resize_block(Pointer& cells, size_t count) {
  void* const memory = std::realloc(cells.get(), std::max<size_t>(count, 1) * sizeof(float));
  if (memory == nullptr) throw std::bad_alloc();
  std::ignore = cells.release();
  cells.reset(static_cast<float*>(memory));
}

}  // namespace

std::string why_not_a_number(std::string_view word) {
  if (parse_number(word) && std::abs(*parse_number(word)) > FLT_MAX)
    return quote(word) + " is infinite or too large for float32";
  for (const char decimal : {'.', ','}) {
    if (parse_number(word, decimal))
      return fmt::format("{} is a number only with --decimal '{}'", quote(word), decimal);
  }
  return quote(word) + " is not a number";
}

Table::Table(CsvReader& reader, std::vector<TableColumn> columns, std::optional<char> decimal)
    : reader_(reader), decimal_(decimal), columns_(std::move(columns)) {
  std::vector<ColumnReader> readers;
  readers.reserve(columns_.size());
  for (TableColumn& column : columns_) readers.emplace_back(reader, column, decimal);
  for (int64_t capacity = 0; reader.next(); ++rows_) {
    if (rows_ == capacity) {
      capacity += capacity / 2 + 64;
      resize_block(cells_, capacity * columns_.size());
    }
    float* cell = cells_.get() + rows_ * columns_.size();
    for (ColumnReader& column : readers) *cell++ = column.read();
  }
  if (rows_ == 0) fail("{} has a header and no rows", reader.path());
}

void Table::recode(size_t column, std::span<const float> codes) {
  for (int64_t row = 0; row < rows_; ++row) {
    float& cell = cells_.get()[row * columns_.size() + column];
    if (!std::isnan(cell)) cell = codes[static_cast<size_t>(cell)];
  }
}

void Table::require_clear_marks(std::span<const size_t> columns) const {
  if (decimal_) return;
  struct Use {
    std::string place = {};
    std::string text = {};
    bool is_certain = false;
  };
  const auto use_of = [&](TableColumn::Mark TableColumn::* member) {
    Use use;
    for (const size_t index : columns) {
      const TableColumn::Mark& mark = columns_[index].*member;
      use.is_certain |= mark.is_certain;
      if (mark.seen.count == 0 || !use.place.empty()) continue;
      use.place = reader_.place(mark.seen.line, columns_[index].position);
      use.text = quote(mark.seen.text);
    }
    return use;
  };
  const Use points = use_of(&TableColumn::points);
  const Use commas = use_of(&TableColumn::commas);
  constexpr std::string_view kAdvice = "say which is the decimal mark with --decimal '.' or ','";
  if (!points.place.empty() && !commas.place.empty()) {
    fail("{}: {} has a comma, but {} at {} has a point; {}", commas.place, commas.text, points.text,
         points.place, kAdvice);
  }
  // Semicolons come from places where a point groups thousands.
  const Use& doubtful = commas.place.empty() && reader_.separator() == ';' ? points : commas;
  if (!doubtful.place.empty() && !doubtful.is_certain) {
    fail("{}: {} may have three decimals or a mark between thousands; {}", doubtful.place,
         doubtful.text, kAdvice);
  }
}

Tensor Table::take(std::span<const size_t> columns) && {
  std::vector<float> kept(columns.size());
  for (int64_t row = 0; row < rows_; ++row) {
    for (size_t i = 0; i < kept.size(); ++i) kept[i] = at(row, columns[i]);
    std::ranges::copy(kept, cells_.get() + row * kept.size());
  }
  resize_block(cells_, rows_ * columns.size());
  float* const start = cells_.get();
  return from_blob(start, {rows_, std::ssize(columns)}, {.owner = std::move(cells_)});
}

}  // namespace tensel::cli
