#pragma once

#include <utility>

namespace tensel {

/// This thread's own T. Destructors of static objects may run operations after the main thread's
/// locals are gone. They then get a new one, which the end of the process frees.
template <class T>
T& per_thread() {
  constinit static thread_local T* own = nullptr;
  if (own == nullptr) {
    thread_local const struct Cleanup {
      ~Cleanup() { delete std::exchange(own, nullptr); }
    } cleanup;
    own = new T;
  }
  return *own;
}

}  // namespace tensel
