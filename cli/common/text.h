#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace tensel::cli {

/// In Unicode's composed form, with plain spaces for no-break ones, and no space or padding at
/// either end. None if it is not UTF-8.
std::optional<std::string> normalized(std::string_view text);

/// Changes every `from` to `to`.
void replace_all(std::string& text, std::string_view from, std::string_view to);

/// A key that spellings share if they differ only in case, width, spacing or a final period.
std::string folded(std::string_view text);

/// With control characters and broken UTF-8 escaped, so that a terminal shows it as text.
std::string printable(std::string_view text);

/// For a message: printable, in quotes, and cut short if it is long.
std::string quote(std::string_view text);
/// The first few, in quotes.
std::string quote_all(std::span<const std::string> texts);

/// Safe inside an element or a quoted attribute of HTML or SVG.
std::string html_text(std::string_view text);
/// Safe inside a quoted label of Graphviz.
std::string dot_text(std::string_view text);
/// One cell, which a spreadsheet will not take for a formula.
std::string csv_cell(std::string_view text);

/// "1 row", "1,200 rows".
std::string counted(int64_t count, std::string_view noun);
std::string grouped(int64_t number);
std::string duration_text(double seconds);
std::string bytes_text(double bytes);

}  // namespace tensel::cli
