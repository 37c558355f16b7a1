#include "core/memory.h"

#include "core/check.h"

namespace tensel {

Memory::Memory(std::shared_ptr<Allocator> allocator, size_t bytes)
    : allocator_(std::move(allocator)), bytes_(bytes) {
  if (bytes == 0) return;
  data_ = static_cast<std::byte*>(allocator_->allocate(bytes));
  require<MemoryError>(data_ != nullptr, "allocate: out of memory for a block of {} bytes", bytes);
}

}  // namespace tensel
