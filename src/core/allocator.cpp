#include "tensel/allocator.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "core/check.h"
#include "core/locks.h"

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
    const auto [number, block_bytes] = class_of(bytes);
    std::unique_lock lock(allocator_lock());
    SizeClass& size_class = classes_[number];
    size_class.last_use = ++clock_;
    void* memory = nullptr;
    if (size_class.free != nullptr) {
      memory = pop(size_class);
    } else {
      lock.unlock();
      memory = allocate_upstream(block_bytes);
      if (memory == nullptr) return nullptr;
      lock.lock();
    }
    used_bytes_ += block_bytes;
    peak_bytes_ = std::max(peak_bytes_, used_bytes_);
    ASAN_POISON_MEMORY_REGION(memory, block_bytes);
    ASAN_UNPOISON_MEMORY_REGION(memory, bytes);
    return memory;
  }

  void deallocate(void* memory, size_t bytes) noexcept override {
    const auto [number, block_bytes] = class_of(bytes);
    // The link stays readable, since the leak checker follows it.
    ASAN_POISON_MEMORY_REGION(memory, block_bytes);
    ASAN_UNPOISON_MEMORY_REGION(memory, sizeof(FreeBlock));
    std::unique_lock lock(allocator_lock());
    SizeClass& size_class = classes_[number];
    size_class.free = new (memory) FreeBlock{size_class.free, block_bytes};
    used_bytes_ -= block_bytes;
    idle_bytes_ += block_bytes;
    evict_down_to(2 * peak_bytes_, std::move(lock));
  }

  void trim() override {
    std::unique_lock lock(allocator_lock());
    peak_bytes_ = used_bytes_;
    evict_down_to(0, std::move(lock));
  }

 private:
  static constexpr size_t kMaxBytes = size_t{1} << 62;

  struct FreeBlock {
    FreeBlock* next;
    size_t bytes;
  };
  struct SizeClass {
    FreeBlock* free = nullptr;
    uint64_t last_use = 0;
  };

  /// The number of the smallest class that holds `bytes`, and the size of its blocks.
  static std::pair<size_t, size_t> class_of(size_t bytes) {
    const size_t last = std::max(bytes, kAlignment) - 1;
    const size_t shift = std::bit_width(last) - 3;
    return {shift * 4 + (last >> shift) - 4, ((last >> shift) + 1) << shift};
  }

  FreeBlock* pop(SizeClass& size_class) {
    idle_bytes_ -= size_class.free->bytes;
    return std::exchange(size_class.free, size_class.free->next);
  }

  // The upstream allocator may be slow, and may be another pool, so it is called with no lock.

  void* allocate_upstream(size_t bytes) {
    if (void* memory = upstream_->allocate(bytes)) return memory;
    evict_down_to(0, std::unique_lock(allocator_lock()));
    return upstream_->allocate(bytes);
  }

  /// Frees idle blocks, starting with the size that was asked for longest ago.
  void evict_down_to(size_t limit, std::unique_lock<std::mutex> lock) {
    FreeBlock* evicted = nullptr;
    while (idle_bytes_ > limit) {
      FreeBlock* block = pop(*std::ranges::min_element(classes_, {}, [](const SizeClass& sizes) {
        return sizes.free != nullptr ? sizes.last_use : UINT64_MAX;
      }));
      block->next = std::exchange(evicted, block);
    }
    lock.unlock();
    while (evicted != nullptr) {
      FreeBlock* block = std::exchange(evicted, evicted->next);
      ASAN_UNPOISON_MEMORY_REGION(block, block->bytes);
      upstream_->deallocate(block, block->bytes);
    }
  }

  std::shared_ptr<Allocator> upstream_;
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
TENSEL_CALL_AT_LOAD(current_allocator);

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
