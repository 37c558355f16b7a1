#pragma once

#include <mutex>

// Every lock of the library. `fork` takes them all, so a child never finds one held by a thread
// that it lacks. While holding one, run no kernel and free nothing that may hold a user's deleter.

namespace tensel {

/// Guards the cache at this address. Caches share these locks, so hold at most one.
std::mutex& cache_lock(const void* cache);

/// Guards the pooled allocators. It may be taken under a cache's lock, and never the reverse.
std::mutex& allocator_lock();

/// The compiler guards a function's static with a lock that `fork` cannot take. So each such
/// function is first called while the library loads.
#define TENSEL_CALL_AT_LOAD(function) \
  [[maybe_unused]] static const bool function##_is_ready = (function(), true)

}  // namespace tensel
