// Conversions between Python objects and the types of Tensel's API.
#pragma once

#include <nanobind/nanobind.h>
#include <tensel/ops/reduction.h>
#include <tensel/tensor.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace tensel::python {

namespace nb = nanobind;

/// Python objects that the bindings use on most calls. They are never released.
struct KnownObjects {
  nb::handle tensor_type;
  nb::handle size_type;
  nb::handle device_type;
  nb::handle values_and_indices_type;
  nb::handle numpy_array_type;
  nb::handle numpy_scalar_type;
  nb::handle numpy_bool_type;
  nb::handle numpy_asarray;
  nb::handle cpu;
  nb::handle dtypes[static_cast<size_t>(float64) + 1];
};
extern KnownObjects known;
/// Fills all of `known` but the tensor type.
void find_known_objects();

/// Owns a new reference that the C API returned, or throws the error that it set.
nb::object checked(PyObject* result);
/// A reference that any thread may drop, with or without the GIL.
std::shared_ptr<PyObject> keep(nb::handle object);
std::string class_name(nb::handle object);
inline bool is_instance(nb::handle object, nb::handle type) {
  return PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(type.ptr()));
}

/// A tensor or None.
struct OptionalTensor : Tensor {};
/// Tensors, any of which may be None.
struct OptionalTensors : std::vector<Tensor> {};
/// One dimension, several, or None for all.
struct Axes : IntList {};
/// A `device` argument, which must name the CPU or be None.
struct Cpu {};
struct Callable : nb::handle {};
/// A tensor or a number, held for as long as a TensorOrScalar borrows it.
struct Operand {
  Tensor tensor;
  Scalar scalar;
  operator TensorOrScalar() const {
    return tensor.defined() ? TensorOrScalar(tensor) : TensorOrScalar(scalar);
  }
};

// Each `to_` function takes what the matching `is_` function accepts.

inline bool is_anything(nb::handle) { return true; }
inline bool is_tensor(nb::handle object) {
  return is_instance(object, known.tensor_type) && nb::inst_ready(object);
}
inline bool is_sequence(nb::handle object) {
  return PyTuple_Check(object.ptr()) || PyList_Check(object.ptr());
}
/// Whether it is a list or tuple of items that are all accepted.
bool all_items(nb::handle object, bool (*accepts)(nb::handle));
bool is_bool(nb::handle object);
/// Not a bool. A NumPy integer and an integer tensor of one element count.
bool is_int(nb::handle object);
/// A Python or NumPy number.
bool is_number(nb::handle object);
/// A number, or a tensor of rank 0 that needs no gradient.
bool is_scalar(nb::handle object);
bool is_operand(nb::handle object);
bool is_ints(nb::handle object);
bool is_reals(nb::handle object);
bool is_tensors(nb::handle object);
bool is_optional_tensors(nb::handle object);
bool is_dtype(nb::handle object);
bool is_device(nb::handle object);
bool is_str(nb::handle object);
bool is_callable(nb::handle object);

inline nb::handle to_handle(nb::handle object) { return object; }
inline const Tensor& to_tensor(nb::handle object) { return *nb::inst_ptr<Tensor>(object); }
OptionalTensor to_optional_tensor(nb::handle object);
bool to_bool(nb::handle object);
int64_t to_int(nb::handle object);
double to_real(nb::handle object);
Scalar to_scalar(nb::handle object);
Operand to_operand(nb::handle object);
IntList to_dims(nb::handle object);
Axes to_axes(nb::handle object);
std::vector<int64_t> to_ints(nb::handle object);
std::vector<double> to_reals(nb::handle object);
OptionalTensors to_tensors(nb::handle object);
DType to_dtype(nb::handle object);
Cpu to_cpu(nb::handle object);
std::string to_str(nb::handle object);
std::vector<std::string> to_names(nb::handle names);
inline Callable to_callable(nb::handle object) { return {object}; }
/// The position of a string among `choices`. `what` names the argument in the error.
size_t to_choice(nb::handle object, const char* what, std::initializer_list<const char*> choices);

