#include "onnx/registry.h"

#include <algorithm>

#include "core/locks.h"
#include "tensel/onnx/model.h"

namespace tensel::onnx {
namespace {

/// These have no function: loading resolves Constant, and the interpreter runs the others.
Operators graph_operators() {
  static constexpr Operator kTable[] = {
      {"Constant", 1, nullptr, "",
       "value sparse_value value_float value_floats value_int value_ints"},
      {"If", 1, nullptr, "h", "then_branch else_branch"},
      {"Loop", 1, nullptr, "ddx*", "body"},
      {"Scan", 8, nullptr, "dx*", "body num_scan_inputs directions", 8},
      {"Scan", 9, nullptr, "x*",
       "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes "
       "scan_output_directions"},
      {"SequenceMap", 17, nullptr, "x*", "body"},
  };
  return kTable;
}

constexpr Operators (*kFamilies[])() = {
    graph_operators,          elementwise_operators,  reduction_operators, shape_operators,
    layout_operators,         indexing_operators,     selection_operators, packing_operators,
    generator_operators,      sequence_operators,     signal_operators,    activation_operators,
    linear_algebra_operators, convolution_operators,  pooling_operators,   normalization_operators,
    recurrent_operators,      attention_operators,    loss_operators,      resampling_operators,
    detection_operators,      quantization_operators,
};

/// Sorted by name.
const std::vector<Operator>& all_operators() {
  static const std::vector<Operator> rows = [] {
    std::vector<Operator> all;
    for (const auto family : kFamilies) std::ranges::copy(family(), std::back_inserter(all));
    std::ranges::sort(all, {}, &Operator::name);
    return all;
  }();
  return rows;
}
TENSEL_CALL_AT_LOAD(all_operators);

}  // namespace

const Operator* find_operator(std::string_view name, int64_t opset) {
  for (const Operator& op : std::ranges::equal_range(all_operators(), name, {}, &Operator::name)) {
    if (op.since <= opset && opset <= op.until) return &op;
  }
  return nullptr;
}

std::optional<Role> role_of(const Operator& op, size_t input) {
  if (op.inputs.ends_with('*')) input = std::min(input, op.inputs.size() - 2);
  if (input >= op.inputs.size()) return {};
  return static_cast<Role>(op.inputs[input]);
}

bool understands(const Operator& op, std::string_view attribute) {
  for (std::string_view rest = op.attributes; !rest.empty();) {
    const std::string_view word = rest.substr(0, rest.find(' '));
    if (word == attribute) return true;
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
  }
  return false;
}

std::vector<OperatorInfo> supported_operators() {
  std::vector<OperatorInfo> list;
  for (const Operator& op : all_operators()) {
    if (list.empty() || list.back().name != op.name)
      list.push_back({std::string(op.name), op.since, op.until});
    list.back().first_opset = std::min(list.back().first_opset, op.since);
    list.back().last_opset = std::max(list.back().last_opset, op.until);
  }
  return list;
}

}  // namespace tensel::onnx
