#include "function.h"

#include <structmember.h>
#include <tensel/autodiff.h>
#include <tensel/compile.h>

#include <algorithm>
#include <cstddef>
#include <map>

#include "bindings.h"
#include "signature.h"

namespace tensel::python {
namespace {

struct Overload {
  const char* parameters;
  Target target;
  const char* doc;
  bool in_place;
  /// Parsed on first use, to keep the import short.
  mutable std::unique_ptr<const Signature> parsed = {};

  const Signature& signature() const {
    if (!parsed) {
      auto signature = std::make_unique<Signature>(parameters, target.types());
      // Evaluating the defaults may have let another thread get here first.
      if (!parsed) parsed = std::move(signature);
    }
    return *parsed;
  }
};

struct Function {
  nb::handle scope;
  std::string name;
  bool is_method;
  bool is_operator;
  std::vector<Overload> overloads = {};
};

struct FunctionObject {
  PyObject header;
  vectorcallfunc vectorcall;
  Function* function;
};

/// Functions live as long as the process.
struct Registry {
  nb::handle function_type, method_type;
  nb::handle internal, ops, functional;
  std::map<std::pair<PyObject*, std::string>, Function*> functions;
} registry;

const Function& function_of(PyObject* self) {
  return *reinterpret_cast<FunctionObject*>(self)->function;
}

bool can_store(DType result, DType destination) {
  if (is_floating_point(result)) return is_floating_point(destination);
  return result == bool_ || destination != bool_;
}

/// Computes out of place, and copies the result over the first argument.
nb::object call_in_place(const Function& function, const Target& target,
                         std::span<PyObject*> arguments) {
  const nb::handle self = arguments[0];
  const Tensor& destination = to_tensor(self);
  const auto needs_gradient = [](nb::handle argument) {
    return is_tensor(argument) && to_tensor(argument).requires_grad();
  };
  nb::object input = nb::borrow(self);
  const bool is_recorded = is_grad_enabled() && std::ranges::any_of(arguments, needs_gradient);
  if (is_recorded) {
    // The gradient may need the values that are about to be overwritten.
    input = to_python(destination.clone());
    std::ranges::replace(arguments, self.ptr(), input.ptr());
  }
  const auto compute_and_store = [&] {
    const nb::object output = target(arguments.data());
    const Tensor& result = to_tensor(output);
    if (result.shape() != destination.shape()) {
      throw ShapeError(function.name + ": the result must have the tensor's shape " +
                       to_string(destination.shape()) + ", got " + to_string(result.shape()));
    }
    if (!can_store(result.dtype(), destination.dtype())) {
      throw TypeError(function.name + ": a result of " + std::string(to_string(result.dtype())) +
                      " cannot be stored as " + std::string(to_string(destination.dtype())));
    }
    if (!result.is_same(to_tensor(input))) destination.copy_(result);
  };
  // Fusing spares the copy. It suits what cannot fail halfway, as an index or an integer divisor
  // can, and a trace cannot record a write to a tensor from outside it.
  constexpr int64_t kWorthFusing = int64_t{1} << 15;
  const auto is_plain = [](nb::handle argument) {
    if (!is_tensor(argument)) return argument.is_none() || is_number(argument);
    // One of a single element may be read as a number.
    return is_floating_point(to_tensor(argument).dtype()) && to_tensor(argument).numel() > 1;
  };
  const bool fuses = !is_recorded && destination.numel() >= kWorthFusing &&
                     is_floating_point(destination.dtype()) &&
                     std::ranges::all_of(arguments.subspan(1), is_plain);
  fuses ? fuse(compute_and_store) : compute_and_store();
  return nb::borrow(self);
}

[[noreturn]] void throw_mismatch(const Function& function, const Call& call) {
  std::string message = function.name + ": ";
  const bool overloaded = function.overloads.size() > 1;
  if (overloaded) message += "the arguments fit none of its forms";
  for (const Overload& overload : function.overloads) {
    Signature::Arguments arguments;
    std::string reason;
    overload.signature().match(call, arguments, &reason);
    if (overloaded) {
      message += "\n  " + readable(overload.signature().to_string(function.is_method)) + "\n    ";
    }
    message += reason;
  }
  throw TypeError(message);
}

nb::object dispatch(const Function& function, const Call& call) {
  for (const Overload& overload : function.overloads) {
    const Signature& signature = overload.signature();
    Signature::Arguments arguments;
    if (!signature.match(call, arguments)) continue;

    const size_t count = overload.target.types().size();
    if (overload.in_place || (signature.size() > count && to_bool(arguments.values[count]))) {
      return call_in_place(function, overload.target, std::span(arguments.values, count));
    }
    nb::object result = overload.target(arguments.values);
    // An operation that returns its input returns the same Python object.
    if (count > 0 && is_tensor(result) && is_tensor(arguments.values[0]) &&
        to_tensor(result).is_same(to_tensor(arguments.values[0]))) {
      return nb::borrow(arguments.values[0]);
    }
    return result;
  }
  if (function.is_operator) return nb::borrow(Py_NotImplemented);
  throw_mismatch(function, call);
}

PyObject* vectorcall(PyObject* self, PyObject* const* arguments, size_t count, PyObject* keywords) {
  return guarded([&] {
    const Call call{arguments, static_cast<size_t>(PyVectorcall_NARGS(count)), keywords};
    return dispatch(function_of(self), call);
  });
}

std::string doc_of(const Overload& overload) {
  return overload.in_place && *overload.doc != 0 ? std::string(overload.doc) + " In place."
                                                 : overload.doc;
}

std::string docstring(const Function& function) {
  std::string text;
  for (const Overload& overload : function.overloads) {
    if (!text.empty()) text += "\n\n";
    text += function.name + readable(overload.signature().to_string(function.is_method));
    if (*overload.doc != 0) text += "\n\n" + doc_of(overload);
  }
  return text;
}

/// What nanobind's stub generator writes for the function.
std::string stub(const Function& function) {
  std::string text;
  for (const Overload& overload : function.overloads) {
    if (function.overloads.size() > 1) text += "@overload\n";
    text += "def " + function.name + overload.signature().to_string(function.is_method);
    text += *overload.doc == 0 ? ": ...\n" : ":\n    \"\"\"" + doc_of(overload) + "\"\"\"\n";
  }
  return text;
}

std::string name(const Function& function) { return function.name; }

std::string qualified_name(const Function& function) {
  if (!function.is_method) return function.name;
  return to_str(function.scope.attr("__qualname__")) + "." + function.name;
}

std::string representation(const Function& function) {
  return "<tensel function " + qualified_name(function) + ">";
}

template <std::string (*text)(const Function&), class... Unused>
PyObject* get_text(PyObject* self, Unused...) {
  return guarded([&] { return to_python(text(function_of(self))); });
}

/// `__module__` cannot be a descriptor, since the type keeps its own under that name.
PyObject* get_attribute(PyObject* self, PyObject* attribute) {
  if (PyUnicode_CompareWithASCIIString(attribute, "__module__") != 0) {
    return PyObject_GenericGetAttr(self, attribute);
  }
  const Function& function = function_of(self);
  return PyObject_GetAttrString(function.scope.ptr(),
                                function.is_method ? "__module__" : "__name__");
}

PyObject* bind_to_instance(PyObject* self, PyObject* instance, PyObject* /*type*/) {
  return instance == nullptr ? Py_NewRef(self) : PyMethod_New(self, instance);
}

nb::handle make_type(bool is_method) {
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(FunctionObject, vectorcall), READONLY, nullptr},
      {}};
  static PyGetSetDef attributes[] = {
      {"__name__", get_text<name, void*>, nullptr, nullptr, nullptr},
      {"__qualname__", get_text<qualified_name, void*>, nullptr, nullptr, nullptr},
      {"__doc__", get_text<docstring, void*>, nullptr, nullptr, nullptr},
      {"__nb_signature__", get_text<stub, void*>, nullptr, nullptr, nullptr},
      {}};
  // Pickled and copied by name, as Python's own functions are.
  static PyMethodDef methods[] = {
      {"__reduce__", get_text<qualified_name, PyObject*>, METH_NOARGS, nullptr}, {}};
  PyType_Slot slots[] = {
      {Py_tp_members, members},
      {Py_tp_getset, attributes},
      {Py_tp_methods, methods},
      {Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
      {Py_tp_getattro, reinterpret_cast<void*>(get_attribute)},
      {Py_tp_repr, reinterpret_cast<void*>(static_cast<reprfunc>(get_text<representation>))},
      {is_method ? Py_tp_descr_get : 0,
       is_method ? reinterpret_cast<void*>(bind_to_instance) : nullptr},
      {}};
  const auto flags = static_cast<unsigned>(
      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_IMMUTABLETYPE |
      Py_TPFLAGS_DISALLOW_INSTANTIATION | (is_method ? Py_TPFLAGS_METHOD_DESCRIPTOR : 0));
  PyType_Spec spec{is_method ? "tensel._C.method" : "tensel._C.function", sizeof(FunctionObject), 0,
                   flags, slots};
  return checked(PyType_FromSpec(&spec)).release();
}

void add_overload(nb::handle scope, const std::string& name, bool is_operator, Overload overload) {
  Function*& function = registry.functions[{scope.ptr(), name}];
  if (function == nullptr) {
    function = new Function{scope, name, scope.is_type(), is_operator};
    const nb::handle type = function->is_method ? registry.method_type : registry.function_type;
    const nb::object object =
        checked(PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(type.ptr()), 0));
    reinterpret_cast<FunctionObject*>(object.ptr())->vectorcall = vectorcall;
    reinterpret_cast<FunctionObject*>(object.ptr())->function = function;
    nb::setattr(scope, to_python(name), object);
  }
  function->overloads.push_back(std::move(overload));
}

