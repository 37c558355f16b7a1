#pragma once

#include <fmt/core.h>

#include <string_view>
#include <utility>

// Results go to standard output, and everything else to standard error.

namespace tensel::cli {

/// A failure to write, such as a full disk, is a Failure.
void print_result(std::string_view text);

/// Each level also hides what those before it hide.
enum class Quiet { No, Progress, Warnings };
void set_quiet(Quiet level);

/// A line of progress.
void print_note(std::string_view text);
/// A line about something that the program decided, and that the user may want otherwise.
void print_warning(std::string_view text);
void print_error(std::string_view text);

bool shows_status();
/// Progress that the next line replaces. It is for a terminal; see `shows_status`.
void print_status(std::string_view text);

template <class... Args>
void note(fmt::format_string<Args...> format, Args&&... args) {
  print_note(fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void warn(fmt::format_string<Args...> format, Args&&... args) {
  print_warning(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace tensel::cli
