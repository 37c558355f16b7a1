// Loads a model, saves it, calls it, differentiates it and runs it compiled.

#include <optional>

#include "support.h"
#include "tensel/cancel.h"
#include "tensel/onnx/model.h"
#include "tensel/ops.h"

namespace tensel::fuzz {
namespace {

/// Zeros and ones in turn, which are also valid as most indices, axes and sizes.
onnx::Value value_for(const onnx::ValueInfo& input) {
  Shape shape;
  for (const onnx::Dimension& dimension : input.shape.value_or(std::vector<onnx::Dimension>(1)))
    shape.push_back(dimension.size.value_or(2));
  const Tensor values =
      (arange(empty(shape).numel()) % 2).reshape(shape).to(input.dtype.value_or(float32));
  return input.is_sequence ? onnx::Value(onnx::Sequence{values, values}) : values;
}

void call_and_differentiate(const onnx::Model& model, const onnx::NamedValues& inputs) {
  for (const onnx::Value& output : model.forward_values(inputs)) {
    const auto* tensor = std::get_if<Tensor>(&output);
    if (tensor == nullptr) continue;
    read_all(*tensor);
    if (tensor->requires_grad()) tensor->sum().backward();
  }
}

void exercise(const onnx::Model& model) {
  onnx::NamedValues inputs;
  for (const onnx::ValueInfo& input : model.inputs())
    inputs.emplace_back(input.name, value_for(input));
  allowing<Error>([&] { call_and_differentiate(model, inputs); });
  // A region that depends on data is compiled when it is met again.
  for (int i = 0; i < 2; ++i) model.run_values(inputs);
}

}  // namespace
}  // namespace tensel::fuzz

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace tensel;
  int steps_left = 500;
  const CancelScope scope([&] { return --steps_left < 0; });
  std::optional<onnx::Model> model;
  const auto load = [&] { model = onnx::from_bytes({reinterpret_cast<const char*>(data), size}); };
  fuzz::allowing<FileError, MemoryError>(load);
  if (!model) return 0;
  fuzz::allowing<FileError, MemoryError>([&] { model->to_bytes(); });
  fuzz::allowing<Error>([&] { fuzz::exercise(*model); });
  return 0;
}
