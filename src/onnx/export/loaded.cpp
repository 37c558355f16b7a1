#include "onnx/export/loaded.h"

#include <algorithm>

#include "onnx/export/recorder.h"

namespace tensel::onnx::exporter {
namespace {

/// An operator whose later versions only add to what it takes.
struct Stable {
  std::string_view op;
  int64_t since = 7;
};

// clang-format off
constexpr Stable kStable[] = {
    {"Gemm"}, {"Conv"}, {"ConvTranspose"}, {"MaxPool"}, {"AveragePool"}, {"GlobalAveragePool"},
    {"GlobalMaxPool"}, {"LSTM"}, {"GRU"}, {"RNN"}, {"Gather"}, {"GatherND"}, {"ScatterND"},
    {"Slice", 10}, {"Pad", 11}, {"Resize", 13}, {"GridSample", 20}, {"DepthToSpace"},
    {"SpaceToDepth"}, {"Einsum"}, {"BatchNormalization", 9}, {"InstanceNormalization"},
    {"LayerNormalization"}, {"GroupNormalization", 21}, {"RMSNormalization"}, {"LRN"},
    {"Attention"}, {"RotaryEmbedding"}, {"Clip", 11}, {"LeakyRelu"}, {"PRelu"}, {"Elu"}, {"Selu"},
    {"Celu"}, {"Softplus"}, {"Softsign"}, {"HardSigmoid"}, {"HardSwish"}, {"Mish"},
    {"QuantizeLinear"}, {"DequantizeLinear"},
};
// clang-format on

}  // namespace

void keep_node(const wire::Node& node, const Context& context, std::span<Value> outputs) {
  auto* recorder = dynamic_cast<Recorder*>(current_observer());
  if (recorder == nullptr || context.opset() > recorder->opset()) return;
  const auto* stable = std::ranges::find(kStable, node.op_type, &Stable::op);
  if (stable == std::end(kStable) || context.opset() < stable->since) return;
  // Its training form is the one part of these that has changed.
  if (node.op_type == "BatchNormalization" && outputs.size() > 1) return;

  Attributes attributes;
  for (const wire::Attribute& attribute : node.attributes) {
    const auto add = [&](const auto& value) {
      if constexpr (std::is_constructible_v<Attribute, std::string_view, decltype(value)>)
        attributes.emplace_back(attribute.name, value);
    };
    std::visit(add, attribute.value);
  }
  if (attributes.size() < node.attributes.size()) return;
  std::vector<Id> operands;
  for (size_t i = 0; i < context.input_count(); ++i)
    operands.push_back(recorder->value(context.optional_input(i)));

  Draft& draft = recorder->draft();
  const Id first = draft.add(stable->op, operands, attributes, outputs.size());
  draft.nodes.back().since = context.opset();
  for (size_t i = 0; i < outputs.size(); ++i) {
    auto* output = std::get_if<Tensor>(&outputs[i]);
    if (output == nullptr || !output->defined()) continue;
    // It may be one of the inputs, which must keep its own value.
    *output = output->clone();
    recorder->bind(*output, first + static_cast<Id>(i));
  }
}

}  // namespace tensel::onnx::exporter
