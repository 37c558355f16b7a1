// Loaded ONNX models.
#include <tensel/onnx/model.h>
#include <tensel/ops/creation.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "bindings.h"
#include "paths.h"
#include "state.h"

namespace tensel::python {

TENSEL_CONVERSION(onnx::Model, to_bound<onnx::Model>, "OnnxModel", is_bound<onnx::Model>);

namespace {

/// The memory of an object with the buffer protocol, until the end of the scope.
class Buffer {
 public:
  Buffer() = default;
  ~Buffer() { PyBuffer_Release(&view); }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  bool open(nb::handle object, int flags) {
    if (PyObject_GetBuffer(object.ptr(), &view, flags) == 0) return true;
    PyErr_Clear();
    return false;
  }

  Py_buffer view{};
};

/// `Model.run` for a dict of row-major NumPy arrays, with little more cost than the plan's own.
class ArrayRunner {
 public:
  explicit ArrayRunner(const onnx::Model& model) : model_(model) {
    const nb::module_ numpy = nb::module_::import_("numpy");
    numpy_empty_ = numpy.attr("empty");
    for (size_t i = 0; i < std::size(numpy_dtypes_); ++i) {
      const auto dtype = static_cast<DType>(i);
      if (dtype != bfloat16)
        numpy_dtypes_[i] = numpy.attr("dtype")(std::string(to_string(dtype)).c_str());
    }
    const auto is_plain = [](const onnx::ValueInfo& info) {
      return !info.is_sequence && !info.is_optional && info.dtype != bfloat16;
    };
    applies_ = model.inputs().size() <= kMaxInputs &&
               std::ranges::all_of(model.inputs(), is_plain) &&
               std::ranges::all_of(model.outputs(), is_plain);
    for (const onnx::ValueInfo& input : model.inputs()) names_.push_back(to_python(input.name));
  }

  /// None for any other arguments.
  nb::object run(nb::handle feeds) const {
    if (!applies_ || !PyDict_Check(feeds.ptr()) ||
        std::cmp_not_equal(PyDict_GET_SIZE(feeds.ptr()), names_.size()))
      return nb::none();
    Buffer buffers[kMaxInputs];
    Tensor inputs[kMaxInputs];
    for (size_t i = 0; i < names_.size(); ++i) {
      inputs[i] = borrow(PyDict_GetItem(feeds.ptr(), names_[i].ptr()), model_.inputs()[i].dtype,
                         buffers[i]);
      if (!inputs[i].defined()) return nb::none();
    }
    detail::ResultBuffer outputs;
    model_.run(std::span(inputs, names_.size()), outputs.tensors);
    nb::object arrays = checked(PyList_New(std::ssize(outputs.tensors)));
    Py_ssize_t position = 0;
    for (const Tensor& output : outputs.tensors)
      PyList_SET_ITEM(arrays.ptr(), position++, to_array(output).release().ptr());
    return arrays;
  }

 private:
  static constexpr size_t kMaxInputs = 8;
  /// Up to here, a copy costs less than sharing the memory does.
  static constexpr size_t kLargestCopy = 16384;

  /// Undefined unless `array` is a row-major array of `dtype`.
  Tensor borrow(nb::handle array, OptionalDType dtype, Buffer& buffer) const {
    if (!dtype || !array.is_valid() || !is_instance(array, known.numpy_array_type) ||
        !array.attr(dtype_name_).is(numpy_dtypes_[static_cast<size_t>(*dtype)]) ||
        !buffer.open(array, PyBUF_C_CONTIGUOUS))
      return {};
    const Py_buffer& view = buffer.view;
    if (view.len == 0 || std::bit_cast<uintptr_t>(view.buf) % element_size(*dtype) != 0) return {};
    Shape shape;
    for (const Py_ssize_t size : std::span(view.shape, view.ndim)) shape.push_back(size);
    return from_blob(view.buf, shape, *dtype, {.read_only = true});
  }

  nb::object to_array(const Tensor& tensor) const {
    const size_t bytes = static_cast<size_t>(tensor.numel()) * element_size(tensor.dtype());
    const nb::object& dtype = numpy_dtypes_[static_cast<size_t>(tensor.dtype())];
    if (bytes == 0 || bytes > kLargestCopy || !dtype.is_valid())
      return to_python(tensor).attr("numpy")();
    nb::object array = numpy_empty_(to_python(tensor.shape()), dtype);
    Buffer buffer;
    if (!buffer.open(array, PyBUF_WRITABLE)) throw std::bad_alloc();
    std::memcpy(buffer.view.buf, tensor.const_data_ptr(), bytes);
    return array;
  }