/// An undefined tensor gives None.
nb::object to_python(Tensor tensor);
/// A tuple.
nb::object to_python(const std::vector<Tensor>& tensors);
nb::object to_python(const ValuesAndIndices& pair);
/// A tuple.
nb::object to_python(const Dims& dims);
nb::object to_python(const Scalar& scalar);
nb::object to_python(DType dtype);
nb::object to_python(const std::string& text);
inline nb::object to_python(nb::object object) { return object; }
nb::object to_size(const Shape& shape);

struct ArgumentType {
  /// As the stubs spell it.
  const char* annotation;
  bool (*accepts)(nb::handle);
  bool accepts_none = false;
};

template <class Result>
struct Conversion {
  ArgumentType type;
  Result (*convert)(nb::handle);
};
template <class Result>
Conversion(ArgumentType, Result (*)(nb::handle)) -> Conversion<Result>;

/// How a parameter of type `T` is filled from Python.
template <class T>
inline constexpr auto kConversion = nullptr;

#define TENSEL_CONVERSION(Type, convert, ...) \
  template <>                                 \
  inline constexpr auto kConversion<Type> = Conversion(ArgumentType{__VA_ARGS__}, convert)

TENSEL_CONVERSION(nb::handle, to_handle, "Any", is_anything);
TENSEL_CONVERSION(Tensor, to_tensor, "Tensor", is_tensor);
TENSEL_CONVERSION(OptionalTensor, to_optional_tensor, "Tensor", is_tensor, true);
TENSEL_CONVERSION(bool, to_bool, "_bool", is_bool);
TENSEL_CONVERSION(int64_t, to_int, "_int", is_int);
TENSEL_CONVERSION(double, to_real, "_float", is_scalar);
TENSEL_CONVERSION(Scalar, to_scalar, "_float", is_scalar);
TENSEL_CONVERSION(TensorOrScalar, to_operand, "Tensor | _float", is_operand);
TENSEL_CONVERSION(Operand, to_operand, "Tensor | _float", is_operand);
TENSEL_CONVERSION(Dims, to_dims, "_int | Sequence[_int]", is_ints);
TENSEL_CONVERSION(IntList, to_dims, "_int | Sequence[_int]", is_ints);
TENSEL_CONVERSION(Axes, to_axes, "_int | Sequence[_int]", is_ints, true);
TENSEL_CONVERSION(std::vector<int64_t>, to_ints, "_int | Sequence[_int]", is_ints);
TENSEL_CONVERSION(std::vector<double>, to_reals, "_float | Sequence[_float]", is_reals);
TENSEL_CONVERSION(std::vector<Tensor>, to_tensors, "Sequence[Tensor]", is_tensors);
TENSEL_CONVERSION(OptionalTensors, to_tensors, "Sequence[Tensor | None]", is_optional_tensors);
TENSEL_CONVERSION(DType, to_dtype, "_dtype", is_dtype);
TENSEL_CONVERSION(Cpu, to_cpu, "_device | str", is_device, true);
TENSEL_CONVERSION(std::string, to_str, "str", is_str);
TENSEL_CONVERSION(Callable, to_callable, "Callable[..., Any]", is_callable);

template <class T>
std::optional<T> to_optional(nb::handle object) {
  if (object.is_none()) return std::nullopt;
  return kConversion<T>.convert(object);
}
template <class T>
inline constexpr auto kConversion<std::optional<T>> =
    Conversion(ArgumentType{kConversion<T>.type.annotation, kConversion<T>.type.accepts, true},
               to_optional<T>);

// The same for a class that nanobind binds.

template <class T>
bool is_bound(nb::handle object) {
  return nb::isinstance<T>(object) && nb::inst_ready(object);
}
template <class T>
T& to_bound(nb::handle object) {
  return *nb::inst_ptr<T>(object);
}

using OptionalDType = std::optional<DType>;
using OptionalInt = std::optional<int64_t>;
using OptionalReal = std::optional<double>;

}  // namespace tensel::python
