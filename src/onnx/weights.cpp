#include <algorithm>
#include <unordered_set>

#include "core/check.h"
#include "onnx/passes.h"
#include "tensel/ops/elementwise.h"

namespace tensel::onnx {
namespace {

struct Use {
  /// It reaches an output through learnable inputs alone.
  bool is_learnable = false;
  bool is_statistic = false;
  /// An operator that has weights takes it, as opposed to arithmetic that takes any number.
  bool is_in_layer = false;
};

bool is_layer(const Step& step) {
  constexpr std::string_view kLayers[] = {"Conv",   "ConvTranspose", "DeformConv", "Gemm",
                                          "MatMul", "Einsum",        "PRelu",      "RNN",
                                          "GRU",    "LSTM",          "Gather"};
  const std::string& type = step.node->op_type;
  return std::ranges::count(kLayers, type) > 0 || type.ends_with("Normalization");
}

void find_uses(const Block& block, bool is_learnable, std::vector<Use>& uses) {
  for (const Slot slot : block.outputs) uses[slot].is_learnable |= is_learnable;
  for (auto step = block.steps.rbegin(); step != block.steps.rend(); ++step) {
    const bool leads_on = std::ranges::any_of(
        step->outputs, [&](Slot slot) { return slot != kAbsent && uses[slot].is_learnable; });
    for (const Block& body : step->bodies) find_uses(body, leads_on, uses);
    for (size_t i = 0; i < step->inputs.size(); ++i) {
      if (step->inputs[i] == kAbsent) continue;
      Use& use = uses[step->inputs[i]];
      use.is_learnable |= leads_on && step->role(i) == Role::Learnable;
      use.is_statistic |= step->node->op_type == "BatchNormalization" && i >= 3;
      use.is_in_layer |= is_layer(*step);
    }
  }
}

/// Exporters also store a program's literals and masks as initializers, and ONNX has no mark that
/// tells them from weights.
bool looks_like_literal(const std::string& name, const Tensor& values) {
  if (name.ends_with("bias") || name.ends_with("weight")) return false;
  if (values.numel() <= 1) return true;
  const double masking = values.dtype() == float16 ? 6e4 : 1e9;
  return values.amin().item<double>() <= -masking;
}

}  // namespace

void find_weights(Program& program, const std::vector<std::string>& trainable) {
  std::vector<Use> uses(program.slots.size());
  find_uses(program.main, true, uses);
  std::unordered_set<std::string> names;
  // A graph in a function is lowered once for each call, and its initializers stay constants.
  std::unordered_multiset<const TensorImpl*> tensors;
  for (size_t slot = 0; slot < uses.size(); ++slot)
    tensors.insert(program.constant(static_cast<Slot>(slot)).impl().get());

  for (size_t slot = 0; slot < uses.size(); ++slot) {
    SlotInfo& info = program.slots[slot];
    const Use& use = uses[slot];
    const Tensor values = program.constant(static_cast<Slot>(slot));
    if (!info.is_initializer || !values.defined() || !is_floating_point(values.dtype()) ||
        values.numel() == 0 || tensors.count(values.impl().get()) > 1)
      continue;
    if (std::ranges::count(trainable, info.name) > 0 ||
        (use.is_learnable && !use.is_statistic &&
         (use.is_in_layer || !looks_like_literal(info.name, values)))) {
      info.kind = SlotInfo::Kind::Parameter;
    } else if (use.is_statistic) {
      info.kind = SlotInfo::Kind::Buffer;
    }
    // Two branches may use one name.
    while (info.is_weight() && !names.insert(info.name).second) info.name += '_';
  }
  for (const std::string& name : trainable) {
    require<ValueError>(
        names.contains(name),
        "onnx.load: a trainable name must be a floating-point initializer, got '{}'", name);
  }
}

}  // namespace tensel::onnx
