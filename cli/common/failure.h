#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace tensel::cli {

enum ExitCode : int {
  kBadInput = 1,
  kBadUsage = 2,
  kDiverged = 3,
  /// The signal's number is added, as a shell does.
  kStoppedBySignal = 128,
};

/// Ends the program with a message.
struct Failure : std::runtime_error {
  Failure(int code, const std::string& message) : std::runtime_error(message), exit_code(code) {}
  int exit_code;
};

template <ExitCode Code = kBadInput, class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Failure(Code, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace tensel::cli
