#pragma once

#include <atomic>
#include <memory>

#if defined(__SANITIZE_THREAD__)
#define TENSEL_THREAD_SANITIZER
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define TENSEL_THREAD_SANITIZER
#endif
#endif

namespace tensel {

/// True if no other pointer shares the object. All that earlier owners did to it, on any thread,
/// has then happened.
template <class T>
bool is_sole_owner(const std::shared_ptr<T>& pointer) {
  if (pointer.use_count() != 1) return false;
#ifdef TENSEL_THREAD_SANITIZER
  // It cannot follow a fence. Dropping a copy acquires the same count.
  std::shared_ptr<T>(pointer).reset();
#else
  std::atomic_thread_fence(std::memory_order_acquire);
#endif
  return true;
}

}  // namespace tensel
