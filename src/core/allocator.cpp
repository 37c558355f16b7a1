#include "tensel/allocator.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "core/arithmetic.h"
#include "core/check.h"

#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(memory, bytes)
#define ASAN_UNPOISON_MEMORY_REGION(memory, bytes)
#endif

namespace tensel {
namespace {

class SystemAllocator final : public Allocator {
 public:
  void* allocate(size_t bytes) override {
    // Huge pages spare a large tensor most of its page faults and TLB misses.
    constexpr size_t kHugePage = size_t{2} << 20;
    constexpr size_t kAddressSpace = size_t{1} << 40;
    const bool is_huge = bytes >= kHugePage;
    void* memory = nullptr;
    if (bytes >= kAddressSpace ||
        posix_memalign(&memory, is_huge ? kHugePage : kAlignment, bytes) != 0) {
      return nullptr;
    }
#ifdef MADV_HUGEPAGE
    if (is_huge) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
    return memory;
  }

  void deallocate(void* memory, size_t /*bytes*/) noexcept override { std::free(memory); }
};

/// Keeps a free list for each of four sizes in every power of two.
class PooledAllocator final : public Allocator {
 public:
  explicit PooledAllocator(std::shared_ptr<Allocator> upstream) : upstream_(std::move(upstream)) {}
  ~PooledAllocator() override { trim(); }
  PooledAllocator(const PooledAllocator&) = delete;
  PooledAllocator& operator=(const PooledAllocator&) = delete;

  void* allocate(size_t bytes) override {
    if (bytes > kMaxBytes) return nullptr;
    const std::lock_guard lock(mutex_);
    SizeClass& size_class = class_of(bytes);
    size_class.last_use = ++clock_;
    void* memory =
        size_class.free != nullptr ? pop(size_class) : upstream_->allocate(size_class.bytes);
    if (memory == nullptr) {
      evict_down_to(0);
      memory = upstream_->allocate(size_class.bytes);
      if (memory == nullptr) return nullptr;
    }
    used_bytes_ += size_class.bytes;
    peak_bytes_ = std::max(peak_bytes_, used_bytes_);
    ASAN_POISON_MEMORY_REGION(memory, size_class.bytes);
    ASAN_UNPOISON_MEMORY_REGION(memory, bytes);
    return memory;
  }

  void deallocate(void* memory, size_t bytes) noexcept override {
    const std::lock_guard lock(mutex_);
    SizeClass& size_class = class_of(bytes);
    // The link stays readable, since the leak checker follows it.
    ASAN_POISON_MEMORY_REGION(memory, size_class.bytes);
    ASAN_UNPOISON_MEMORY_REGION(memory, sizeof(FreeBlock));
    size_class.free = new (memory) FreeBlock{size_class.free};
    used_bytes_ -= size_class.bytes;
    idle_bytes_ += size_class.bytes;
    evict_down_to(2 * peak_bytes_);
  }

  void trim() override {
    const std::lock_guard lock(mutex_);
    evict_down_to(0);
    peak_bytes_ = used_bytes_;
  }

 private:
  static constexpr size_t kMaxBytes = size_t{1} << 62;

  struct FreeBlock {
    FreeBlock* next;
  };
  struct SizeClass {
    size_t bytes = 0;
    FreeBlock* free = nullptr;
    uint64_t last_use = 0;
  };

  SizeClass& class_of(size_t bytes) {
    const size_t last = std::max(bytes, kAlignment) - 1;
    const size_t shift = std::bit_width(last) - 3;
    SizeClass& size_class = classes_[shift * 4 + (last >> shift) - 4];
    size_class.bytes = ((last >> shift) + 1) << shift;
    return size_class;
  }

  void* pop(SizeClass& size_class) {
    ASAN_UNPOISON_MEMORY_REGION(size_class.free, size_class.bytes);
    idle_bytes_ -= size_class.bytes;
    return std::exchange(size_class.free, size_class.free->next);
  }

  /// Frees idle blocks, starting with the size that was asked for longest ago.
  void evict_down_to(size_t limit) {
    while (idle_bytes_ > limit) {
      SizeClass& stalest = *std::ranges::min_element(classes_, {}, [](const SizeClass& size_class) {
        return size_class.free != nullptr ? size_class.last_use : UINT64_MAX;
      });
      upstream_->deallocate(pop(stalest), stalest.bytes);
    }
  }

  std::shared_ptr<Allocator> upstream_;
  std::mutex mutex_;
  std::array<SizeClass, 256> classes_;
  uint64_t clock_ = 0;
  size_t used_bytes_ = 0;
  size_t idle_bytes_ = 0;
  size_t peak_bytes_ = 0;
};

/// Never destroyed: destructors of other static objects may still make tensors.
std::shared_ptr<Allocator>& current_allocator() {
  static auto* const allocator =
      new std::shared_ptr<Allocator>(pooled_allocator(system_allocator()));
  return *allocator;
}

}  // namespace

std::shared_ptr<Allocator> system_allocator() { return std::make_shared<SystemAllocator>(); }

std::shared_ptr<Allocator> pooled_allocator(std::shared_ptr<Allocator> upstream) {
  require<ValueError>(upstream != nullptr, "pooled_allocator: the upstream allocator is null");
  return std::make_shared<PooledAllocator>(std::move(upstream));
}

std::shared_ptr<Allocator> get_allocator() { return current_allocator(); }

std::shared_ptr<Allocator> set_allocator(std::shared_ptr<Allocator> allocator) {
  require<ValueError>(allocator != nullptr, "set_allocator: the allocator is null");
  return std::exchange(current_allocator(), std::move(allocator));
}

}  // namespace tensel
