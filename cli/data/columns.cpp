#include "cli/data/columns.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <unordered_map>

#include "cli/common/console.h"
#include "cli/common/failure.h"
#include "cli/common/name_index.h"
#include "cli/common/text.h"
#include "cli/data/cells.h"

namespace tensel::cli {
namespace {

/// Up to this many different words are categories, however few rows there are.
constexpr int64_t kFewWords = 20;

/// Names, codes, dates or free text.
bool has_too_many_words(const TableColumn& column) {
  const int64_t different = std::ssize(column.vocabulary);
  return column.vocabulary.size() > kMostCategories ||
         (different > kFewWords && different > column.words.count / 2);
}

/// Such a column would give away the target of a sorted table, and means nothing in another.
bool numbers_the_rows(const Table& table, size_t index, const std::string& name) {
  constexpr std::string_view kNames[] = {"#", "id", "index", "no", "nr", "row", "unnamed: 0"};
  const std::string key = folded(name);
  if (!std::ranges::contains(kNames, key) && !key.ends_with("_id") && !key.ends_with(" id") &&
      !name.ends_with("Id") && !name.ends_with("ID"))
    return false;
  std::vector<float> values;
  for (int64_t row = 0; row < table.rows(); ++row) {
    values.push_back(table.at(row, index));
    if (values.back() != std::floor(values.back())) return false;
  }
  std::ranges::sort(values);
  return std::ranges::adjacent_find(values) == values.end();
}

/// A column has numbers or words. `advice` says how to read it as words all the same.
void require_one_kind(const CsvReader& reader, const TableColumn& column, std::string_view advice) {
  const auto place = [&](const Sightings& cells) {
    return reader.place(cells.line, column.position);
  };
  if (column.kind != CellKind::Either || column.words.count == 0) return;
  int64_t decorated = 0;
  for (const Sightings& word : column.vocabulary)
    decorated += is_decorated_number(word.text) ? word.count : 0;
  const bool hides_numbers =
      std::ssize(column.vocabulary) > kFewWords / 2 && decorated > column.words.count / 2;
  if (column.numbers.count >= column.words.count || hides_numbers) {
    fail("{}: {}, in a column that seems to hold numbers ({} like it). Write a plain number or {}",
         place(column.words), why_not_a_number(column.vocabulary[0].text),
         counted(column.words.count, "cell"), advice);
  }
  if (column.numbers.count > 0 && !has_too_many_words(column)) {
    fail("{}: {} is a number, in a column of words such as {}. Correct it or {}",
         place(column.numbers), quote(column.numbers.text), quote(column.words.text), advice);
  }
}

void require_whole_vocabulary(const CsvReader& reader, const TableColumn& column) {
  if (column.vocabulary.size() > kMostCategories) {
    fail("{}: a column may have at most {} categories",
         reader.place(column.vocabulary.back().line, column.position), grouped(kMostCategories));
  }
}

void require_distinct_words(const CsvReader& reader, const TableColumn& column) {
  if (column.kind == CellKind::Verbatim) return;
  std::unordered_map<std::string, const Sightings*> seen;
  for (const Sightings& word : column.vocabulary) {
    const Sightings* other = seen.try_emplace(folded(word.text), &word).first->second;
    if (other == &word) continue;
    const auto [rare, common] =
        other->count < word.count ? std::pair(other, &word) : std::pair(&word, other);
    fail(
        "{}: {} is nearly {} on line {}. Spell them alike or, if they do differ, give "
        "--categorical {}",
        reader.place(rare->line, column.position), quote(rare->text), quote(common->text),
        common->line, quote(reader.names()[column.position]));
  }
}

/// Sorted, so that the order of the rows does not matter. Numbers come first, by value.
std::vector<std::string> sort_categories(const CsvReader& reader, Table& table, size_t index) {
  const TableColumn& column = table.columns()[index];
  require_whole_vocabulary(reader, column);
  require_distinct_words(reader, column);
  std::vector<std::tuple<double, std::string, size_t>> order;
  for (const Sightings& word : column.vocabulary)
    order.emplace_back(parse_number(word.text).value_or(INFINITY), word.text, order.size());
  std::ranges::sort(order);
  std::vector<std::string> categories;
  std::vector<float> codes(order.size());
  for (const auto& [value, text, code] : order) {
    codes[code] = static_cast<float>(categories.size());
    categories.push_back(text);
  }
  table.recode(index, codes);
  return categories;
}

/// A spreadsheet's sum would pass for one more row if its label stands in a column of words.
void require_no_total(const CsvReader& reader, const TableColumn& column) {
  if (column.kind == CellKind::Verbatim || column.vocabulary.empty()) return;
  constexpr std::string_view kLabels[] = {"total", "total:", "totals", "grand total", "sum"};
  const Sightings& last = column.vocabulary.back();
  if (last.line == reader.line() && std::ranges::contains(kLabels, folded(last.text))) {
    fail("{}: {} looks like a row of totals. Remove it or, if it is data, give --categorical {}",
         reader.place(last.line, column.position), quote(last.text),
         quote(reader.names()[column.position]));
  }
}

void warn_of_codes(const CsvReader& reader, const TableColumn& column) {
  const Sightings& padded = column.zero_padded;
  if (column.kind != CellKind::Either || padded.count == 0) return;
  warn("{}: {} is read as a number, without its leading 0. If it is a code, give --categorical {}",
       reader.place(padded.line, column.position), quote(padded.text),
       quote(reader.names()[column.position]));
}

}  // namespace

std::optional<Column> infer_column(const CsvReader& reader, Table& table, size_t index) {
  const TableColumn& column = table.columns()[index];
  const std::string& name = reader.names()[column.position];
  const auto leave_out = [&](std::string_view reason) {
    warn("{}, column {} ({}) is left out: {}", reader.path(), column.position + 1, quote(name),
         reason);
    return std::nullopt;
  };
  if (column.missing.count == table.rows()) return leave_out("it has no values");
  if (name.empty()) return leave_out("it has no name");
  require_no_total(reader, column);
  require_one_kind(
      reader, column,
      fmt::format("leave the cell empty; or give --categorical {0} or --ignore {0}", quote(name)));
  if (column.words.count == 0) {
    if (numbers_the_rows(table, index, name))
      return leave_out("it only identifies the rows. To use it, give it another name");
    warn_of_codes(reader, column);
    return Column{name};
  }
  if (column.kind == CellKind::Either && has_too_many_words(column)) {
    return leave_out(
        fmt::format("too many of its values differ, such as {}. To use it, give "
                    "--categorical {}",
                    quote(column.words.text), quote(name)));
  }
  return Column{name, sort_categories(reader, table, index)};
}

std::vector<std::string> infer_labels(const CsvReader& reader, Table& table, size_t index) {
  const TableColumn& column = table.columns()[index];
  const std::string name = quote(reader.names()[column.position]);
  if (const Sightings& missing = column.missing; missing.count > 0) {
    fail("{}: the target is missing ({} like it). Fill in or remove such rows{}",
         reader.place(missing.line, column.position), counted(missing.count, "row"),
         missing.text.empty() ? ""
                              : fmt::format("; or, if {} is a class, give --categorical {}",
                                            quote(missing.text), name));
  }
  require_no_total(reader, column);
  require_one_kind(reader, column, "give --task classification");
  if (column.kind == CellKind::Either && has_too_many_words(column)) {
    fail(
        "{}: too many values of the target differ for them to be classes, such as {}. If they "
        "are, give --task classification",
        reader.place(column.words.line, column.position), quote(column.words.text));
  }
  warn_of_codes(reader, column);
  if (column.words.count == 0) return {};
  return sort_categories(reader, table, index);
}

void match_categories(const CsvReader& reader, Table& table, size_t index, const Column& known) {
  const TableColumn& column = table.columns()[index];
  require_whole_vocabulary(reader, column);
  const NameIndex categories(known.categories);
  std::vector<float> codes;
  Sightings unknown;
  for (const Sightings& word : column.vocabulary) {
    const std::span<const size_t> found = categories.find(word.text);
    codes.push_back(found.size() == 1 ? static_cast<float>(found[0]) : NAN);
    if (!std::isnan(codes.back()) || means_missing(word.text)) continue;
    unknown.add(word.line, word.text);
    unknown.count += word.count - 1;
  }
  if (unknown.count > 0) {
    warn("{}: the model does not know the category {}, so it counts as missing ({} like it)",
         reader.place(unknown.line, column.position), quote(unknown.text),
         counted(unknown.count, "cell"));
  }
  table.recode(index, codes);
}

}  // namespace tensel::cli
