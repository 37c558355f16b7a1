#include "convert.h"

#include <algorithm>

#include "bindings.h"

namespace tensel::python {

KnownObjects known;

namespace {

/// Converts each item of a list or tuple, or else the object itself.
template <class Container, class Item>
Container convert_items(nb::handle object, Item (*convert)(nb::handle)) {
  Container values;
  if (!is_sequence(object)) {
    values.push_back(convert(object));
    return values;
  }
  // Converting a tensor may release the GIL, so a list can change meanwhile.
  for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(object.ptr()); ++i) {
    values.push_back(convert(nb::borrow(PySequence_Fast_GET_ITEM(object.ptr(), i))));
  }
  return values;
}

bool has_slot(nb::handle object, unaryfunc PyNumberMethods::* slot) {
  const PyNumberMethods* methods = Py_TYPE(object.ptr())->tp_as_number;
  return methods != nullptr && methods->*slot != nullptr;
}

std::optional<DType> find_dtype(nb::handle object) {
  for (size_t i = 0; i < std::size(known.dtypes); ++i) {
    if (object.is(known.dtypes[i])) return static_cast<DType>(i);
  }
  const auto* type = reinterpret_cast<const PyTypeObject*>(object.ptr());
  if (type == &PyFloat_Type) return float64;
  if (type == &PyLong_Type) return int64;
  if (type == &PyBool_Type) return bool_;
  return std::nullopt;
}

}  // namespace

void find_known_objects() {
  const auto find = [](const char* module, const char* name) {
    return nb::object(nb::module_::import_(module).attr(name)).release();
  };
  known.size_type = find("tensel._types", "Size");
  known.device_type = find("tensel._types", "device");
  known.values_and_indices_type = find("tensel._types", "ValuesAndIndices");
  known.numpy_array_type = find("numpy", "ndarray");
  known.numpy_scalar_type = find("numpy", "number");
  known.numpy_bool_type = find("numpy", "bool_");
  known.numpy_asarray = find("numpy", "asarray");
  known.cpu = known.device_type("cpu").release();
  const nb::handle dtypes = find("tensel._types", "DTYPES");
  for (size_t i = 0; i < std::size(known.dtypes); ++i) {
    const std::string name(to_string(static_cast<DType>(i)));
    known.dtypes[i] = nb::object(dtypes[name.c_str()]).release();
  }
}

nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

std::shared_ptr<PyObject> keep(nb::handle object) {
  return {object.inc_ref().ptr(), [](PyObject* kept) {
            if (!Py_IsInitialized()) return;
            const nb::gil_scoped_acquire gil;
            Py_DECREF(kept);
          }};
}

std::string class_name(nb::handle object) { return to_str(object.type().attr("__name__")); }

bool all_items(nb::handle object, bool (*accepts)(nb::handle)) {
  if (!is_sequence(object)) return false;
  PyObject* const* items = PySequence_Fast_ITEMS(object.ptr());
  return std::all_of(items, items + PySequence_Fast_GET_SIZE(object.ptr()), accepts);
}

bool is_bool(nb::handle object) {
  return PyBool_Check(object.ptr()) || is_instance(object, known.numpy_bool_type);
}

bool is_int(nb::handle object) {
  if (PyLong_Check(object.ptr())) return !PyBool_Check(object.ptr());
  if (is_tensor(object)) {
    return to_tensor(object).numel() == 1 && is_integer(to_tensor(object).dtype());
  }
  return is_instance(object, known.numpy_scalar_type) &&
         has_slot(object, &PyNumberMethods::nb_index);
}

bool is_number(nb::handle object) {
  if (PyFloat_Check(object.ptr()) || PyLong_Check(object.ptr()) || is_bool(object)) return true;
  if (!is_instance(object, known.numpy_scalar_type)) return false;
  return !nb::hasattr(object, "__complex__");
}

bool is_scalar(nb::handle object) {
  if (!is_tensor(object)) return is_number(object);
  return to_tensor(object).dim() == 0 && !to_tensor(object).requires_grad();
}

bool is_operand(nb::handle object) {
  return is_tensor(object) || is_number(object) || is_instance(object, known.numpy_array_type);
}

bool is_ints(nb::handle object) { return all_items(object, is_int) || is_int(object); }
bool is_reals(nb::handle object) { return all_items(object, is_scalar) || is_scalar(object); }
bool is_tensors(nb::handle object) { return all_items(object, is_tensor); }
bool is_optional_tensors(nb::handle object) {
  return all_items(object, [](nb::handle item) { return item.is_none() || is_tensor(item); });
}
bool is_dtype(nb::handle object) { return find_dtype(object).has_value(); }
bool is_device(nb::handle object) {
  return is_str(object) || is_instance(object, known.device_type);
}
bool is_str(nb::handle object) { return PyUnicode_Check(object.ptr()); }
bool is_callable(nb::handle object) { return PyCallable_Check(object.ptr()) != 0; }

OptionalTensor to_optional_tensor(nb::handle object) {
  if (object.is_none()) return {};
  if (!is_tensor(object)) throw TypeError("expected a tensor, got " + class_name(object));
  return {to_tensor(object)};
}

bool to_bool(nb::handle object) { return PyObject_IsTrue(object.ptr()) == 1; }

int64_t to_int(nb::handle object) {
  const int64_t value = PyLong_AsLongLong(object.ptr());
  if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return value;
}

