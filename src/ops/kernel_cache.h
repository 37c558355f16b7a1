#pragma once

#include <memory>
#include <span>
#include <vector>

#include "backends/backend.h"
#include "tensel/tensor.h"

namespace tensel {

/// What the shape rule and the backend say about one eager call.
struct PreparedCall {
  bool is_supported = false;
  std::vector<Layout> outputs;
  /// Null if there is nothing to compute.
  std::unique_ptr<Kernel> kernel;
  size_t scratch_bytes = 0;
  double nanoseconds = 0;
};

/// `destination`, if not null, replaces the shape rule. With no `wants_kernel`, none is prepared.
PreparedCall prepare_call(Backend& backend, const Primitive& primitive,
                          std::span<const Tensor> inputs, const Layout* destination,
                          bool wants_kernel);

/// The same from this thread's bounded cache, so that a repeated call costs one lookup. The
/// result is valid until this thread's next lookup.
const PreparedCall& cached_call(Backend& backend, const Primitive& primitive,
                                std::span<const Tensor> inputs, const Layout* destination);

}  // namespace tensel
