#include "onnx/export/translate.h"
#include "tensel/ops.h"

namespace tensel::onnx::exporter {
namespace {

using Tensors = std::vector<Tensor>;

struct Cell {
  std::string_view op;
  /// The position in PyTorch's order of each of ONNX's gates.
  Dims gates;
  size_t state_count;
};

Cell cell_named(std::string_view name) {
  if (name == "lstm") return {"LSTM", {0, 3, 1, 2}, 2};
  return name == "gru" ? Cell{"GRU", {1, 0, 2}, 1} : Cell{"RNN", {0}, 1};
}

Tensor in_onnx_order(const Cell& cell, const Tensor& rows) {
  if (cell.gates.size() == 1) return rows;
  const Tensors gates = chunk(rows, std::ssize(cell.gates));
  Tensors reordered;
  for (const int64_t gate : cell.gates) reordered.push_back(gates[gate]);
  return cat(reordered);
}

/// W, R and B of one layer, from four tensors for each direction. The parameters keep their layout
/// in the file, and a runtime folds these rearrangements when it loads it.
std::vector<Id> layer_weights(Recorder& recorder, const Cell& cell,
                              std::span<const Tensor> weights) {
  Tensors input;
  Tensors hidden;
  Tensors biases;
  for (size_t i = 0; i < weights.size(); i += 4) {
    const auto bias = [&](const Tensor& given) {
      return given.defined() ? in_onnx_order(cell, given)
                             : zeros({weights[i].size(0)}, options_of(weights[i]));
    };
    input.push_back(in_onnx_order(cell, weights[i]));
    hidden.push_back(in_onnx_order(cell, weights[i + 1]));
    biases.push_back(cat({bias(weights[i + 2]), bias(weights[i + 3])}));
  }
  return {recorder.value(stack(input)), recorder.value(stack(hidden)),
          recorder.value(stack(biases))};
}

}  // namespace

void translate_recurrent(Recorder& recorder, const Announcement& announcement) {
  const Cell cell = cell_named(announcement.name);
  const Tensor& x = announcement.inputs[0];
  const std::span first_states = std::span(announcement.inputs).subspan(1, cell.state_count);
  const std::span weights = std::span(announcement.inputs).subspan(3);
  const auto time_dim = static_cast<int64_t>(announcement.numbers[0]);
  const auto directions = static_cast<int64_t>(announcement.numbers[1]);
  const int64_t hidden = weights[1].size(1);

  Attributes attributes{{"hidden_size", hidden},
                        {"direction", directions == 2 ? "bidirectional" : "forward"}};
  if (cell.op == "GRU") attributes.push_back({"linear_before_reset", 1});
  if (announcement.numbers[2] != 0)
    attributes.push_back({"activations", std::vector<std::string>(directions, "Relu")});

  const bool is_batched = x.dim() == 3;
  const auto batched = [&](const Tensor& part) { return is_batched ? part : part.unsqueeze(1); };
  const auto tensor_for = [&](Id value, const Shape& shape) {
    Tensor result = empty(shape, options_of(x));
    recorder.bind(result, value);
    return result;
  };
  Tensor sequence = batched(x.transpose(0, time_dim));
  const int64_t length = sequence.size(0);
  const int64_t batch = sequence.size(1);
  std::vector<Tensors> last_states(cell.state_count);
  for (int64_t first = 0; 4 * first < std::ssize(weights); first += directions) {
    std::vector<Id> operands =
        layer_weights(recorder, cell, weights.subspan(4 * first, 4 * directions));
    operands.insert(operands.begin(), recorder.value(sequence));
    operands.push_back(kAbsent);
    for (const Tensor& state : first_states) {
      operands.push_back(
          state.defined() ? recorder.value(batched(state).narrow(0, first, directions)) : kAbsent);
    }
    Id output = recorder.draft().add(cell.op, operands, attributes, 1 + cell.state_count);
    const Tensor steps = tensor_for(output, {length, directions, batch, hidden});
    sequence = directions == 1 ? steps.squeeze(1) : steps.transpose(1, 2).flatten(2);
    for (Tensors& states : last_states)
      states.push_back(tensor_for(++output, {directions, batch, hidden}));
  }

  const auto give = [&](size_t index, const Tensor& result) {
    recorder.bind(announcement.outputs[index],
                  recorder.value(is_batched ? result : result.squeeze(1)));
  };
  give(0, sequence.transpose(0, time_dim));
  for (size_t i = 0; i < cell.state_count; ++i) give(1 + i, cat(last_states[i]));
}

}  // namespace tensel::onnx::exporter
