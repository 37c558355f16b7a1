#pragma once

#include <cstdint>

namespace tensel {

inline constexpr int kMaxThreads = 1024;

/// Changes whenever kernels that were prepared earlier no longer fit the process's settings.
uint64_t kernel_epoch();
void invalidate_kernels();

/// While it lives, the kernels that this thread prepares are for one thread.
class SingleThreaded {
 public:
  SingleThreaded() { ++depth_; }
  ~SingleThreaded() { --depth_; }
  SingleThreaded(const SingleThreaded&) = delete;
  SingleThreaded& operator=(const SingleThreaded&) = delete;

  static bool is_active() { return depth_ > 0; }

 private:
  static inline constinit thread_local int depth_ = 0;
};

/// Runs the hooks of `set_long_work_hooks` around a scope whose work is long enough.
class LongWorkScope {
 public:
  explicit LongWorkScope(double expected_nanoseconds) {
    if (expected_nanoseconds > kThreshold) enter();
  }
  ~LongWorkScope() {
    if (leave_ != nullptr) leave_(token_);
  }
  LongWorkScope(const LongWorkScope&) = delete;
  LongWorkScope& operator=(const LongWorkScope&) = delete;

 private:
  static constexpr double kThreshold = 20'000;

  void enter();

  void (*leave_)(void*) = nullptr;
  void* token_ = nullptr;
};

}  // namespace tensel
