#include "nesting.h"

#include <cmath>

namespace tensel::python {
namespace {

// A layout is one flat tuple, which is quick to hash. Each value starts with its kind:
//   kTensor
//   kConstant, type, value
//   kSpecialFloat, repr          (0.0 == -0.0 and NaN != NaN would make bad keys)
//   kSequence, type, count, values...
//   kMapping or kDataclass, type, count, (key, value)...
enum Kind : long { kTensor, kConstant, kSpecialFloat, kSequence, kMapping, kDataclass };

constexpr int kMaxDepth = 200;

bool is_plain(nb::handle value) {
  return value.is_none() || is_number(value) || is_str(value) || PyBytes_Check(value.ptr()) ||
         is_dtype(value) || is_device(value);
}

class Builder {
 public:
  Builder(nb::handle layout, std::span<const Tensor> tensors)
      : layout_(layout), tensors_(tensors) {}

  nb::object build() {
    const long kind = PyLong_AsLong(next().ptr());
    if (kind == kTensor) return to_python(tensors_[tensor_count_++]);
    if (kind == kSpecialFloat) return checked(PyFloat_FromString(next().ptr()));
    const nb::handle type = next();
    if (kind == kConstant) return nb::borrow(next());
    const Py_ssize_t count = PyLong_AsSsize_t(next().ptr());
    return kind == kSequence ? build_sequence(type, count) : build_mapping(kind, type, count);
  }

 private:
  nb::handle next() { return PyTuple_GET_ITEM(layout_.ptr(), token_count_++); }

  nb::object build_sequence(nb::handle type, Py_ssize_t count) {
    nb::object items = checked(PyTuple_New(count));
    for (Py_ssize_t i = 0; i < count; ++i)
      PyTuple_SET_ITEM(items.ptr(), i, build().release().ptr());
    if (type.is(items.type())) return items;
    const bool is_list = type.ptr() == reinterpret_cast<PyObject*>(&PyList_Type);
    return !is_list && nb::hasattr(type, "_make") ? type.attr("_make")(items) : type(items);
  }

  nb::object build_mapping(long kind, nb::handle type, Py_ssize_t count) {
    const nb::dict items;
    for (Py_ssize_t i = 0; i < count; ++i) {
      const nb::handle key = next();
      items[key] = build();
    }
    if (kind == kMapping) return type.is(items.type()) ? nb::object(items) : type(items);
    // As `copy` does it: no `__init__`, and past a frozen class's `__setattr__`.
    nb::object object = type.attr("__new__")(type);
    for (const auto [name, value] : items) {
      if (PyObject_GenericSetAttr(object.ptr(), name.ptr(), value.ptr()) != 0) {
        throw nb::python_error();
      }
    }
    return object;
  }

  nb::handle layout_;
  std::span<const Tensor> tensors_;
  Py_ssize_t token_count_ = 0;
  size_t tensor_count_ = 0;
};

}  // namespace

void Flattener::add_token(long number) { tokens_.push_back(checked(PyLong_FromLong(number))); }

void Flattener::add(nb::handle value) {
  if (is_tensor(value)) {
    add_token(kTensor);
    if (tensors.empty()) tensors.reserve(4);
    tensors.push_back(to_tensor(value));
    return;
  }
  if (tokens_.empty()) tokens_.reserve(32);
  if (++depth_ > kMaxDepth) {
    throw ValueError("compile: arguments and results may be nested " + std::to_string(kMaxDepth) +
                     " deep, and may not contain themselves");
  }
  add_nested(value);
  --depth_;
}

void Flattener::add_nested(nb::handle value) {
  if (is_sequence(value)) {
    const nb::object items = checked(PySequence_Tuple(value.ptr()));
    add_token(kSequence);
    tokens_.push_back(nb::borrow(value.type()));
    add_token(PyTuple_GET_SIZE(items.ptr()));
    for (const nb::handle item : nb::borrow<nb::tuple>(items)) add(item);
    return;
  }
  if (PyDict_CheckExact(value.ptr())) return add_items(kMapping, value, value);
  // A subclass, such as OrderedDict, may keep an order of its own.
  if (PyDict_Check(value.ptr())) return add_items(kMapping, value, nb::dict().type()(value));
  if (PyFloat_Check(value.ptr()) && !std::isnormal(PyFloat_AS_DOUBLE(value.ptr()))) {
    add_token(kSpecialFloat);
    tokens_.push_back(checked(PyFloat_Type.tp_repr(value.ptr())));
    return;
  }
  if (!is_plain(value)) {
    // A module may be a dataclass too, but it is state that is captured, not data that is passed.
    if (nb::hasattr(value.type(), "__dataclass_fields__") && !is_callable(value)) {
      return add_items(kDataclass, value,
                       nb::module_::import_("tensel._compile").attr("dataclass_items")(value));
    }
    if (!opaque_constant.is_valid()) opaque_constant = nb::borrow(value);
  }
  add_token(kConstant);
  tokens_.push_back(nb::borrow(value.type()));
  tokens_.push_back(nb::borrow(value));
}

void Flattener::add_items(long kind, nb::handle value, nb::handle items) {
  add_token(kind);
  tokens_.push_back(nb::borrow(value.type()));
  // The count follows the walk, in case another thread changes the dict meanwhile.
  const size_t count_position = tokens_.size();
  tokens_.emplace_back();
  long count = 0;
  for (const auto [key, item] : nb::borrow<nb::dict>(items)) {
    tokens_.push_back(nb::borrow(key));
    add(nb::borrow(item));
    ++count;
  }
  tokens_[count_position] = nb::int_(count);
}

nb::object Flattener::layout() const {
  nb::object tuple = checked(PyTuple_New(static_cast<Py_ssize_t>(tokens_.size())));
  for (size_t i = 0; i < tokens_.size(); ++i) {
    PyTuple_SET_ITEM(tuple.ptr(), i, Py_NewRef(tokens_[i].ptr()));
  }
  return tuple;
}

nb::object unflatten_layout(nb::handle layout, std::span<const Tensor> tensors) {
  return Builder(layout, tensors).build();
}

}  // namespace tensel::python
