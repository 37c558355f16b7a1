// Sharing memory with other libraries, through DLPack and the buffer protocol.
#include <nanobind/ndarray.h>
#include <tensel/ops.h>

#include <algorithm>

#include "bindings.h"

namespace tensel::python {
namespace {

nb::dlpack::dtype to_dlpack(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  Code code = is_signed(dtype) ? Code::Int : Code::UInt;
  if (dtype == bool_) code = Code::Bool;
  if (is_floating_point(dtype)) code = dtype == bfloat16 ? Code::Bfloat : Code::Float;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * element_size(dtype)), 1};
}

OptionalDType from_dlpack(nb::dlpack::dtype foreign) {
  for (size_t i = 0; i < std::size(known.dtypes); ++i) {
    if (to_dlpack(static_cast<DType>(i)) == foreign) return static_cast<DType>(i);
  }
  return std::nullopt;
}

/// Undefined if a tensor cannot describe the array's memory.
template <class... Constraints>
Tensor try_import_as(nb::handle source, bool read_only) {
  using Array = nb::ndarray<nb::device::cpu, Constraints...>;
  const auto array = std::make_shared<Array>();
  if (!nb::try_cast(source, *array, false) || !array->is_valid()) return {};
  const OptionalDType dtype = from_dlpack(array->dtype());
  void* data = const_cast<void*>(static_cast<const void*>(array->data()));
  if (!dtype || reinterpret_cast<uintptr_t>(data) % element_size(*dtype) != 0) return {};
  const Shape shape = std::span(array->shape_ptr(), array->ndim());
  if (array->size() == 0) return empty(shape, *dtype);
  const Dims strides = std::span(array->stride_ptr(), array->ndim());
  return from_blob(data, shape, *dtype,
                   {.strides = strides, .owner = array, .read_only = read_only});
}

Tensor try_import(nb::handle source) {
  const Tensor writable = try_import_as<>(source, false);
  return writable.defined() ? writable : try_import_as<nb::ro>(source, true);
}

[[noreturn]] void throw_not_importable(nb::handle source) {
  std::string what = class_name(source);
  if (nb::hasattr(source, "dtype"))
    what += " of " + to_str(checked(PyObject_Str(source.attr("dtype").ptr())));
  throw TypeError(
      "an array must be on the CPU, need no gradient, have one of Tensel's dtypes and, to be "
      "shared, be aligned and in native byte order, got " +
      what);
}

template <class Framework, class... Constraints>
nb::object export_as(const Tensor& x, void* data) {
  // A second tensor keeps the memory alive even if `x` is later given other data.
  const nb::object owner = to_python(x.detach());
  const std::vector<size_t> shape(x.shape().begin(), x.shape().end());
  static double nothing = 0;  // Consumers take a null address for a failure.
  return nb::ndarray<Framework, Constraints...>(data == nullptr ? &nothing : data, shape.size(),
                                                shape.data(), owner, x.strides().begin(),
                                                to_dlpack(x.dtype()), nb::device::cpu::value)
      .cast(nb::rv_policy::reference);
}

/// An object with DLPack and the buffer protocol on the memory of `x`.
nb::object export_array(const Tensor& x, const char* operation) {
  if (x.requires_grad()) {
    throw GradientError(std::string(operation) +
                        ": the tensor requires a gradient; call detach() on it first");
  }
  if (x.is_writable()) return export_as<nb::array_api>(x, x.data_ptr());
  return export_as<nb::array_api, nb::ro>(x, const_cast<void*>(x.const_data_ptr()));
}

nb::object to_numpy(const Tensor& x, bool force) {
  if (x.dtype() == bfloat16) throw TypeError("numpy: NumPy has no bfloat16; call float() first");
  return known.numpy_asarray(export_array(force ? x.detach() : x, "numpy"));
}

nb::object to_array(const Tensor& x, nb::handle dtype, std::optional<bool> copy) {
  const nb::object shared = to_numpy(x, false);
  nb::object array = shared.attr("astype")(dtype.is_none() ? shared.attr("dtype") : dtype,
                                           nb::arg("copy") = copy.value_or(false));
  if (copy == false && !array.is(shared)) throw ValueError("__array__: that dtype needs a copy");
  return array;
}

nb::object to_capsule(const Tensor& x, nb::handle stream, nb::handle max_version,
                      nb::handle dl_device, std::optional<bool> copy) {
  if (!stream.is_none() && !stream.equal(nb::int_(-1))) {
    throw ValueError("__dlpack__: the CPU has no streams");
  }
  // Before version 1 DLPack has no read-only flag, and PyTorch cannot take negative strides.
  const bool must_copy =
      (!x.is_writable() && max_version.is_none()) ||
      std::ranges::any_of(x.strides(), [](int64_t stride) { return stride < 0; });
  const bool copies = copy.value_or(must_copy);
  if (!copies && !x.is_writable() && max_version.is_none()) {
    PyErr_SetString(PyExc_BufferError,
                    "__dlpack__: a read-only tensor needs max_version or a copy");
    throw nb::python_error();
  }
  const Tensor source = copies ? empty(x.shape(), x.dtype()).copy_(x) : x;
  return export_array(source, "__dlpack__")
      .attr("__dlpack__")(nb::arg("max_version") = max_version, nb::arg("dl_device") = dl_device);
}

}  // namespace

Tensor import_array(nb::handle array) {
  if (nb::getattr(array, "requires_grad", nb::none()).is(Py_True)) throw_not_importable(array);
  Tensor tensor = try_import(array);
  if (!tensor.defined()) throw_not_importable(array);
  return tensor;
}

Tensor import_or_copy_array(nb::handle array) {
  Tensor tensor = try_import(array);
  if (!tensor.defined() && is_instance(array, known.numpy_array_type)) {
    const nb::object native = array.attr("dtype").attr("newbyteorder")("=");
    tensor = try_import(array.attr("astype")(native, "C"));
  }
  if (!tensor.defined()) throw_not_importable(array);
  return tensor;
}

int get_tensor_buffer(PyObject* self, Py_buffer* view, int flags) {
  view->obj = nullptr;
  const nb::object array =
      nb::steal(guarded([&] { return export_array(to_optional_tensor(self), "buffer"); }));
  return array.is_valid() ? PyObject_GetBuffer(array.ptr(), view, flags) : -1;
}

void bind_exchange() {
  define(kFunction,
         {
             {"from_numpy(ndarray: NDArray[Any])",
              [](nb::handle array) {
                if (!is_instance(array, known.numpy_array_type)) {
                  throw TypeError("from_numpy: expected a NumPy array, got " + class_name(array));
                }
                return import_array(array);
              },
              "A tensor on the memory of the array, read-only if the array is."},
             {"from_dlpack(ext_tensor)", import_array,
              "A tensor on the memory of an object with `__dlpack__`, or of a DLPack capsule."},
         });
  define(
      kMethod,
      {
          {"numpy(input, *, force=False) -> NDArray[Any]", to_numpy,
           "A NumPy array on the tensor's memory. `force` detaches the tensor first."},
          {"__array__(input, dtype=None, copy=None) -> NDArray[Any]", to_array},
          {"__dlpack__(input, *, stream=None, max_version=None, dl_device=None, copy=None) -> Any",
           to_capsule},
          {"__dlpack_device__(input) -> tuple[_int, _int]",
           [](const Tensor&) { return Dims{nb::device::cpu::value, 0}; }},
      });
}

}  // namespace tensel::python
