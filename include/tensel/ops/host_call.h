#pragma once

#include <functional>

#include "tensel/tensor.h"

namespace tensel {

struct HostCallOptions {
  /// Lets a plan make the call as soon as the tensor has its value, ahead of unrelated work.
  bool early = false;
};

/// Calls `function` with the address of the elements of `tensor`, which it may read and change. A
/// compiled function does so on every call, and keeps its host calls in order.
///
/// The tensor is contiguous, on the CPU and not empty, and needs no gradient. If it was made
/// outside the compiled function the address is always its own, so one call may start work on it
/// that a later one waits for. `function` itself must not use tensors.
TENSEL_API void host_call(const Tensor& tensor, std::function<void(void*)> function,
                          const HostCallOptions& options = {});

}  // namespace tensel
