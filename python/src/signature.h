// Python signatures written as text, and the matching of a call's arguments against them.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "convert.h"

namespace tensel::python {

/// The arguments of a vectorcall: the positional ones, then one for each of `keywords`.
struct Call {
  PyObject* const* arguments;
  size_t positional_count;
  PyObject* keywords;
};

class Signature {
 public:
  static constexpr size_t kMaxParameters = 16;

  /// One value for each parameter.
  struct Arguments {
    PyObject* values[kMaxParameters];
    /// Owns the tuple that a `*name` parameter collected.
    nb::object collected;
  };

  /// `text` is like "(input, *dims, keepdim=False) -> Tensor", and must outlive the signature.
  /// `types` has one entry for each parameter but a last one named `inplace`, which is a bool. A
  /// parameter may spell its own annotation, and the result is a Tensor unless the text names
  /// another. `*name` takes one list or tuple, or its items.
  Signature(std::string_view text, std::span<const ArgumentType* const> types);

  size_t size() const { return parameters_.size(); }
  /// Returns whether the call fits. If not, and `reason` is given, says why there.
  bool match(const Call& call, Arguments& arguments, std::string* reason = nullptr) const;
  /// With annotations, as in a stub.
  std::string to_string(bool is_method) const;

 private:
  struct Parameter {
    std::string_view name;
    std::string_view annotation;
    std::string_view default_text;
    const ArgumentType* type = nullptr;
    /// Interned, and like the default never released.
    nb::handle key;
    nb::handle default_value;
    bool collects = false;
  };

  size_t find(PyObject* keyword) const;
  static std::string annotation_of(const Parameter& parameter);

  std::vector<Parameter> parameters_;
  size_t positional_count_ = 0;
  std::string_view result_ = "Tensor";
};

/// Turns the spelling of a stub, where `int` may name a method, into the one that people read.
std::string readable(std::string annotations);

}  // namespace tensel::python
