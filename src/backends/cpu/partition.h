#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "core/arithmetic.h"
#include "core/thread_pool.h"

// How kernels share work among threads. A split may depend on the thread count only where it
// changes no arithmetic, so that results are the same at any count.

namespace tensel::cpu {

/// Operands of this size are taken to come from memory.
inline constexpr int64_t kLastCacheBytes = 16 << 20;

/// How many threads work of this single-thread duration repays.
int threads_for(double nanoseconds);
/// The same where it is known how many bytes would move between the threads' caches.
int threads_for(double nanoseconds, double moved_bytes);

/// Independent items, cut into runs for the threads.
class Partition {
 public:
  Partition() = default;
  /// Each run but the last holds a multiple of `grain` items.
  Partition(int64_t items, double nanoseconds_per_item, int64_t grain = 1);

  int threads() const { return threads_; }

  /// Calls `body(begin, end, thread)` for each run.
  template <class Body>
  void run(const Body& body) const {
    if (threads_ == 1) return body(int64_t{0}, items_, 0);
    parallel_for(ceil_div(items_, run_length_), threads_, [&](int64_t task, int thread) {
      body(task * run_length_, std::min(items_, (task + 1) * run_length_), thread);
    });
  }

 private:
  int64_t items_ = 0;
  int64_t run_length_ = 1;
  int threads_ = 1;
};

/// Covers the items from `begin` to `end`, in rows of `length`, with calls of `body(row, rows,
/// column, columns)`. Only whole rows come several at once.
template <class Body>
void for_each_rectangle(int64_t begin, int64_t end, int64_t length, const Body& body) {
  while (begin < end) {
    const int64_t row = begin / length;
    const int64_t column = begin - row * length;
    const int64_t columns = std::min(length - column, end - begin);
    const int64_t rows = columns == length ? (end - begin) / length : 1;
    body(row, rows, column, columns);
    begin += rows * columns;
  }
}

/// Lays out a kernel's scratch memory.
class ScratchPlan {
 public:
  /// Returns the offset of a new part.
  size_t add(size_t bytes) {
    const size_t offset = bytes_;
    bytes_ += round_up<size_t>(bytes, 128);
    return offset;
  }
  size_t bytes() const { return bytes_; }

 private:
  size_t bytes_ = 0;
};

/// The bytes from one thread's scratch to the next one's. It is the same for nearly all kernels, so
/// that within a plan a thread keeps finding its own lines in its own cache.
inline size_t thread_scratch_step(size_t bytes, int threads) {
  return threads == 1 ? round_up<size_t>(bytes, 128) : round_up<size_t>(bytes, size_t{1} << 20);
}

}  // namespace tensel::cpu
