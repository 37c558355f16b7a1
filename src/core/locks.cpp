#include "core/locks.h"

#include <pthread.h>

#include <array>
#include <cstdint>

namespace tensel {
namespace {

constexpr int kCacheLockBits = 4;

struct alignas(128) SpacedMutex : std::mutex {};

/// In the order of locking: the allocators' is last.
constinit std::array<SpacedMutex, (1 << kCacheLockBits) + 1> all_locks;

void lock_all() {
  for (std::mutex& mutex : all_locks) mutex.lock();
}

void unlock_all() {
  for (std::mutex& mutex : all_locks) mutex.unlock();
}

[[maybe_unused]] const int kLocksFollowFork = pthread_atfork(lock_all, unlock_all, unlock_all);

}  // namespace

std::mutex& cache_lock(const void* cache) {
  constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  return all_locks[reinterpret_cast<uintptr_t>(cache) * kGoldenRatio >> (64 - kCacheLockBits)];
}

std::mutex& allocator_lock() { return all_locks.back(); }

}  // namespace tensel
