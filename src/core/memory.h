#pragma once

#include <cstddef>
#include <memory>
#include <utility>

#include "tensel/allocator.h"

namespace tensel {

/// A block of memory that goes back to its allocator.
class Memory {
 public:
  Memory() = default;
  /// Throws a MemoryError if the allocator has none. A block of 0 bytes is null.
  Memory(std::shared_ptr<Allocator> allocator, size_t bytes);
  Memory(Memory&& other) noexcept { swap(other); }
  Memory& operator=(Memory&& other) noexcept {
    swap(other);
    return *this;
  }
  ~Memory() {
    if (data_ != nullptr) allocator_->deallocate(data_, bytes_);
  }

  std::byte* data() const { return data_; }

 private:
  void swap(Memory& other) noexcept {
    std::swap(allocator_, other.allocator_);
    std::swap(data_, other.data_);
    std::swap(bytes_, other.bytes_);
  }

  std::shared_ptr<Allocator> allocator_;
  std::byte* data_ = nullptr;
  size_t bytes_ = 0;
};

}  // namespace tensel
