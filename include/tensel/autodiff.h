#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tensel/function_ref.h"
#include "tensel/tensor.h"

namespace tensel {

/// Whether this thread records operations for differentiation. It starts as true.
TENSEL_API bool is_grad_enabled();
TENSEL_API void set_grad_enabled(bool enabled);

/// Sets the grad mode until the end of the scope.
class GradMode {
 public:
  explicit GradMode(bool enabled) : earlier_(is_grad_enabled()) { set_grad_enabled(enabled); }
  ~GradMode() { set_grad_enabled(earlier_); }
  GradMode(const GradMode&) = delete;
  GradMode& operator=(const GradMode&) = delete;

 private:
  bool earlier_;
};

/// Records nothing until the end of the scope.
class NoGrad : GradMode {
 public:
  NoGrad() : GradMode(false) {}
};

/// Calls `function` with recording off, and returns its result.
template <class F>
auto no_grad(const F& function) {
  const NoGrad scope;
  return function();
}

struct GradOptions {
  /// One for each output. May be left out, or undefined, for outputs of one element.
  std::vector<Tensor> grad_outputs = {};
  bool retain_graph = false;
  /// Makes the results differentiable. Implies `retain_graph`.
  bool create_graph = false;
  /// Gives an undefined tensor, not an error, for an input that the outputs do not depend on.
  bool allow_unused = false;
};

/// The gradients of the sum of `outputs` for `inputs`, which need not be leaves. No `grad()`
/// changes, and only what leads to `inputs` is computed.
TENSEL_API std::vector<Tensor> grad(const std::vector<Tensor>& outputs,
                                    const std::vector<Tensor>& inputs,
                                    const GradOptions& options = {});

/// What the gradient of a custom operation receives.
struct BackwardContext {
  /// The tensors that the forward pass saved, checked to be unchanged.
  std::vector<Tensor> saved;
  /// One for each output; zeros for an output that was not used.
  std::vector<Tensor> grad_outputs;
  /// One for each input. Gradients that are not needed may be left undefined.
  std::vector<bool> needs_input_grad;
};

struct ForwardResult {
  std::vector<Tensor> outputs;
  /// What the gradient needs. Saved inputs and outputs stay differentiable in it.
  std::vector<Tensor> saved = {};
};

using BackwardFunction = std::function<std::vector<Tensor>(const BackwardContext&)>;

/// Runs `forward` without recording, and makes `backward` the gradient of its outputs for
/// `inputs`. `backward` returns one tensor for each input. Both are ordinary tensor code, so the
/// operation can be compiled.
TENSEL_API std::vector<Tensor> custom_op(const std::string& name, const std::vector<Tensor>& inputs,
                                         FunctionRef<ForwardResult()> forward,
                                         BackwardFunction backward);

}  // namespace tensel
