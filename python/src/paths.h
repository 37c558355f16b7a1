// What the bindings that read and write files share.
#pragma once

#include <string>

#include "bindings.h"

namespace tensel::python {

struct Path : std::string {};
inline Path to_path(nb::handle object) {
  PyObject* bytes = nullptr;
  if (PyUnicode_FSConverter(object.ptr(), &bytes) == 0) throw nb::python_error();
  return {PyBytes_AS_STRING(nb::steal(bytes).ptr())};
}
inline bool is_path(nb::handle object) {
  return is_str(object) || PyBytes_Check(object.ptr()) || nb::hasattr(object, "__fspath__");
}
TENSEL_CONVERSION(Path, to_path, "str | PathLike[str]", is_path);

template <class Work>
auto without_gil(const Work& work) {
  const ReleasedGil released;
  return work();
}

}  // namespace tensel::python
