#include "support.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "tensel/allocator.h"
#include "tensel/runtime.h"

namespace tensel::fuzz {
namespace {

/// Makes a large tensor a MemoryError. Memory that is not a tensor's meets libFuzzer's own limit,
/// which is a finding.
class CappedAllocator final : public Allocator {
 public:
  void* allocate(size_t bytes) override {
    constexpr size_t kLargestBlock = size_t{1} << 20;
    constexpr size_t kTotal = size_t{64} << 20;
    if (bytes > kLargestBlock || used_ + bytes > kTotal) return nullptr;
    used_ += bytes;
    return system_->allocate(bytes);
  }

  void deallocate(void* memory, size_t bytes) noexcept override {
    used_ -= bytes;
    system_->deallocate(memory, bytes);
  }

 private:
  std::shared_ptr<Allocator> system_ = system_allocator();
  size_t used_ = 0;
};

/// From the end of a mapped file to the end of its last page.
size_t slack_after(size_t size) { return -size % static_cast<size_t>(getpagesize()); }

}  // namespace

std::string as_file(std::span<const uint8_t> bytes) {
  static const int file = memfd_create("input", MFD_CLOEXEC);
  if (ftruncate(file, 0) != 0 || pwrite(file, bytes.data(), bytes.size(), 0) != std::ssize(bytes))
    std::abort();
  return "/proc/self/fd/" + std::to_string(file);
}

void read_all(const Tensor& tensor) { tensor.clone(); }

extern "C" {

int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  set_num_threads(1);
  set_allocator(std::make_shared<CappedAllocator>());
  return 0;
}

void __asan_poison_memory_region(const volatile void* memory, size_t size);
void __asan_unpoison_memory_region(const volatile void* memory, size_t size);

// The linker puts these two in place of the library's calls, so that a read past the end of a
// mapped file is caught.

void* __real_mmap(void* place, size_t size, int protection, int flags, int file, off_t offset);
void* __wrap_mmap(void* place, size_t size, int protection, int flags, int file, off_t offset) {
  void* const memory = __real_mmap(place, size, protection, flags, file, offset);
  if (memory != MAP_FAILED)
    __asan_poison_memory_region(static_cast<char*>(memory) + size, slack_after(size));
  return memory;
}

int __real_munmap(void* memory, size_t size);
int __wrap_munmap(void* memory, size_t size) {
  __asan_unpoison_memory_region(memory, size + slack_after(size));
  return __real_munmap(memory, size);
}
}

}  // namespace tensel::fuzz