void add_rows(nb::handle scope, std::initializer_list<Definition> table, bool is_operator,
              bool in_place) {
  for (const Definition& row : table) {
    const std::string_view text = row.signature;
    const size_t open = text.find('(');
    for (size_t start = 0, end = 0; start < open; start = end + 1) {
      end = std::min(text.find('|', start), open);
      std::string name(text.substr(start, end - start));
      if (in_place) name.insert(is_operator ? 2 : name.size(), is_operator ? "i" : "_");
      add_overload(scope, name, is_operator, {row.signature + open, row.target, row.doc, in_place});
    }
  }
}

}  // namespace

void prepare_definitions(nb::module_& module) {
  registry.function_type = make_type(false);
  registry.method_type = make_type(true);
  registry.internal = module.inc_ref();
  registry.ops = module.def_submodule("ops", "The functions of `tensel`.").release();
  registry.functional =
      module.def_submodule("functional", "The functions of `tensel.nn.functional`.").release();
}

void define(unsigned placement, std::initializer_list<Definition> table) {
  const auto has = [&](unsigned flags) { return (placement & flags) != 0; };
  if (has(kFunction)) add_rows(registry.ops, table, false, false);
  if (has(kFunctional)) add_rows(registry.functional, table, false, false);
  if (has(kInternal)) add_rows(registry.internal, table, false, false);
  if (has(kMethod | kOperator)) add_rows(known.tensor_type, table, has(kOperator), false);
  if (has(kInPlace)) add_rows(known.tensor_type, table, has(kOperator), true);
}

void define_in(nb::handle scope, std::initializer_list<Definition> table) {
  add_rows(scope, table, false, false);
}

}  // namespace tensel::python
