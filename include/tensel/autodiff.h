#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tensel/function_ref.h"
#include "tensel/grad_mode.h"
#include "tensel/tensor.h"

namespace tensel {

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
