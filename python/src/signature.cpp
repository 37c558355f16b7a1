#include "signature.h"

#include <nanobind/eval.h>

#include <algorithm>
#include <stdexcept>

namespace tensel::python {
namespace {

/// Removes and returns the text up to the first `separator` outside brackets.
std::string_view take_until(std::string_view& text, char separator) {
  size_t end = 0;
  for (int depth = 0; end < text.size() && (depth > 0 || text[end] != separator); ++end) {
    if (text[end] == '(' || text[end] == '[') ++depth;
    if (text[end] == ')' || text[end] == ']') --depth;
  }
  std::string_view part = text.substr(0, end);
  text.remove_prefix(std::min(end + 1, text.size()));
  if (part.starts_with(' ')) part.remove_prefix(1);
  return part;
}

bool accepts(const ArgumentType& type, nb::handle value) {
  return (type.accepts_none && value.is_none()) || type.accepts(value);
}

/// The type of `value`, and for a list or tuple those of its first items.
std::string describe(nb::handle value) {
  std::string text = class_name(value);
  if (!is_sequence(value)) return text;
  size_t count = 0;
  for (const nb::handle item : value) {
    text += count == 0 ? " of " : ", ";
    if (++count > 4) return text + "...";
    text += class_name(item);
  }
  return text;
}

}  // namespace

Signature::Signature(std::string_view text, std::span<const ArgumentType* const> types) {
  const std::string whole(text);
  text.remove_prefix(1);
  std::string_view list = take_until(text, ')');
  if (text.starts_with(" -> ")) result_ = text.substr(4);

  bool keyword_only = false;
  while (!list.empty()) {
    Parameter parameter;
    parameter.default_text = take_until(list, ',');
    parameter.annotation = take_until(parameter.default_text, '=');
    parameter.name = take_until(parameter.annotation, ':');
    if (parameter.annotation.starts_with(' ')) parameter.annotation.remove_prefix(1);
    parameter.collects = parameter.name.starts_with('*');
    if (parameter.collects) parameter.name.remove_prefix(1);
    if (!parameter.name.empty()) {
      parameter.type = size() < types.size() ? types[size()] : &kConversion<bool>.type;
      parameter.key = PyUnicode_InternFromString(std::string(parameter.name).c_str());
      if (!parameter.default_text.empty()) {
        const nb::str source(parameter.default_text.data(), parameter.default_text.size());
        parameter.default_value = nb::eval(source, nb::dict()).release();
      }
      parameters_.push_back(parameter);
      if (!keyword_only) ++positional_count_;
    }
    keyword_only = keyword_only || parameter.collects;
  }
  const bool has_inplace = !parameters_.empty() && parameters_.back().name == "inplace";
  if (size() != types.size() + (has_inplace ? 1 : 0) || size() > kMaxParameters) {
    throw std::logic_error("the signature " + whole + " does not fit its function");
  }
}

size_t Signature::find(PyObject* keyword) const {
  for (size_t i = 0; i < size(); ++i) {
    if (parameters_[i].key.ptr() == keyword) return i;
  }
  std::string name = to_str(keyword);
  // PyTorch takes NumPy's names for these.
  if (name == "axis") name = "dim";
  if (name == "keepdims") name = "keepdim";
  return static_cast<size_t>(std::ranges::find(parameters_, name, &Parameter::name) -
                             parameters_.begin());
}

bool Signature::match(const Call& call, Arguments& arguments, std::string* reason) const {
  const auto refuse = [&](const auto& explain) {
    if (reason != nullptr) *reason = explain();
    return false;
  };
  PyObject** values = arguments.values;
  const bool collects = positional_count_ > 0 && parameters_[positional_count_ - 1].collects;
  const size_t plain_count = positional_count_ - (collects ? 1 : 0);
  const size_t given = std::min(call.positional_count, plain_count);
  std::copy_n(call.arguments, given, values);
  std::fill(values + given, values + size(), nullptr);

  if (const size_t extra = call.positional_count - given; extra > 0) {
    if (!collects) {
      return refuse([&] {
        return "takes at most " + std::to_string(plain_count) + " positional arguments, got " +
               std::to_string(call.positional_count);
      });
    }
    values[given] = call.arguments[given];
    if (extra > 1 || !is_sequence(values[given])) {
      arguments.collected = checked(PyTuple_New(static_cast<Py_ssize_t>(extra)));
      for (size_t i = 0; i < extra; ++i) {
        PyTuple_SET_ITEM(arguments.collected.ptr(), i, Py_NewRef(call.arguments[given + i]));
      }
      values[given] = arguments.collected.ptr();
    }
  }

  const Py_ssize_t keyword_count = call.keywords == nullptr ? 0 : PyTuple_GET_SIZE(call.keywords);
  for (Py_ssize_t i = 0; i < keyword_count; ++i) {
    PyObject* keyword = PyTuple_GET_ITEM(call.keywords, i);
    const size_t position = find(keyword);
    if (position == size()) {
      return refuse([&] { return "does not support the argument '" + to_str(keyword) + "'"; });
    }
    if (values[position] != nullptr) {
      return refuse([&] { return "got two values for '" + to_str(keyword) + "'"; });
    }
    values[position] = call.arguments[call.positional_count + i];
  }

  for (size_t i = 0; i < size(); ++i) {
    const Parameter& parameter = parameters_[i];
    if (values[i] == nullptr) {
      values[i] = parameter.default_value.ptr();
      if (values[i] != nullptr) continue;
      return refuse([&] { return "needs the argument '" + std::string(parameter.name) + "'"; });
    }
    if (!accepts(*parameter.type, values[i])) {
      return refuse([&] {
        return "'" + std::string(parameter.name) + "' must be " +
               readable(annotation_of(parameter)) + ", got " + describe(values[i]);
      });
    }
  }
  return true;
}

std::string Signature::annotation_of(const Parameter& parameter) {
  if (!parameter.annotation.empty()) return std::string(parameter.annotation);
  return std::string(parameter.type->annotation) + (parameter.type->accepts_none ? " | None" : "");
}

std::string Signature::to_string(bool is_method) const {
  std::string text = "(";
  for (size_t i = 0; i < size(); ++i) {
    const Parameter& parameter = parameters_[i];
    if (i > 0) text += ", ";
    if (i == 0 && is_method) {
      text += "self";
      continue;
    }
    if (i == positional_count_ && (i == 0 || !parameters_[i - 1].collects)) text += "*, ";
    if (parameter.collects) text += '*';
    text.append(parameter.name).append(": ").append(annotation_of(parameter));
    if (!parameter.default_text.empty() && !parameter.collects) {
      text.append(" = ").append(parameter.default_text);
    }
  }
  return text.append(") -> ").append(result_);
}

std::string readable(std::string annotations) {
  for (const char* prefix : {" _", "[_"}) {
    for (size_t at = 0; (at = annotations.find(prefix, at)) != std::string::npos;) {
      annotations.erase(++at, 1);
    }
  }
  return annotations.starts_with('_') ? annotations.substr(1) : annotations;
}

}  // namespace tensel::python
