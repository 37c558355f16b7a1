#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "tensel/allocator.h"
#include "tensel/function_ref.h"

// This program replaces `operator new` and wraps the C library's locks, to see what Tensel asks of
// the process.

namespace tensel::test {

/// Until the end of the scope, tensors take their memory from `operator new`, with no pool, so the
/// functions below see every allocation.
class TensorsOnHeap {
 public:
  TensorsOnHeap();
  ~TensorsOnHeap() { set_allocator(earlier_); }
  TensorsOnHeap(const TensorsOnHeap&) = delete;
  TensorsOnHeap& operator=(const TensorsOnHeap&) = delete;

 private:
  std::shared_ptr<Allocator> earlier_;
};

/// What has been asked of `operator new` and not given back.
int64_t live_heap_bytes();

struct Demands {
  int64_t allocations = 0;
  int64_t frees = 0;
  int64_t locks = 0;
};

/// What all threads demand while `action` runs.
Demands demands_of(FunctionRef<void()> action);

/// Runs `action` in a child process that the kernel ends at its first system call. Empty if the
/// system cannot do that, as under an emulator.
std::optional<bool> makes_system_call(FunctionRef<void()> action);

/// Runs `action`, in which this thread's allocation of the given number fails. False if it made
/// fewer.
bool fail_allocation(int64_t number, FunctionRef<void()> action);

}  // namespace tensel::test
