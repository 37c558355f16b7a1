#pragma once

#include <optional>
#include <string>
#include <string_view>

// What the text of a cell means.

namespace tensel::cli {

/// With no `decimal`, the mark may be a point or a comma, and digits are not grouped. With one, the
/// other mark, a space or an apostrophe may stand between thousands. The result may be infinite.
std::optional<double> parse_number(std::string_view text, std::optional<char> decimal = {});

/// Whether the mark in a number such as "1,234" could also stand between thousands.
bool could_be_grouped(std::string_view number);

/// Whether a number starts as "007" does.
inline bool is_zero_padded(std::string_view number) {
  return number.size() > 1 && number[0] == '0' && number[1] >= '0' && number[1] <= '9';
}

/// A number with something around or inside it, such as "$1,200", "12 kg" or "(3.5)".
bool is_decorated_number(std::string_view text);

/// Empty, or one of the usual ways to write that a value is missing.
bool means_missing(std::string_view text);

/// Turns "3.0" into "3", since programs write whole numbers both ways.
std::string without_zero_fraction(std::string text);

}  // namespace tensel::cli
