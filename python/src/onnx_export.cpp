// Export to ONNX.
#include <tensel/onnx/export.h>

#include "bindings.h"
#include "nesting.h"
#include "paths.h"
#include "state.h"

namespace tensel::python {
namespace {

/// `body` takes and returns tensors. With no path, the result is the model's bytes.
nb::object export_onnx(const StateDict& state, Callable body, const std::vector<Tensor>& inputs,
                       const std::optional<Path>& path, nb::handle input_names,
                       nb::handle output_names, nb::handle axes, OptionalInt opset) {
  onnx::ExportOptions options{to_names(input_names), to_names(output_names)};
  options.opset_version = opset;
  for (const nb::handle axis : axes) {
    options.dynamic_axes.push_back(
        {to_str(axis[0]), to_int(axis[1]), to_str(axis[2]), to_int(axis[3]), to_int(axis[4])});
  }
  bool is_example = true;
  const auto function = [&](const std::vector<Tensor>& traced) -> std::vector<Tensor> {
    const bool may_reject = !std::exchange(is_example, false);
    try {
      return to_tensors(body(to_python(traced)));
    } catch (const nb::python_error& error) {
      // The exporter takes an Error at another size to mean that the model does not accept it.
      const nb::module_ errors = nb::module_::import_("tensel.errors");
      if (!may_reject || !error.matches(PyExc_Exception) ||
          error.matches(errors.attr("TraceError")) || error.matches(errors.attr("CancelledError")))
        throw;
      throw ValueError(to_str(nb::repr(error.value())));
    }
  };
  if (path) {
    onnx::save(state, function, inputs, *path, options);
    return nb::none();
  }
  const std::string bytes = onnx::serialize(state, function, inputs, options);
  return nb::bytes(bytes.data(), bytes.size());
}

}  // namespace

void bind_onnx_export() {
  define(kInternal,
         {{"export_onnx(state, body, inputs, path, input_names, output_names, axes, opset) -> Any",
           export_onnx},
          {"flatten_nested(value) -> tuple[tuple[Tensor, ...], Any]",
           [](nb::handle value) -> nb::object {
             const Flattener flat(value);
             return nb::make_tuple(to_python(flat.tensors), flat.layout());
           }},
          {"unflatten_nested(layout, tensors) -> Any",
           [](nb::handle layout, const std::vector<Tensor>& tensors) {
             return unflatten_layout(layout, tensors);
           }}});
}

}  // namespace tensel::python
