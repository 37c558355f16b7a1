#include "bindings.h"

NB_MODULE(_C, module) {
  using namespace tensel::python;
  module.doc() = "Tensel's C++ library. The public names are in `tensel`.";
  // The types and functions are meant to outlive the interpreter.
  nanobind::set_leak_warnings(false);

  find_known_objects();
  bind_errors();
  bind_tensor(module);
  bind_creation();
  bind_random(module);
  bind_exchange();
  bind_elementwise();
  bind_shapes();
  bind_indexing();
  bind_reductions();
  bind_products();
  bind_functional();
  bind_spatial();
  bind_autodiff();
  bind_compile(module);
  bind_runtime();
  bind_files(module);
  bind_modules(module);
  bind_layers(module);
  bind_optim(module);
  bind_onnx(module);
  bind_onnx_export();
}
