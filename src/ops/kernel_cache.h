#pragma once

#include <memory>
#include <span>
#include <vector>

#include "backends/backend.h"
#include "tensel/tensor.h"

namespace tensel {

/// What the shape rule and the backend say about one call.
class PreparedCall {
 public:
  /// `destination`, if not null, replaces the shape rule.
  PreparedCall(Backend& backend, const Primitive& primitive, std::span<const Tensor> inputs,
               const Layout* destination);

  bool is_for(const Backend& backend, const Primitive& primitive, std::span<const Tensor> inputs,
              const Layout* destination) const;
  bool is_supported() const { return is_supported_; }
  const std::vector<Layout>& outputs() const { return outputs_; }

  /// Prepares the kernel on the first run, so that a call that is only traced costs none.
  void run(std::span<const Tensor> inputs, std::span<const Tensor> outputs);

 private:
  Backend* backend_;
  Primitive primitive_;
  std::vector<Layout> inputs_;
  std::vector<Layout> outputs_;
  bool has_destination_;
  bool is_supported_;
  std::unique_ptr<Kernel> kernel_;
  size_t scratch_bytes_ = 0;
  double nanoseconds_ = 0;
};

/// From this thread's bounded cache, so that a repeated call costs one lookup. The result is valid
/// until this thread's next lookup.
PreparedCall& cached_call(Backend& backend, const Primitive& primitive,
                          std::span<const Tensor> inputs, const Layout* destination);

}  // namespace tensel
