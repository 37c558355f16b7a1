#pragma once

#include <cstddef>
#include <memory>

#include "tensel/export.h"

namespace tensel {

/// The source of all tensor, arena and scratch memory on the CPU. Calls come from any thread.
class TENSEL_API Allocator {
 public:
  static constexpr size_t kAlignment = 64;

  virtual ~Allocator() = default;
  /// `bytes` is never 0. Returns memory aligned to kAlignment, or null when there is none.
  virtual void* allocate(size_t bytes) = 0;
  virtual void deallocate(void* memory, size_t bytes) noexcept = 0;
  /// Gives cached memory back to the system.
  virtual void trim() {}
};

/// Memory straight from the C++ run time.
TENSEL_API std::shared_ptr<Allocator> system_allocator();

/// Keeps freed blocks for reuse. The bytes it holds idle never exceed twice the most that were in
/// use at once. The default allocator is a pool over the system allocator.
TENSEL_API std::shared_ptr<Allocator> pooled_allocator(std::shared_ptr<Allocator> upstream);

TENSEL_API std::shared_ptr<Allocator> get_allocator();

/// Replaces the allocator and returns the earlier one. Live tensors keep theirs alive and return
/// their memory to it. No other thread may be using Tensel during the call.
TENSEL_API std::shared_ptr<Allocator> set_allocator(std::shared_ptr<Allocator> allocator);

}  // namespace tensel
