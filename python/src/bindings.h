// What the files of the extension module offer each other.
#pragma once

#include <tensel/function_ref.h>

#include "convert.h"
#include "function.h"

namespace tensel::python {

/// Raises in Python the C++ exception that is being handled.
void raise_current_exception();

/// Runs `body` for the C API: gives its result as a new reference, or null with an error set.
template <class Body>
PyObject* guarded(const Body& body) {
  try {
    return body().release().ptr();
  } catch (const std::exception&) {
    raise_current_exception();
    return nullptr;
  }
}

/// Lets other Python threads run until the end of the scope.
class ReleasedGil {
 public:
  ReleasedGil();
  ~ReleasedGil();
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;

 private:
  void* state_;
};

/// A new contiguous tensor from a number, an array, a tensor or nested sequences of them.
Tensor tensor_from_data(nb::handle data, OptionalDType dtype = {});
/// Shares the memory of an object that has DLPack or the buffer protocol, or of a DLPack capsule.
Tensor import_array(nb::handle array);
/// The same, but copies a NumPy array whose memory a tensor cannot describe.
Tensor import_or_copy_array(nb::handle array);
/// The `bf_getbuffer` slot of Tensor.
int get_tensor_buffer(PyObject* self, Py_buffer* view, int flags);

/// A stream of random numbers apart from the process's own.
struct Generator {
  Tensor state;
};
TENSEL_CONVERSION(Generator, to_bound<Generator>, "Generator", is_bound<Generator>);
using OptionalGenerator = std::optional<Generator>;
/// Calls `sample`, with its random numbers taken from `generator` if there is one.
Tensor draw(const OptionalGenerator& generator, FunctionRef<Tensor()> sample);

/// Applies a factory's `requires_grad` argument.
inline Tensor as_leaf(const Tensor& tensor, bool requires_grad) {
  return requires_grad ? tensor.requires_grad_() : tensor;
}
inline TensorOptions options_for(OptionalDType dtype) {
  return dtype ? TensorOptions(*dtype) : TensorOptions();
}
/// Applies a `dtype` argument.
inline Tensor converted(const Tensor& tensor, OptionalDType dtype) {
  return dtype ? tensor.to(*dtype) : tensor;
}

/// The keywords that end the signature of every factory.
#define TENSEL_FACTORY_KEYWORDS "dtype=None, device=None, requires_grad=False)"

void bind_errors();
void bind_tensor(nb::module_& module);
void bind_creation();
void bind_random(nb::module_& module);
void bind_exchange();
void bind_elementwise();
void bind_shapes();
void bind_indexing();
void bind_reductions();
void bind_products();
void bind_functional();
void bind_spatial();
void bind_autodiff();
void bind_compile(nb::module_& module);
void bind_runtime();
void bind_modules(nb::module_& module);
void bind_layers(nb::module_& module);
void bind_optim(nb::module_& module);
void bind_files(nb::module_& module);
void bind_onnx(nb::module_& module);
void bind_onnx_export();

}  // namespace tensel::python
