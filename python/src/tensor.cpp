// The Tensor class: its properties, conversions and Python's protocols.
#include <tensel/autodiff.h>
#include <tensel/ops.h>

#include "bindings.h"

namespace tensel::python {
namespace {

/// `Tensor(2, 3)`, `Tensor([1, 2])`, or another handle to a tensor.
void construct(Tensor* self, const nb::args& arguments) {
  if (arguments.size() == 0) {
    new (self) Tensor(empty({0}));
  } else if (arguments.size() == 1 && is_tensor(arguments[0])) {
    new (self) Tensor(to_tensor(arguments[0]));
  } else if (is_ints(arguments)) {
    new (self) Tensor(empty(to_dims(arguments)));
  } else if (arguments.size() == 1 && is_instance(arguments[0], known.size_type)) {
    new (self) Tensor(empty(to_dims(arguments[0])));
  } else if (arguments.size() == 1) {
    new (self) Tensor(tensor_from_data(arguments[0], float32));
  } else {
    throw TypeError("Tensor: takes sizes or one sequence of values");
  }
}

template <class T>
nb::object nest(const Shape& shape, size_t dim, const T*& values) {
  if (dim == shape.size()) {
    if constexpr (std::is_same_v<T, uint8_t>) return nb::bool_(*values++ != 0);
    return to_python(*values++);
  }
  nb::object list = checked(PyList_New(shape[dim]));
  for (int64_t i = 0; i < shape[dim]; ++i) {
    PyList_SET_ITEM(list.ptr(), i, nest(shape, dim + 1, values).release().ptr());
  }
  return list;
}

template <class T>
nb::object to_list_of(const Tensor& x) {
  const std::vector<T> values = x.to_vector<T>();
  const T* next = values.data();
  return nest(x.shape(), 0, next);
}

nb::object to_list(const Tensor& x) {
  if (is_floating_point(x.dtype())) return to_list_of<double>(x);
  if (x.dtype() == bool_) return to_list_of<uint8_t>(x);
  return x.dtype() == uint64 ? to_list_of<uint64_t>(x) : to_list_of<int64_t>(x);
}

int64_t length(const Tensor& x) {
  if (x.dim() == 0) throw TypeError("a tensor of rank 0 has no length and cannot be iterated");
  return x.size(0);
}

template <DType kDType>
Tensor as_dtype(const Tensor& x) {
  return x.to(kDType);
}

Tensor convert(const Tensor& x, OptionalDType dtype, bool copy) {
  const Tensor result = converted(x, dtype);
  return copy && result.is_same(x) ? x.clone() : result;
}

Tensor reverse_dims(const Tensor& x) {
  Dims order;
  for (int64_t dim = x.dim(); dim-- > 0;) order.push_back(dim);
  return x.permute(order);
}

Tensor deep_copy(const Tensor& x, nb::handle /*memo*/) {
  if (!x.is_leaf()) {
    throw GradientError("deepcopy: only a leaf can be copied; call detach() on a computed tensor");
  }
  const Tensor copy = as_leaf(x.detach().clone(), x.requires_grad());
  if (x.grad().defined()) copy.set_grad(x.grad().detach().clone());
  return copy;
}

nb::object reduce_for_pickle(const Tensor& x) {
  const auto size = static_cast<Py_ssize_t>(x.numel() * element_size(x.dtype()));
  const nb::object bytes = checked(PyBytes_FromStringAndSize(nullptr, size));
  x.copy_to_host(PyBytes_AS_STRING(bytes.ptr()), x.dtype());
  return nb::make_tuple(
      nb::module_::import_("tensel._C").attr("unpickle_tensor"),
      nb::make_tuple(bytes, to_python(x.dtype()), to_python(x.shape()), x.requires_grad()));
}

Tensor unpickle(nb::handle data, DType dtype, const Shape& shape, bool requires_grad) {
  char* bytes = nullptr;
  Py_ssize_t size = 0;
  if (PyBytes_AsStringAndSize(data.ptr(), &bytes, &size) != 0) throw nb::python_error();
  const size_t count = static_cast<size_t>(size) / element_size(dtype);
  return as_leaf(copy_from_host(bytes, count, dtype, shape), requires_grad);
}

struct Property {
  const char* name;
  const char* annotation;
  nb::object (*get)(const Tensor&);
  const char* doc;
  void (*set)(const Tensor&, nb::handle) = nullptr;
};

const Tensor& required_tensor(nb::handle value, const char* property) {
  if (!is_tensor(value)) {
    throw TypeError(std::string(property) + " must be a tensor, got " + class_name(value));
  }
  return to_tensor(value);
}

constexpr Property kProperties[] = {
    {"shape", "Size", [](const Tensor& x) { return to_size(x.shape()); },
     "The size of each dimension."},
    {"dtype", "_dtype", [](const Tensor& x) { return to_python(x.dtype()); },
     "The type of the elements."},
    {"device", "_device", [](const Tensor&) { return nb::borrow(known.cpu); }, "The CPU."},
    {"is_cpu", "_bool", [](const Tensor&) { return to_python(true); }, "True."},
    {"is_cuda", "_bool", [](const Tensor&) { return to_python(false); }, "False."},
    {"ndim", "_int", [](const Tensor& x) { return to_python(x.dim()); },
     "The number of dimensions."},
    {"itemsize", "_int", [](const Tensor& x) { return to_python(element_size(x.dtype())); },
     "The bytes of one element."},
    {"nbytes", "_int",
     [](const Tensor& x) { return to_python(x.numel() * element_size(x.dtype())); },
     "The bytes of all elements."},
    {"T", "Tensor", [](const Tensor& x) { return to_python(reverse_dims(x)); },
     "A view with the dimensions reversed."},
    {"mT", "Tensor", [](const Tensor& x) { return to_python(x.transpose(-2, -1)); },
     "A view with the last two dimensions swapped."},
    {"is_leaf", "_bool", [](const Tensor& x) { return to_python(x.is_leaf()); },
     "True unless a recorded operation produced the tensor."},
    {"requires_grad", "_bool", [](const Tensor& x) { return to_python(x.requires_grad()); },
     "Whether operations on the tensor are recorded for differentiation.",
     [](const Tensor& x, nb::handle value) {
       if (!is_bool(value))
         throw TypeError("requires_grad must be a bool, got " + class_name(value));
       x.requires_grad_(to_bool(value));
     }},
    {"grad", "Tensor | None", [](const Tensor& x) { return to_python(x.grad()); },
     "The sum of this leaf's gradients so far, or None.",
     [](const Tensor& x, nb::handle value) {
       x.set_grad(value.is_none() ? Tensor() : required_tensor(value, "grad"));
     }},
    {"data", "Tensor", [](const Tensor& x) { return to_python(x.detach()); },
     "The same memory with no history. Assigning makes the tensor use other memory.",
     [](const Tensor& x, nb::handle value) { x.set_data(required_tensor(value, "data")); }},
};

void define_properties(nb::class_<Tensor>& type) {
  for (const Property& property : kProperties) {
    const std::string start = std::string("def ") + property.name + "(self";
    const std::string getter = start + ") -> " + property.annotation;
    const std::string setter = start + ", value: " + property.annotation + ", /) -> None";
    if (property.set == nullptr) {
      type.def_prop_ro(property.name, property.get, nb::sig(getter.c_str()), property.doc);
    } else {
      type.def_prop_rw(property.name, property.get, property.set,
                       nb::for_getter(nb::sig(getter.c_str())), nb::for_getter(property.doc),
                       nb::for_setter(nb::sig(setter.c_str())),
                       nb::for_setter(nb::arg("value").none()));
    }
  }
}

void define_queries() {
  define(kFunction | kMethod,
         {
             {"numel(input) -> _int", [](const Tensor& x) { return x.numel(); },
              "The number of elements."},
             {"is_floating_point(input) -> _bool",
              [](const Tensor& x) { return is_floating_point(x.dtype()); },
              "Whether the dtype is a floating-point one."},
             {"clone(input)", [](const Tensor& x) { return x.clone(); },
              "A differentiable copy with memory of its own."},
             {"detach(input)", [](const Tensor& x) { return x.detach(); },
              "The same memory with no history."},
         });
  define(
      kMethod,
      {
          {"size(input, dim) -> _int", [](const Tensor& x, int64_t dim) { return x.size(dim); },
           "The size of one dimension."},
          {"size(input, dim: None=None) -> Size",
           [](const Tensor& x, OptionalInt) { return to_size(x.shape()); }, "The shape."},
          {"stride(input, dim) -> _int", [](const Tensor& x, int64_t dim) { return x.stride(dim); },
           "The step, in elements, along one dimension."},
          {"stride(input) -> tuple[_int, ...]", [](const Tensor& x) { return x.strides(); },
           "The step along each dimension. Steps may be zero or negative."},
          {"dim|ndimension(input) -> _int", [](const Tensor& x) { return x.dim(); },
           "The number of dimensions."},
          {"nelement(input) -> _int", [](const Tensor& x) { return x.numel(); },
           "The number of elements."},
          {"element_size(input) -> _int", [](const Tensor& x) { return element_size(x.dtype()); },
           "The bytes of one element."},
          {"is_contiguous(input) -> _bool", [](const Tensor& x) { return x.is_contiguous(); },
           "Whether the elements lie in row-major order with no gaps."},
          {"is_writable(input) -> _bool", [](const Tensor& x) { return x.is_writable(); },
           "False for a tensor on read-only memory."},
          {"data_ptr(input) -> _int",
           [](const Tensor& x) {
             return reinterpret_cast<uintptr_t>(x.is_writable() ? x.data_ptr()
                                                                : x.const_data_ptr());
           },
           "The address of the first element."},
          {"item(input) -> Any", [](const Tensor& x) { return x.item(); },
           "The value of a tensor of one element, as a Python number."},
          {"tolist(input) -> Any", to_list, "The values as nested lists of Python numbers."},
      });
}

void define_conversions() {
  define(
      kMethod,
      {
          {"to(input, dtype, non_blocking=False, copy=False)",
           [](const Tensor& x, DType dtype, bool, bool copy) { return convert(x, dtype, copy); },
           "Converts to `dtype`. Returns the tensor itself if it fits and `copy` is false."},
          {"to(input, device=None, dtype=None, non_blocking=False, copy=False)",
           [](const Tensor& x, Cpu, OptionalDType dtype, bool, bool copy) {
             return convert(x, dtype, copy);
           },
           "The same with a device. Copies on the CPU always finish before they return."},
          {"to(input, other, non_blocking=False, copy=False)",
           [](const Tensor& x, const Tensor& other, bool, bool copy) {
             return convert(x, other.dtype(), copy);
           },
           "Converts to the dtype of `other`."},
          {"type(input, dtype)",
           [](const Tensor& x, nb::handle type) {
             return x.to(to_dtype(nb::getattr(type, "dtype", type)));
           },
           "Converts to a dtype, or to that of `LongTensor` or its kin."},
          {"type_as(input, other)",
           [](const Tensor& x, const Tensor& other) { return x.to(other.dtype()); },
           "Converts to the dtype of `other`."},
          {"cpu(input)", identity, "The tensor itself."},
          {"contiguous(input)", [](const Tensor& x) { return x.contiguous(); },
           "The tensor itself if it is contiguous, or else a copy that is."},
          {"bool(input)", as_dtype<bool_>, "Converts to bool."},
          {"byte(input)", as_dtype<uint8>, "Converts to uint8."},
          {"char(input)", as_dtype<int8>, "Converts to int8."},
          {"short(input)", as_dtype<int16>, "Converts to int16."},
          {"int(input)", as_dtype<int32>, "Converts to int32."},
          {"long(input)", as_dtype<int64>, "Converts to int64."},
          {"half(input)", as_dtype<float16>, "Converts to float16."},
          {"bfloat16(input)", as_dtype<bfloat16>, "Converts to bfloat16."},
          {"float(input)", as_dtype<float32>, "Converts to float32."},
          {"double(input)", as_dtype<float64>, "Converts to float64."},
          {"copy_(input, src, non_blocking=False)",
           [](const Tensor& x, const Tensor& source, bool) { return x.copy_(source); },
           "Overwrites the tensor with `src`, broadcast and converted."},
          {"fill_(input, value)",
           [](const Tensor& x, const Operand& value) {
             if (!value.tensor.defined()) return x.fill_(value.scalar);
             if (value.tensor.dim() == 0) return x.copy_(value.tensor);
             throw ShapeError("fill_: the value must have rank 0, got " +
                              to_string(value.tensor.shape()));
           },
           "Sets every element to `value`."},
          {"zero_(input)", [](const Tensor& x) { return x.zero_(); }, "Sets every element to 0."},
      });
}

void define_protocols() {
  define(kInternal, {{"unpickle_tensor(data: bytes, dtype, shape, requires_grad)", unpickle}});
  define(kMethod,
         {
             {"__repr__(input) -> str", [](const Tensor& x) { return to_string(x); }},
             {"__format__(input, format_spec: str) -> str",
              [](nb::handle self, nb::handle spec) {
                const Tensor& x = required_tensor(self, "self");
                const nb::object value = x.dim() == 0 ? to_python(x.item()) : nb::repr(self);
                return checked(PyObject_Format(value.ptr(), spec.ptr()));
              }},
             {"__len__(input) -> _int", length},
             {"__iter__(input) -> Iterator[Tensor]",
              [](const Tensor& x) -> nb::object {
                return nb::iter(to_python(length(x) == 0 ? std::vector<Tensor>() : unbind(x)));
              }},
             {"__reversed__(input)", [](const Tensor& x) { return x.dim() == 0 ? x : flip(x, 0); }},
             {"__contains__(input, element) -> _bool",
              [](const Tensor& x, const TensorOrScalar& element) {
                return any(eq(x, element)).item<bool>();
              }},
             {"__bool__(input) -> _bool", [](const Tensor& x) { return x.item<bool>(); }},
             {"__float__(input) -> _float", [](const Tensor& x) { return x.item<double>(); }},
             {"__int__(input) -> _int",
              [](const Tensor& x) { return checked(PyNumber_Long(to_python(x.item()).ptr())); }},
             {"__index__(input) -> _int",
              [](const Tensor& x) {
                if (is_floating_point(x.dtype()) || x.numel() != 1) {
                  throw TypeError("only an integer tensor of one element can be an index, got " +
                                  std::string(to_string(x.dtype())) + " " + to_string(x.shape()));
                }
                return checked(PyNumber_Long(to_python(x.item()).ptr()));
              }},
             {"__copy__(input)",
              [](const Tensor& x) { return as_leaf(x.detach(), x.requires_grad()); }},
             {"__deepcopy__(input, memo)", deep_copy},
             {"__reduce__(input) -> tuple[Any, ...]", reduce_for_pickle},
         });
}

}  // namespace

void bind_tensor(nb::module_& module) {
  static const PyType_Slot kSlots[] = {
      {Py_bf_getbuffer, reinterpret_cast<void*>(get_tensor_buffer)}, {}};
  nb::class_<Tensor> type(
      module, "Tensor", "A strided n-dimensional array that can be differentiated.",
      nb::type_slots(kSlots), nb::pooled(), nb::dynamic_attr(), nb::is_weak_referenceable());
  known.tensor_type = type.inc_ref();
  prepare_definitions(module);

  type.def("__init__", construct, nb::sig("def __init__(self, *args: Any) -> None"),
           "A float32 tensor of the given sizes or values, or another handle to a tensor.");
  // Makes NumPy leave `array + tensor` to the tensor.
  type.attr("__array_priority__") = 1000;
  define_properties(type);
  define_queries();
  define_conversions();
  define_protocols();
}

}  // namespace tensel::python
