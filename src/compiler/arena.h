#pragma once

#include "backends/backend.h"
#include "core/memory.h"

namespace tensel {

/// The memory that one run at a time works in. The plans of a function share it, so it is only as
/// large as the largest needs, and a new plan finds it mapped and in the cache.
class Arena {
 public:
  /// Allocates only to grow or to change devices, and keeps no contents.
  std::byte* reserve(const Backend& backend, size_t bytes) {
    if (bytes > bytes_ || &backend != backend_) {
      bytes_ = 0;
      memory_ = {};
      memory_ = Memory(backend.allocator(), bytes);
      bytes_ = bytes;
      backend_ = &backend;
    }
    return memory_.data();
  }

 private:
  Memory memory_;
  size_t bytes_ = 0;
  const Backend* backend_ = nullptr;
};

}  // namespace tensel
