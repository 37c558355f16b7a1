// Sequences and optionals.

#include "core/arithmetic.h"
#include "onnx/operators/arguments.h"
#include "onnx/operators/steps.h"

namespace tensel::onnx {
namespace {

/// The place in [0, end) that input `index` names, where negative ones count back from `size`.
int64_t position(const Context& context, size_t index, int64_t size, int64_t end) {
  const int64_t place = host_int(context, index);
  require<IndexError>(place >= -size && place < end,
                      "position {} is out of range for a sequence of {} tensors", place, size);
  return place < 0 ? place + size : place;
}

void make_empty(Context& context) {
  context.dtype_attribute("dtype", float32);
  context.set_output(Sequence());
}

void construct(Context& context) {
  const Sequence tensors = context.inputs();
  for (size_t i = 1; i < tensors.size(); ++i) input_like(context, i, tensors[0]);
  context.set_output(tensors);
}

void length(Context& context) { context.set_output(full({}, std::ssize(context.sequence(0)))); }

void element_at(Context& context) {
  const Sequence& tensors = context.sequence(0);
  context.set_output(tensors[position(context, 1, std::ssize(tensors), std::ssize(tensors))]);
}

void insert(Context& context) {
  Sequence tensors = context.sequence(0);
  const int64_t size = std::ssize(tensors);
  const Tensor& added = size == 0 ? context.input(1) : input_like(context, 1, tensors[0]);
  const int64_t place = context.has_input(2) ? position(context, 2, size, size + 1) : size;
  tensors.insert(tensors.begin() + place, added);
  context.set_output(std::move(tensors));
}

void erase(Context& context) {
  Sequence tensors = context.sequence(0);
  const int64_t size = std::ssize(tensors);
  require<IndexError>(size > 0, "the sequence is empty");
  tensors.erase(tensors.begin() +
                (context.has_input(1) ? position(context, 1, size, size) : size - 1));
  context.set_output(std::move(tensors));
}

void join(Context& context) {
  const Sequence& tensors = context.sequence(0);
  const int64_t axis = context.int_attribute("axis");
  context.set_output(context.flag("new_axis") ? stack(tensors, axis) : cat(tensors, axis));
}

Sequence parts_of(const Context& context) {
  const Tensor& x = context.input(0);
  const int64_t axis = axis_attribute(context, x.dim(), 0);
  const bool is_sized = context.has_input(1);
  if (is_sized && context.input(1).dim() > 0) {
    require_few_steps(context.input(1).numel());
    return split_with_sizes(x, host_list(context, 1), axis);
  }
  const int64_t size = is_sized ? host_int(context, 1) : 1;
  require<ValueError>(size > 0, "the size of the parts must be positive, got {}", size);
  if (x.size(axis) == 0) return {};
  require_few_steps(ceil_div(x.size(axis), size));
  return is_sized || context.flag("keepdims", true) ? split(x, size, axis) : unbind(x, axis);
}

void split_to_sequence(Context& context) { context.set_output(parts_of(context)); }

bool holds_element(const Context& context) {
  return context.has_input(0) && !std::holds_alternative<std::monostate>(context.value(0));
}

void make_optional(Context& context) {
  require<ValueError>(context.has_input(0) || context.has_attribute("type"),
                      "an input or attribute 'type' is required");
  context.set_output(context.has_input(0) ? context.value(0) : Value());
}

void has_element(Context& context) { context.set_output(full({}, holds_element(context))); }

void get_element(Context& context) {
  require<ValueError>(holds_element(context), "the optional is empty");
  context.set_output(context.value(0));
}

}  // namespace

Operators sequence_operators() {
  static constexpr Operator kTable[] = {
      {"SequenceEmpty", 11, make_empty, "", "dtype"},
      {"SequenceConstruct", 11, construct, "x*"},
      {"SequenceLength", 11, length, "m"},
      {"SequenceAt", 11, element_at, "xh"},
      {"SequenceInsert", 11, insert, "xxh"},
      {"SequenceErase", 11, erase, "xh"},
      {"ConcatFromSequence", 11, join, "x", "axis new_axis"},
      {"SplitToSequence", 11, split_to_sequence, "xh", "axis keepdims"},
      {"Optional", 15, make_optional, "x", "type"},
      {"OptionalHasElement", 15, has_element, "m"},
      {"OptionalGetElement", 15, get_element},
  };
  return kTable;
}

}  // namespace tensel::onnx
