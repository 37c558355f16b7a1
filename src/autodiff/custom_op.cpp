#include <algorithm>

#include "core/check.h"
#include "ops/tape.h"
#include "tensel/autodiff.h"
#include "tensel/ops/reduction.h"

namespace tensel {
namespace {

void run_backward(const BackwardFunction& backward, const BackwardStep& step) {
  const Record& record = *step.record;
  BackwardContext context;
  context.needs_input_grad = step.needs;
  if (record.is_freed) step.saved(0);
  for (size_t i = 0; i < record.saved.size(); ++i)
    context.saved.push_back(record.saved[i].value.defined() ? step.saved(i) : Tensor());
  for (size_t i = 0; i < step.grads.size(); ++i) {
    const Tensor gradient = step.grad_or_zeros(i);
    context.grad_outputs.push_back(gradient.is_writable() ? gradient : gradient.clone());
  }

  const std::vector<Tensor> gradients = backward(context);
  require<GradientError>(gradients.size() == step.results.size(),
                         "{}: backward must return a gradient for each of the {} inputs, got {}",
                         record.function_name, step.results.size(), gradients.size());
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (!step.needs[i] || !gradients[i].defined()) continue;
    const Layout& input = step.input_layout(i);
    require<ShapeError>(gradients[i].shape() == input.shape,
                        "{}: the gradient of input {} must have its shape {}, got {}",
                        record.function_name, i, input.shape, gradients[i].shape());
    step.results[i] = gradients[i].to(input.dtype);
  }
}

}  // namespace

std::vector<Tensor> custom_op(const std::string& name, const std::vector<Tensor>& inputs,
                              FunctionRef<ForwardResult()> forward, BackwardFunction backward) {
  require<ValueError>(backward != nullptr, "{}: a custom operation needs a backward function",
                      name);
  const ForwardResult result = no_grad(forward);
  if (!needs_record(inputs)) return result.outputs;

  // An output that shares an input's memory is copied, since a write to it would bypass one of
  // the two histories.
  std::vector<Tensor> outputs;
  for (const Tensor& output : result.outputs) {
    const bool is_alias = std::ranges::any_of(inputs, [&](const Tensor& input) {
      return input.defined() && may_share_memory(impl_of(input), impl_of(output));
    });
    outputs.push_back(is_alias ? output.detach().clone() : output.detach());
  }
  const std::shared_ptr<Record> record = attach_record(inputs, outputs);
  record->function_name = name;
  record->function = [backward = std::move(backward)](const BackwardStep& step) {
    run_backward(backward, step);
  };
  for (const Tensor& saved : result.saved) {
    const auto is_saved = [&](const Tensor& other) { return other.is_same(saved); };
    const auto output = std::ranges::find_if(result.outputs, is_saved);
    const bool is_output = output != result.outputs.end() && std::ranges::none_of(inputs, is_saved);
    record->saved.push_back(
        saved.defined()
            ? save_tensor(is_output ? outputs[output - result.outputs.begin()] : saved, *record)
            : SavedTensor{});
  }
  return outputs;
}

}  // namespace tensel
