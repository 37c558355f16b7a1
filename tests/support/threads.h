#pragma once

#include "tensel/runtime.h"

namespace tensel::test {

/// Sets the number of threads until the end of the scope.
class ThreadCount {
 public:
  explicit ThreadCount(int count) { set_num_threads(count); }
  ~ThreadCount() { set_num_threads(earlier_); }
  ThreadCount(const ThreadCount&) = delete;
  ThreadCount& operator=(const ThreadCount&) = delete;

 private:
  int earlier_ = get_num_threads();
};

}  // namespace tensel::test
