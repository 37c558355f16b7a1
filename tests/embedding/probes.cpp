#include "embedding/probes.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <new>
#include <stdexcept>
#include <utility>

namespace {

std::atomic<int64_t> allocation_count = 0;
std::atomic<int64_t> free_count = 0;
std::atomic<int64_t> lock_count = 0;
std::atomic<int64_t> heap_bytes = 0;
/// Negative if no allocation is to fail.
thread_local int64_t allocations_until_failure = -1;

/// Lies just before each block.
struct BlockHeader {
  void* start;
  int64_t bytes;
};

void* take_block(size_t bytes, size_t alignment) {
  if (allocations_until_failure >= 0 && allocations_until_failure-- == 0) return nullptr;
  const size_t padding = std::max(alignment, sizeof(BlockHeader));
  void* start = nullptr;
  if (posix_memalign(&start, padding, padding + bytes) != 0) return nullptr;
  ++allocation_count;
  heap_bytes += static_cast<int64_t>(bytes);
  void* block = static_cast<char*>(start) + padding;
  static_cast<BlockHeader*>(block)[-1] = {start, static_cast<int64_t>(bytes)};
  return block;
}

void* take_block_or_throw(size_t bytes, size_t alignment) {
  if (void* block = take_block(bytes, alignment)) return block;
  throw std::bad_alloc();
}

[[gnu::noinline]] void return_block(void* block) {
  if (block == nullptr) return;
  const BlockHeader header = static_cast<BlockHeader*>(block)[-1];
  ++free_count;
  heap_bytes -= header.bytes;
  std::free(header.start);
}

}  // namespace

void* operator new(size_t bytes) { return take_block_or_throw(bytes, 1); }
void* operator new(size_t bytes, std::align_val_t alignment) {
  return take_block_or_throw(bytes, static_cast<size_t>(alignment));
}
void* operator new(size_t bytes, const std::nothrow_t&) noexcept { return take_block(bytes, 1); }
void operator delete(void* block) noexcept { return_block(block); }
void operator delete(void* block, size_t) noexcept { return_block(block); }
void operator delete(void* block, std::align_val_t) noexcept { return_block(block); }
void operator delete(void* block, size_t, std::align_val_t) noexcept { return_block(block); }

// tests/CMakeLists.txt has the linker send the library's calls here.
extern "C" {

int __real_pthread_mutex_lock(pthread_mutex_t* mutex);
int __wrap_pthread_mutex_lock(pthread_mutex_t* mutex) {
  ++lock_count;
  return __real_pthread_mutex_lock(mutex);
}

int __real_pthread_once(pthread_once_t* flag, void (*function)());
int __wrap_pthread_once(pthread_once_t* flag, void (*function)()) {
  ++lock_count;
  return __real_pthread_once(flag, function);
}

}  // extern "C"

namespace tensel::test {
namespace {

struct HeapAllocator final : Allocator {
  void* allocate(size_t bytes) override { return take_block(bytes, kAlignment); }
  void deallocate(void* memory, size_t /*bytes*/) noexcept override { return_block(memory); }
};

/// From now on, any system call but the one that ends the process is fatal.
bool forbid_system_calls() {
  sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                         BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
  const sock_fprog program{std::size(rules), rules};
  return prctl(PR_SET_DUMPABLE, 0) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

}  // namespace

TensorsOnHeap::TensorsOnHeap() : earlier_(set_allocator(std::make_shared<HeapAllocator>())) {}

int64_t live_heap_bytes() { return heap_bytes; }

Demands demands_of(FunctionRef<void()> action) {
  const Demands before{allocation_count, free_count, lock_count};
  action();
  return {allocation_count - before.allocations, free_count - before.frees,
          lock_count - before.locks};
}

std::optional<bool> makes_system_call(FunctionRef<void()> action) {
  constexpr int kUnsupported = 2;
  const pid_t child = fork();
  if (child == 0) {
    const bool is_supported = forbid_system_calls();
    if (is_supported) action();
    syscall(SYS_exit_group, is_supported ? 0 : kUnsupported);
  }
  int status = -1;
  waitpid(child, &status, 0);
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS) return true;
  if (WIFEXITED(status) && WEXITSTATUS(status) == kUnsupported) return {};
  if (status != 0) throw std::runtime_error("the child process failed");
  return false;
}

bool fail_allocation(int64_t number, FunctionRef<void()> action) {
  const struct Ending {
    ~Ending() { allocations_until_failure = -1; }
  } ending;
  allocations_until_failure = number;
  action();
  return allocations_until_failure < 0;
}

}  // namespace tensel::test
