// Takes the tensors out of nested Python values, and puts others in their places.
#pragma once

#include <span>
#include <vector>

#include "convert.h"

namespace tensel::python {

/// Walks tuples, lists, dicts and dataclasses. Anything else but a tensor is a constant.
class Flattener {
 public:
  explicit Flattener(nb::handle value) { add(value); }

  std::vector<Tensor> tensors;
  /// The first constant that is not of a plain immutable type, if any.
  nb::object opaque_constant;

  /// Describes all but the tensors. Two layouts are equal if their values differ in tensors only.
  nb::object layout() const;

 private:
  void add(nb::handle value);
  void add_nested(nb::handle value);
  void add_items(long kind, nb::handle value, nb::handle items);
  void add_token(long number);

  std::vector<nb::object> tokens_;
  int depth_ = 0;
};

/// The value that `layout` describes, around `tensors`.
nb::object unflatten_layout(nb::handle layout, std::span<const Tensor> tensors);

}  // namespace tensel::python
