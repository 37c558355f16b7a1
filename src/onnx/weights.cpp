#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "core/check.h"
#include "onnx/interpreter.h"
#include "onnx/passes.h"

namespace tensel::onnx {
namespace {

using Kind = SlotInfo::Kind;

/// How a value reaches an output through learnable inputs and activations.
enum class Reach : uint8_t { None, AsInitialState, Freely };

struct Use {
  Reach reach = Reach::None;
  /// It is computed from the values of the inputs.
  bool is_activation = false;
  bool is_statistic = false;
  /// An operator that has weights takes it, as opposed to arithmetic that takes any number.
  bool is_in_layer = false;
};

bool is_recurrent(std::string_view type) {
  return type == "RNN" || type == "GRU" || type == "LSTM";
}

bool is_layer(std::string_view type) {
  constexpr std::string_view kLayers[] = {"Conv",   "ConvTranspose", "DeformConv", "Gemm",
                                          "MatMul", "Einsum",        "PRelu",      "Gather"};
  return std::ranges::contains(kLayers, type) || is_recurrent(type) ||
         type.ends_with("Normalization");
}

void find_activations(const Program& program, const Block& block, std::vector<Use>& uses) {
  for (const Slot slot : block.inputs)
    uses[slot].is_activation = !program.slots[slot].is_initializer;
  for (const Step& step : block.steps) {
    bool is_activation = !step.bodies.empty();
    for (const Block& body : step.bodies) find_activations(program, body, uses);
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      is_activation |= step.inputs[i] != kAbsent && step.role(i) != Role::Metadata &&
                       uses[step.inputs[i]].is_activation;
    }
    for (const Slot slot : step.outputs) {
      if (slot != kAbsent) uses[slot].is_activation = is_activation;
    }
  }
}

void find_uses(const Block& block, Reach of_outputs, std::vector<Use>& uses) {
  for (const Slot slot : block.outputs) uses[slot].reach = std::max(uses[slot].reach, of_outputs);
  for (auto step = block.steps.rbegin(); step != block.steps.rend(); ++step) {
    Reach onward = Reach::None;
    for (const Slot slot : step->outputs) {
      if (slot != kAbsent) onward = std::max(onward, uses[slot].reach);
    }
    for (const Block& body : step->bodies) find_uses(body, onward, uses);
    const std::string& type = step->node->op_type;
    for (size_t i = 0; i < step->inputs.size(); ++i) {
      if (step->inputs[i] == kAbsent) continue;
      Use& use = uses[step->inputs[i]];
      const bool is_state = !use.is_activation && is_recurrent(type) && (i == 5 || i == 6);
      // Weights that compute a mask or a bound from the inputs are weights all the same.
      const bool is_computed = use.is_activation && step->role(i) != Role::Metadata;
      if (step->role(i) == Role::Learnable || is_computed)
        use.reach =
            std::max(use.reach, is_state ? std::min(onward, Reach::AsInitialState) : onward);
      use.is_statistic |= type == "BatchNormalization" && i >= 3;
      use.is_in_layer |= is_layer(type);
    }
  }
}

/// Exporters also store a program's literals, masks and zero states as initializers, and ONNX
/// itself has no mark that tells them from weights.
bool looks_like_literal(const std::string& name, const Tensor& values, const Use& use,
                        bool file_has_marks) {
  if (name.ends_with("bias") || name.ends_with("weight")) return false;
  if (use.reach == Reach::AsInitialState) return values.abs().amax().item<double>() == 0;
  if (use.is_in_layer) return false;
  if (values.numel() == 1) return values.dim() == 0 || file_has_marks || name.starts_with("val_");
  const double masking = values.dtype() == float16 ? -6e4 : -1e9;
  return values.amin().item<double>() <= masking;
}

Kind classify(const std::string& name, const Tensor& values, const Use& use,
              const wire::Marks& marks) {
  if (use.is_statistic) return Kind::Buffer;
  if (use.reach == Reach::None) return Kind::Constant;
  if (const auto mark = marks.find(name); mark != marks.end()) {
    if (mark->second == "PARAMETER") return Kind::Parameter;
    return mark->second == "BUFFER" ? Kind::Buffer : Kind::Constant;
  }
  return looks_like_literal(name, values, use, !marks.empty()) ? Kind::Constant : Kind::Parameter;
}

/// Underscores alone would take memory in the square of the count.
std::string repeated_name(const std::string& name, size_t count) {
  return count <= 64 ? name + std::string(count, '_') : fmt::format("{}_{}", name, count);
}

}  // namespace

void find_weights(Program& program, const wire::Marks& marks,
                  const std::vector<std::string>& trainable) {
  std::vector<Use> uses(program.slots.size());
  find_activations(program, program.main, uses);
  find_uses(program.main, Reach::Freely, uses);
  // A graph in a function is lowered once for each call, and then its initializers stay constants.
  std::unordered_map<const TensorImpl*, int> slot_counts;
  for (Slot slot = 0; slot < std::ssize(uses); ++slot)
    ++slot_counts[program.constant(slot).impl().get()];

  std::unordered_set<std::string> names;
  std::unordered_map<std::string, size_t> repeats;
  for (Slot slot = 0; slot < std::ssize(uses); ++slot) {
    SlotInfo& info = program.slots[slot];
    const Tensor values = program.constant(slot);
    if (!info.is_initializer || !values.defined() || !is_floating_point(values.dtype()) ||
        values.numel() == 0 || is_constant(values) || slot_counts[values.impl().get()] > 1)
      continue;
    const bool is_named = std::ranges::contains(trainable, info.name);
    info.kind = is_named ? Kind::Parameter : classify(info.name, values, uses[slot], marks);
    // Two branches may use one name.
    const std::string name = info.name;
    while (info.is_weight() && !names.insert(info.name).second)
      info.name = repeated_name(name, ++repeats[name]);
  }
  for (const std::string& name : trainable) {
    require<ValueError>(
        names.contains(name),
        "onnx.load: a trainable name must be a floating-point initializer, got '{}'", name);
  }
}

}  // namespace tensel::onnx
