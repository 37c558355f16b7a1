#include "cli/common/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "cli/common/failure.h"
#include "cli/common/text.h"

namespace tensel::cli {
namespace {

Quiet quiet = Quiet::No;
bool has_status = false;

void write_progress(const std::string& text) {
  constexpr const char* kEraseLine = "\r\x1b[K";
  std::fputs(((std::exchange(has_status, false) ? kEraseLine : "") + text).c_str(), stderr);
}

/// The library's messages may hold names from a file as they are.
void write_lines(std::string_view prefix, std::string_view text) {
  std::string lines(prefix);
  for (size_t start = 0, end = 0; end != std::string_view::npos; start = end + 1) {
    end = text.find('\n', start);
    lines += printable(text.substr(start, end - start)) + '\n';
  }
  write_progress(lines);
}

}  // namespace

void print_result(std::string_view text) {
  write_progress("");
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    fail("cannot write the output: {}", std::strerror(errno));
}

void set_quiet(Quiet level) { quiet = level; }

void print_note(std::string_view text) {
  if (quiet < Quiet::Progress) write_lines("", text);
}

void print_warning(std::string_view text) {
  if (quiet < Quiet::Warnings) write_lines("warning: ", text);
}

void print_error(std::string_view text) { write_lines("tensel: ", text); }

bool shows_status() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) == 1 && (terminal == nullptr || std::strcmp(terminal, "dumb") != 0);
}

void print_status(std::string_view text) {
  if (quiet >= Quiet::Progress) return;
  // A line that wrapped could not be erased.
  winsize size{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 1)
    text = text.substr(0, size.ws_col - 1);
  write_progress(std::string(text));
  has_status = true;
}

}  // namespace tensel::cli
