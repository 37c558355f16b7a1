#include <algorithm>

#include "core/check.h"
#include "onnx/interpreter.h"
#include "onnx/operators/steps.h"
#include "tensel/cancel.h"
#include "tensel/ops/creation.h"
#include "tensel/ops/movement.h"
#include "tensel/ops/views.h"
#include "tensel/tracing.h"

namespace tensel::onnx {
namespace {

const Tensor& tensor_from_body(const Value& value) {
  const auto* tensor = std::get_if<Tensor>(&value);
  require<TypeError>(tensor != nullptr, "an output of its body must be a tensor");
  return *tensor;
}

/// With no iterations, the shape is what the body declares, and 0 where it declares no size.
Tensor stack_iterations(const Sequence& parts, int64_t axis, const wire::Type& declared) {
  if (!parts.empty()) return stack(parts, axis);
  Shape shape{0};
  for (const wire::Dimension& dimension : declared.shape.value_or(std::vector<wire::Dimension>()))
    shape.push_back(dimension.size.value_or(0));
  return movedim(zeros(shape, wire::to_dtype(declared.data_type).value_or(float32)), 0, axis);
}

/// A constant, so that a trace can follow the loop.
Tensor constant_scalar(Scalar value) {
  const Untraced untraced;
  Tensor scalar = full({}, value);
  mark_constant(scalar);
  return scalar;
}

/// An attribute with a number for each of `count` values, which are 0 by default.
std::vector<int64_t> one_for_each(const Context& context, std::string_view name, size_t count) {
  std::vector<int64_t> values = context.ints_attribute(name);
  require<ValueError>(values.empty() || values.size() == count,
                      "attribute '{}' must have {} numbers, got {}", name, count, values.size());
  values.resize(count);
  return values;
}

/// Scans the last `scanned` of `inputs`; the others are the first states.
std::vector<Value> scan(const Context& context, const Block& body, CallBody call,
                        const std::vector<Tensor>& inputs, size_t scanned) {
  const size_t states = inputs.size() - scanned;
  const size_t collected = body.outputs.size() - states;
  const auto input_axes = one_for_each(context, "scan_input_axes", scanned);
  const auto input_directions =
      one_for_each(context, context.opset() == 8 ? "directions" : "scan_input_directions", scanned);
  const auto output_axes = one_for_each(context, "scan_output_axes", collected);
  const auto output_directions = one_for_each(context, "scan_output_directions", collected);

  std::vector<Sequence> slices;
  for (size_t i = 0; i < scanned; ++i) {
    require_few_steps(inputs[states + i].size(input_axes[i]));
    slices.push_back(unbind(inputs[states + i], input_axes[i]));
    if (input_directions[i] != 0) std::ranges::reverse(slices[i]);
    require<ShapeError>(slices[i].size() == slices[0].size(),
                        "the scanned inputs must be equally long, got {} and {}", slices[0].size(),
                        slices[i].size());
  }
  std::vector<Value> values(inputs.begin(), inputs.begin() + static_cast<ptrdiff_t>(states));
  std::vector<Sequence> parts(collected);
  for (size_t t = 0; t < slices[0].size(); ++t) {
    for (const Sequence& input : slices) values.emplace_back(input[t]);
    values = call(std::move(values));
    for (size_t i = 0; i < collected; ++i) parts[i].push_back(tensor_from_body(values[states + i]));
    values.resize(states);
  }
  for (size_t i = 0; i < collected; ++i) {
    if (output_directions[i] != 0) std::ranges::reverse(parts[i]);
    values.emplace_back(stack_iterations(parts[i], output_axes[i], body.output_types[states + i]));
  }
  return values;
}

/// In opset 8 every value has a batch axis in front, and each row may have its own length.
std::vector<Value> scan_batch(const Context& context, const Block& body, CallBody call,
                              const std::vector<Tensor>& inputs, size_t scanned) {
  const size_t states = inputs.size() - scanned;
  const int64_t rows = inputs.back().size(0);
  const int64_t longest = inputs.back().size(1);
  require_few_steps(rows);
  const auto lengths = context.has_input(0) ? context.host_ints(0) : std::vector(rows, longest);
  require<ShapeError>(std::ssize(lengths) == rows, "it needs {} lengths, got {}", rows,
                      lengths.size());
  std::vector<Sequence> parts(body.outputs.size());
  for (int64_t row = 0; row < rows; ++row) {
    throw_if_cancelled();
    std::vector<Tensor> own;
    for (size_t i = 0; i < inputs.size(); ++i)
      own.push_back(i < states ? inputs[i][row] : narrow(inputs[i][row], 0, 0, lengths[row]));
    const std::vector<Value> results = scan(context, body, call, own, scanned);
    for (size_t i = 0; i < results.size(); ++i) {
      Tensor result = tensor_from_body(results[i]);
      if (i >= states) {
        Shape padding = result.shape();
        padding[0] = longest - lengths[row];
        result = cat({result, zeros(padding, options_of(result))});
      }
      parts[i].push_back(result);
    }
  }
  std::vector<Value> results;
  for (const Sequence& output : parts) results.emplace_back(stack(output));
  return results;
}

}  // namespace

void run_loop(Context& context, const Block& body, CallBody call) {
  const size_t carried = body.inputs.size() - 2;
  const int64_t limit = context.has_input(0) ? context.host_scalar(0).to<int64_t>() : INT64_MAX;
  require<ValueError>(context.has_input(0) || context.has_input(1),
                      "it has no trip count and no condition, so it would never end");
  bool goes_on = !context.has_input(1) || context.host_scalar(1).to<bool>();
  // As the body takes them: the iteration, the condition and the carried values.
  std::vector<Value> values{Value(),
                            context.has_input(1) ? context.input(1) : constant_scalar(true)};
  for (size_t i = 0; i < carried; ++i) values.push_back(context.value(2 + i));
  std::vector<Sequence> parts(context.output_count() - carried);
  for (int64_t iteration = 0; iteration < limit && goes_on; ++iteration) {
    values[0] = constant_scalar(iteration);
    values = call(std::move(values));
    values.emplace(values.begin());
    // The standard ignores the body's condition if the node is given none.
    if (context.has_input(1)) goes_on = tensor_from_body(values[1]).item<bool>();
    for (size_t i = 0; i < parts.size(); ++i)
      parts[i].push_back(tensor_from_body(values[2 + carried + i]));
    values.resize(2 + carried);
  }
  for (size_t i = 0; i < carried; ++i) context.set_output(i, std::move(values[2 + i]));
  for (size_t i = 0; i < parts.size(); ++i)
    context.set_output(carried + i,
                       stack_iterations(parts[i], 0, body.output_types[1 + carried + i]));
}

void run_scan(Context& context, const Block& body, CallBody call) {
  const bool is_batched = context.opset() == 8;
  std::vector<Tensor> inputs;
  for (size_t i = is_batched ? 1 : 0; i < context.input_count(); ++i)
    inputs.push_back(context.input(i));
  const int64_t scanned = context.int_attribute("num_scan_inputs");
  require<ValueError>(scanned >= 1 && scanned <= std::ssize(inputs) &&
                          std::ssize(inputs) - scanned <= std::ssize(body.outputs),
                      "num_scan_inputs does not fit its {} inputs and {} outputs, got {}",
                      inputs.size(), body.outputs.size(), scanned);
  size_t index = 0;
  for (Value& result : (is_batched ? scan_batch : scan)(context, body, call, inputs, scanned))
    context.set_output(index++, std::move(result));
}

void run_sequence_map(Context& context, CallBody call) {
  const size_t length = context.sequence(0).size();
  std::vector<Sequence> outputs(context.output_count());
  for (size_t position = 0; position < length; ++position) {
    std::vector<Value> arguments;
    for (size_t i = 0; i < context.input_count(); ++i) {
      const auto* sequence = std::get_if<Sequence>(&context.value(i));
      require<ShapeError>(sequence == nullptr || sequence->size() == length,
                          "input {} must have {} tensors, as the first has", i, length);
      arguments.emplace_back(sequence != nullptr ? (*sequence)[position] : context.input(i));
    }
    const std::vector<Value> results = call(std::move(arguments));
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i].push_back(tensor_from_body(results[i]));
  }
  for (size_t i = 0; i < outputs.size(); ++i) context.set_output(i, std::move(outputs[i]));
}

}  // namespace tensel::onnx
