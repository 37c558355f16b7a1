#include "cli/common/text.h"

#include <fmt/core.h>
#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <ranges>

namespace tensel::cli {
namespace {

const utf8proc_uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

std::optional<std::string> mapped(std::string_view text, int options) {
  utf8proc_uint8_t* result = nullptr;
  const utf8proc_ssize_t size =
      utf8proc_map(bytes_of(text), std::ssize(text), &result,
                   static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE | options));
  const std::unique_ptr<void, void (*)(void*)> owner(result, std::free);
  if (size < 0) return {};
  return std::string(result, result + size);
}

std::string_view trimmed(std::string_view text) {
  using namespace std::string_view_literals;
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    for (const auto space : {" "sv, "\t"sv, "\n"sv, "\0"sv, "\u00a0"sv, "\u3000"sv, "\ufeff"sv}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

using Replacement = std::pair<char, std::string_view>;

std::string replaced(std::string_view text, std::initializer_list<Replacement> replacements) {
  std::string result;
  for (const char c : text) {
    const auto* found = std::ranges::find(replacements, c, &Replacement::first);
    result += found != replacements.end() ? found->second : std::string_view(&c, 1);
  }
  return result;
}

}  // namespace

std::optional<std::string> normalized(std::string_view text) {
  std::optional<std::string> result = mapped(trimmed(text), 0);
  if (!result) return {};
  for (const char* no_break_space : {"\u00a0", "\u202f"}) replace_all(*result, no_break_space, " ");
  return result;
}

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  if (text.contains(from))
    text =
        text | std::views::split(from) | std::views::join_with(to) | std::ranges::to<std::string>();
}

std::string folded(std::string_view text) {
  constexpr int kOptions = UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE | UTF8PROC_STRIPCC;
  std::string key = mapped(trimmed(text), kOptions).value_or(std::string(text));
  const auto repeats = std::ranges::unique(key, [](char a, char b) { return a == ' ' && b == a; });
  key.erase(repeats.begin(), repeats.end());
  if (key.size() > 1 && key.back() == '.') key.pop_back();
  return key;
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    utf8proc_int32_t code = 0;
    const utf8proc_ssize_t size = utf8proc_iterate(bytes_of(text), std::ssize(text), &code);
    const bool is_text = size > 0 && utf8proc_category(code) != UTF8PROC_CATEGORY_CC;
    result +=
        is_text ? std::string(text.substr(0, size)) : fmt::format("\\x{:02x}", *bytes_of(text));
    text.remove_prefix(is_text ? size : 1);
  }
  return result;
}

std::string quote(std::string_view text) {
  // fmt's precision counts characters, not bytes.
  const std::string whole = printable(text);
  const std::string start = fmt::format("{:.60}", whole);
  return fmt::format("'{}{}'", start, start.size() < whole.size() ? "..." : "");
}

std::string quote_all(std::span<const std::string> texts) {
  constexpr size_t kMost = 12;
  std::string list;
  for (const std::string& text : texts.first(std::min(texts.size(), kMost)))
    list += (list.empty() ? "" : ", ") + quote(text);
  return texts.size() > kMost ? fmt::format("{} and {} more", list, texts.size() - kMost) : list;
}

std::string html_text(std::string_view text) {
  return replaced(printable(text),
                  {{'&', "&amp;"}, {'<', "&lt;"}, {'>', "&gt;"}, {'"', "&quot;"}, {'\'', "&#39;"}});
}

std::string dot_text(std::string_view text) {
  return replaced(printable(text), {{'\\', "\\\\"}, {'"', "\\\""}, {'&', "&amp;"}});
}

std::string csv_cell(std::string_view text) {
  const bool is_formula = text.find_first_of("=+-@") == 0 &&
                          text.find_first_not_of("+-.0123456789e", 1) != std::string_view::npos;
  const std::string cell = (is_formula || text.starts_with('=') ? "'" : "") + std::string(text);
  if (cell.find_first_of(",;\"\t\r\n") == std::string::npos) return cell;
  return '"' + replaced(cell, {{'"', "\"\""}}) + '"';
}

std::string grouped(int64_t number) {
  if (number < 1000) return std::to_string(number);
  return fmt::format("{},{:03}", grouped(number / 1000), number % 1000);
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", grouped(count), noun,
                     count == 1 ? "" : (noun.ends_with('s') ? "es" : "s"));
}

std::string duration_text(double seconds) {
  if (seconds < 0.9995e-3) return fmt::format("{:.3g} us", seconds * 1e6);
  if (seconds < 0.9995) return fmt::format("{:.3g} ms", seconds * 1e3);
  if (seconds < 120) return fmt::format("{:.3g} s", seconds);
  if (seconds < 7200) return fmt::format("{:.0f} min", seconds / 60);
  return fmt::format("{:.1f} h", seconds / 3600);
}

std::string bytes_text(double bytes) {
  for (const char* unit : {"bytes", "kB", "MB"}) {
    if (bytes < 999.5) return fmt::format("{:.3g} {}", bytes, unit);
    bytes /= 1000;
  }
  return fmt::format("{:.1f} GB", bytes);
}

}  // namespace tensel::cli
