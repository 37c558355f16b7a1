#pragma once

#include <exception>
#include <memory>
#include <span>
#include <vector>

#include "compiler/bound_plan.h"
#include "compiler/function_tracer.h"

namespace tensel {

struct BackwardStep;

/// The gradient of a compiled function, as a second plan. It is traced from the tape that the
/// function left, and the buffers that it reads become extra results of the first plan.
class BackwardPlan : public std::enable_shared_from_this<BackwardPlan> {
 public:
  /// Null if no output can be differentiated. The outputs must be the last results of `forward`.
  static std::shared_ptr<const BackwardPlan> trace(FunctionTracer& forward,
                                                   std::span<const Tensor> outputs,
                                                   const Arenas& arenas, bool optimizes);

  /// How many results the first plan must return after its outputs.
  size_t saved_count() const { return is_saved_checked_.size(); }

  /// Records one call. `results` holds its outputs and then the saved buffers, which are removed.
  void attach(std::span<const Tensor> arguments, std::vector<Tensor>& results) const;

  /// Null if the gradient could not be traced.
  const BoundPlan* plan() const { return plan_.get(); }

 private:
  void trace_sweep(FunctionTracer& forward, std::span<const Tensor> outputs, const Arenas& arenas,
                   bool optimizes);
  void run(const BackwardStep& step) const;

  /// The indices of the differentiable outputs, and the layouts in which their gradients are taken.
  std::vector<size_t> outputs_;
  std::vector<Layout> gradient_layouts_;
  std::vector<FunctionTracer::Source> sources_;
  /// False for a buffer that the backward pass itself changes, such as the random counter.
  std::vector<bool> is_saved_checked_;
  std::unique_ptr<BoundPlan> plan_;
  /// Why there is no plan. It is thrown only if a gradient is asked for.
  std::exception_ptr failure_;
};

}  // namespace tensel