double to_real(nb::handle object) {
  const double value = PyFloat_AsDouble(object.ptr());
  if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return value;
}

Scalar to_scalar(nb::handle object) {
  if (PyFloat_Check(object.ptr())) return PyFloat_AS_DOUBLE(object.ptr());
  if (is_bool(object)) return to_bool(object);
  if (is_tensor(object)) return to_tensor(object).item();
  if (!has_slot(object, &PyNumberMethods::nb_index)) return to_real(object);

  const nb::object integer = checked(PyNumber_Index(object.ptr()));
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(integer.ptr(), &overflow);
  if (overflow == 0) return value;
  const uint64_t large = PyLong_AsUnsignedLongLong(integer.ptr());
  if (PyErr_Occurred() == nullptr) return large;
  PyErr_Clear();
  throw ValueError("an integer must fit in 64 bits, got " + to_str(nb::repr(integer)));
}

std::vector<std::string> to_names(nb::handle names) {
  std::vector<std::string> list;
  for (const nb::handle name : names) {
    if (!is_str(name)) throw TypeError("a name must be a string, got " + class_name(name));
    list.push_back(to_str(name));
  }
  return list;
}

Operand to_operand(nb::handle object) {
  if (is_tensor(object)) return {to_tensor(object), {}};
  if (is_number(object)) return {{}, to_scalar(object)};
  return {tensor_from_data(object), {}};
}

IntList to_dims(nb::handle object) { return convert_items<IntList>(object, to_int); }
Axes to_axes(nb::handle object) { return object.is_none() ? Axes{} : Axes{to_dims(object)}; }
std::vector<int64_t> to_ints(nb::handle object) {
  return convert_items<std::vector<int64_t>>(object, to_int);
}
std::vector<double> to_reals(nb::handle object) {
  return convert_items<std::vector<double>>(object, to_real);
}
OptionalTensors to_tensors(nb::handle object) {
  return convert_items<OptionalTensors>(object, to_optional_tensor);
}

DType to_dtype(nb::handle object) {
  const OptionalDType dtype = find_dtype(object);
  if (!dtype) throw TypeError("expected a dtype, got " + class_name(object));
  return *dtype;
}

Cpu to_cpu(nb::handle object) {
  // Only the CPU can be constructed, so this is the check.
  if (is_str(object)) known.device_type(object);
  return {};
}

std::string to_str(nb::handle object) {
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(object.ptr(), &size);
  if (text == nullptr) throw nb::python_error();
  return {text, static_cast<size_t>(size)};
}

size_t to_choice(nb::handle object, const char* what, std::initializer_list<const char*> choices) {
  size_t position = 0;
  for (const char* choice : choices) {
    if (PyUnicode_CompareWithASCIIString(object.ptr(), choice) == 0) return position;
    ++position;
  }
  std::string message = std::string(what) + " must be one of ";
  for (const char* choice : choices) message.append("'").append(choice).append("', ");
  throw ValueError(message + "got " + to_str(nb::repr(object)));
}

nb::object to_python(Tensor tensor) {
  if (!tensor.defined()) return nb::none();
  nb::object object = nb::inst_alloc(known.tensor_type);
  if (!object.is_valid()) throw nb::python_error();
  new (nb::inst_ptr<Tensor>(object)) Tensor(std::move(tensor));
  nb::inst_mark_ready(object);
  return object;
}

nb::object to_python(const std::vector<Tensor>& tensors) {
  nb::object tuple = checked(PyTuple_New(static_cast<Py_ssize_t>(tensors.size())));
  for (size_t i = 0; i < tensors.size(); ++i) {
    PyTuple_SET_ITEM(tuple.ptr(), i, to_python(tensors[i]).release().ptr());
  }
  return tuple;
}

nb::object to_python(const Dims& dims) {
  nb::object tuple = checked(PyTuple_New(static_cast<Py_ssize_t>(dims.size())));
  for (size_t i = 0; i < dims.size(); ++i) {
    PyTuple_SET_ITEM(tuple.ptr(), i, checked(PyLong_FromLongLong(dims[i])).release().ptr());
  }
  return tuple;
}

namespace {

/// `tuple.__new__(type, items)`, which runs no Python code.
nb::object as_tuple_subclass(nb::handle type, const nb::object& items) {
  return checked(PyTuple_Type.tp_new(reinterpret_cast<PyTypeObject*>(type.ptr()),
                                     nb::make_tuple(items).ptr(), nullptr));
}

}  // namespace

nb::object to_size(const Shape& shape) {
  return as_tuple_subclass(known.size_type, to_python(shape));
}

nb::object to_python(const ValuesAndIndices& pair) {
  return as_tuple_subclass(known.values_and_indices_type,
                           nb::make_tuple(to_python(pair.values), to_python(pair.indices)));
}

nb::object to_python(const Scalar& scalar) {
  switch (scalar.dtype()) {
    case bool_: return nb::bool_(scalar.to<bool>());
    case uint64: return checked(PyLong_FromUnsignedLongLong(scalar.to<uint64_t>()));
    case int64: return checked(PyLong_FromLongLong(scalar.to<int64_t>()));
    default: return checked(PyFloat_FromDouble(scalar.to<double>()));
  }
}

nb::object to_python(DType dtype) { return nb::borrow(known.dtypes[static_cast<size_t>(dtype)]); }

nb::object to_python(const std::string& text) {
  return checked(
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace"));
}

}  // namespace tensel::python
