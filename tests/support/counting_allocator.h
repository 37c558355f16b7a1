#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "tensel/allocator.h"

namespace tensel::test {

/// Counts what passes through it, and fails once `allowed` allocations have been made.
struct CountingAllocator final : Allocator {
  void* allocate(size_t bytes) override {
    if (allocations >= allowed) return nullptr;
    ++allocations;
    live_bytes += static_cast<int64_t>(bytes);
    return upstream->allocate(bytes);
  }

  void deallocate(void* memory, size_t bytes) noexcept override {
    live_bytes -= static_cast<int64_t>(bytes);
    upstream->deallocate(memory, bytes);
  }

  std::shared_ptr<Allocator> upstream = system_allocator();
  std::atomic<int64_t> allocations = 0;
  std::atomic<int64_t> live_bytes = 0;
  int64_t allowed = INT64_MAX;
};

/// Makes a CountingAllocator the current one until the end of the scope.
class CountedScope {
 public:
  CountedScope() : earlier_(set_allocator(counter_)) {}
  ~CountedScope() { set_allocator(earlier_); }
  CountedScope(const CountedScope&) = delete;
  CountedScope& operator=(const CountedScope&) = delete;

  CountingAllocator* operator->() const { return counter_.get(); }

 private:
  std::shared_ptr<CountingAllocator> counter_ = std::make_shared<CountingAllocator>();
  std::shared_ptr<Allocator> earlier_;
};

}  // namespace tensel::test
