#include <tensel/autodiff.h>

#include "bindings.h"

namespace tensel::python {
namespace {

/// `forward()` returns its outputs and the tensors to save. `backward(saved, grad_outputs,
/// needs_input_grad)` returns a tensor or None for each input.
std::vector<Tensor> apply_custom(const std::string& name, const std::vector<Tensor>& inputs,
                                 Callable forward, Callable backward) {
  const auto run_forward = [&]() -> ForwardResult {
    const nb::object result = forward();
    return {to_tensors(result[0]), to_tensors(result[1])};
  };
  const auto run_backward = [kept = keep(backward)](const BackwardContext& context) {
    const nb::gil_scoped_acquire gil;
    nb::list needed;
    for (const bool need : context.needs_input_grad) needed.append(need);
    return std::vector<Tensor>(to_tensors(
        nb::handle(kept.get())(to_python(context.saved), to_python(context.grad_outputs), needed)));
  };
  return custom_op(name, inputs, run_forward, run_backward);
}

}  // namespace

void bind_autodiff() {
  define(kMethod,
         {
             {"backward(input, gradient=None, retain_graph=None, create_graph=False) -> None",
              [](const Tensor& x, const OptionalTensor& gradient, std::optional<bool> retain_graph,
                 bool create_graph) {
                x.backward(gradient, {retain_graph.value_or(false), create_graph});
              },
              "Adds to `grad` of each leaf that the tensor depends on."},
             {"requires_grad_(input, requires_grad=True) -> Self",
              [](const Tensor& x, bool required) { return x.requires_grad_(required); },
              "Switches the recording of operations on this leaf, and returns it."},
         });
  define(kFunction, {{"is_grad_enabled() -> _bool", is_grad_enabled,
                      "Whether this thread records operations for differentiation."}});
  define(kInternal,
         {
             {"set_grad_enabled(mode) -> None", set_grad_enabled},
             {"grad(outputs, inputs, grad_outputs, retain_graph, create_graph, allow_unused) -> "
              "tuple[Any, ...]",
              [](const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
                 const OptionalTensors& grad_outputs, bool retain_graph, bool create_graph,
                 bool allow_unused) {
                return grad(outputs, inputs,
                            {grad_outputs, retain_graph, create_graph, allow_unused});
              }},
             {"custom_op(name, inputs, forward, backward) -> tuple[Tensor, ...]", apply_custom},
         });
}

}  // namespace tensel::python
