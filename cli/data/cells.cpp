#include "cli/data/cells.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "cli/common/text.h"

namespace tensel::cli {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr size_t kNowhere = std::string_view::npos;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_digits(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, is_digit);
}

bool is_letter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }

/// It runs for every cell, and an optional would be returned through memory.
bool parse_plain(std::string_view text, double& value) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() && !std::isnan(value);
}

/// Removes the marks between thousands, if they stand where such marks do.
void ungroup(std::string& text, char decimal) {
  const size_t start = text.starts_with('-') ? 1 : 0;
  const size_t first = text.find_first_not_of(kDigits, start);
  if (first == kNowhere || first == start || first > start + 3 || text[start] == '0') return;
  const char mark = text[first];
  if (mark == decimal || !std::string_view(".,' ").contains(mark)) return;
  for (size_t at = first; at < text.size() && text[at] == mark; at += 3) {
    if (std::min(text.find_first_not_of(kDigits, at + 1), text.size()) != at + 4) return;
    text.erase(at, 1);
  }
}

/// As `from_chars` takes it, if it is a number.
std::string plainly_spelled(std::string_view text, std::optional<char> decimal) {
  std::string plain(text);
  if (!std::ranges::all_of(text, [](char c) { return c > ' ' && c < '\x7f'; })) {
    plain = normalized(text).value_or("");
    replace_all(plain, "\u2212", "-");
  }
  if (plain.starts_with('+') && !plain.starts_with("+-")) plain.erase(0, 1);
  if (decimal) ungroup(plain, *decimal);
  if (decimal == ',' && plain.contains('.')) return "";
  if (decimal != '.') std::ranges::replace(plain, ',', '.');
  return plain;
}

/// Such as "31.12.2024". Between marks for thousands stand three digits.
bool is_dotted_date(std::string_view text) {
  const size_t first = text.find('.');
  return first != kNowhere && text.find('.', first + 1) <= first + 3;
}

}  // namespace

std::optional<double> parse_number(std::string_view text, std::optional<char> decimal) {
  double value = 0;
  if (decimal != ',' && parse_plain(text, value)) return value;
  if (std::ranges::any_of(text, is_digit) && parse_plain(plainly_spelled(text, decimal), value))
    return value;
  return {};
}

bool could_be_grouped(std::string_view number) {
  number.remove_prefix(std::min(number.find_first_of("0123456789.,"), number.size()));
  const size_t mark = number.find_first_of(".,");
  return mark >= 1 && mark <= 3 && number[0] != '0' && number.size() == mark + 4 &&
         is_digits(number.substr(mark + 1));
}

bool is_decorated_number(std::string_view text) {
  const size_t first = text.find_first_of(kDigits);
  if (first == kNowhere || is_dotted_date(text)) return false;
  const size_t end = text.find_last_of(kDigits) + 1;
  const std::string_view after = text.substr(end);
  // Letters before the digits, or after a dash, make a code.
  return std::ranges::none_of(text.substr(0, first), is_letter) &&
         std::ranges::none_of(
             text.substr(first, end - first),
             [](char c) { return is_letter(c) || c == '-' || c == '/' || c == ':'; }) &&
         !(after.size() > 1 && after[0] == '-');
}

bool means_missing(std::string_view text) {
  constexpr std::string_view kWords[] = {"",     "?",   "na",   "n/a", "#n/a",
                                         "<na>", "nan", "-nan", "null"};
  return text.size() <= 4 && std::ranges::contains(kWords, folded(text));
}

std::string without_zero_fraction(std::string text) {
  const size_t mark = text.find_last_not_of('0');
  if (mark == kNowhere || mark + 1 == text.size() || (text[mark] != '.' && text[mark] != ','))
    return text;
  const size_t start = text.starts_with('-') ? 1 : 0;
  if (is_digits(std::string_view(text).substr(start, mark - start)) && !could_be_grouped(text))
    text.resize(mark);
  return text;
}

}  // namespace tensel::cli
