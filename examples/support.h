// The command line and the progress bar of the longer examples.

#pragma once

#include <tensel/tensel.h>
#include <unistd.h>

#include <charconv>
#include <chrono>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <string_view>

/// `PROGRAM [PATH] [--steps N]`.
struct Arguments {
  std::string path;
  int64_t steps;
  std::string program = {};
};

/// Calls `body` with the command line laid over `arguments`, and reports any error.
inline int run_example(int argc, char** argv, Arguments arguments, void (*body)(const Arguments&)) {
  try {
    arguments.program = argv[0];
    for (int i = 1; i < argc; ++i) {
      const std::string_view word = argv[i];
      if (word == "--steps" && i + 1 < argc) {
        const std::string_view count = argv[++i];
        const auto [end, error] = std::from_chars(count.begin(), count.end(), arguments.steps);
        if (error != std::errc() || end != count.end() || arguments.steps < 1) {
          throw std::invalid_argument("--steps takes a positive integer, got " +
                                      std::string(count));
        }
      } else if (word.starts_with('-')) {
        throw std::invalid_argument(std::string("usage: ") + argv[0] + " [PATH] [--steps N]");
      } else {
        arguments.path = word;
      }
    }
    body(arguments);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}

/// A bar on a terminal, and ten plain lines anywhere else.
class Progress {
 public:
  explicit Progress(int64_t steps) : steps_(steps) {}

  bool done() const { return step_ >= steps_; }

  void advance(const tensel::Tensor& loss) {
    ++step_;
    recent_loss_ += loss.item<double>();
    ++recent_steps_;
    const int64_t reports = terminal_ ? 100 : 10;
    if (step_ * reports / steps_ == (step_ - 1) * reports / steps_) return;
    if (terminal_) {
      const std::string bar(static_cast<size_t>(30 * step_ / steps_), '=');
      std::printf("\r[%-30s] ", bar.c_str());
    }
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start_;
    std::printf("step %lld/%lld  loss %.3f  %.1f s%s", static_cast<long long>(step_),
                static_cast<long long>(steps_), recent_loss_ / recent_steps_, elapsed.count(),
                terminal_ && !done() ? "" : "\n");
    std::fflush(stdout);
    recent_loss_ = 0;
    recent_steps_ = 0;
  }

 private:
  int64_t steps_;
  int64_t step_ = 0;
  double recent_loss_ = 0;
  double recent_steps_ = 0;
  bool terminal_ = isatty(STDOUT_FILENO) == 1;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};