  onnx::Model model_;
  bool applies_ = false;
  std::vector<nb::object> names_;
  nb::object numpy_empty_;
  nb::object numpy_dtypes_[std::size(KnownObjects{}.dtypes)];
  nb::object dtype_name_ = checked(PyUnicode_InternFromString("dtype"));
};

/// From a dict of tensors, lists of tensors and None.
onnx::NamedValues to_values(nb::handle dict) {
  onnx::NamedValues values;
  for (const auto [name, object] : nb::cast<nb::dict>(dict)) {
    if (!is_str(name))
      throw TypeError("onnx: an input's name must be a string, got " + class_name(name));
    onnx::Value& value = values.emplace_back(to_str(name), onnx::Value()).second;
    if (is_tensor(object)) {
      value = to_tensor(object);
    } else if (is_tensors(object)) {
      value = onnx::Sequence(to_tensors(object));
    } else if (!object.is_none()) {
      throw TypeError("onnx: input '" + to_str(name) + "' must be a tensor, got " +
                      class_name(object));
    }
  }
  return values;
}

nb::object from_values(const std::vector<onnx::Value>& values) {
  nb::list list;
  for (const onnx::Value& value : values) {
    if (const auto* sequence = std::get_if<onnx::Sequence>(&value)) {
      list.append(nb::list(to_python(*sequence)));
    } else {
      list.append(value.index() == 0 ? nb::none() : to_python(std::get<Tensor>(value)));
    }
  }
  return list;
}

nb::object describe(const std::vector<onnx::ValueInfo>& infos) {
  nb::list list;
  for (const onnx::ValueInfo& info : infos) {
    nb::list sizes;
    for (const auto& [size, name] : info.shape.value_or(std::vector<onnx::Dimension>()))
      sizes.append(size ? nb::int_(*size) : (name.empty() ? nb::none() : to_python(name)));
    list.append(nb::make_tuple(to_python(info.name),
                               info.dtype ? to_python(*info.dtype) : nb::none(),
                               info.shape ? nb::object(nb::tuple(sizes)) : nb::none(),
                               info.is_sequence, info.is_optional));
  }
  return list;
}

nb::object load(nb::handle source, nb::handle outputs, nb::handle trainable) {
  const onnx::LoadOptions options{to_names(outputs), to_names(trainable)};
  if (PyBytes_Check(source.ptr())) {
    const std::string_view bytes(PyBytes_AS_STRING(source.ptr()), PyBytes_GET_SIZE(source.ptr()));
    return nb::cast(without_gil([&] { return onnx::from_bytes(bytes, options); }));
  }
  const Path path = to_path(source);
  return nb::cast(without_gil([&] { return onnx::load(path, options); }));
}

nb::object list_operators() {
  nb::dict table;
  for (const auto& [name, first, last] : onnx::supported_operators())
    table[to_python(name)] = nb::make_tuple(first, last);
  return table;
}

}  // namespace

void bind_onnx(nb::module_& module) {
  using onnx::Model;
  define_in(
      nb::class_<Model, nn::Module>(module, "OnnxModel"),
      {
          {"forward(self, inputs) -> list[Any]",
           [](const Model& self, nb::handle inputs) {
             return from_values(self.forward_values(to_values(inputs)));
           }},
          {"run(self, inputs) -> list[Any]",
           [](const Model& self, nb::handle inputs) {
             return from_values(self.run_values(to_values(inputs)));
           }},
          {"plan(self) -> Plan", [](const Model& self) { return nb::cast(self.plan()); }},
          {"inputs(self) -> list[Any]", [](const Model& self) { return describe(self.inputs()); }},
          {"overridable_inputs(self) -> list[Any]",
           [](const Model& self) { return describe(self.overridable_inputs()); }},
          {"outputs(self) -> list[Any]",
           [](const Model& self) { return describe(self.outputs()); }},
          {"value_names(self) -> list[str]",
           [](const Model& self) { return to_list(self.value_names()); }},
          {"metadata(self) -> dict[str, str]",
           [](const Model& self) -> nb::object {
             nb::dict dict;
             for (const auto& [key, value] : self.metadata())
               dict[to_python(key)] = to_python(value);
             return dict;
           }},
          {"save(self, path, external_data) -> None",
           [](const Model& self, const Path& path, bool external_data) {
             without_gil([&] { self.save(path, {external_data}); });
           }},
          {"to_bytes(self) -> bytes",
           [](const Model& self) -> nb::object {
             const std::string bytes = self.to_bytes();
             return nb::bytes(bytes.data(), bytes.size());
           }},
      });
  nb::class_<ArrayRunner>(module, "OnnxArrayRunner")
      .def(nb::init<const Model&>())
      .def("run", &ArrayRunner::run);
  define(kInternal, {
                        {"load_onnx(source, outputs, trainable) -> OnnxModel", load},
                        {"onnx_operators() -> dict[str, tuple[_int, _int]]", list_operators},
                    });
}

}  // namespace tensel::python
