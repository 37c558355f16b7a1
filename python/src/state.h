// Conversions for named tensors and the objects that have them.
#pragma once

#include <tensel/state_dict.h>

#include "convert.h"

namespace tensel::python {

inline bool is_dict(nb::handle object) { return PyDict_Check(object.ptr()); }

inline StateDict to_state_dict(nb::handle object) {
  StateDict state;
  for (const nb::handle item : checked(PyMapping_Items(object.ptr()))) {
    const nb::object name = item[0];
    const nb::object tensor = item[1];
    if (!is_str(name) || !is_tensor(tensor)) {
      throw TypeError("expected tensors under names, got " + class_name(tensor) + " under " +
                      to_str(nb::repr(name)));
    }
    state.insert(to_str(name), to_tensor(tensor));
  }
  return state;
}
TENSEL_CONVERSION(StateDict, to_state_dict, "dict[str, Tensor]", is_dict);
TENSEL_CONVERSION(Stateful, to_bound<Stateful>, "Stateful", is_bound<Stateful>);

inline nb::object to_dict(const StateDict& state) {
  nb::dict dict;
  for (const auto& [name, tensor] : state) dict[to_python(name)] = to_python(tensor);
  return dict;
}

inline nb::object to_list(const std::vector<std::string>& names) {
  nb::list list;
  for (const std::string& name : names) list.append(to_python(name));
  return list;
}

}  // namespace tensel::python
