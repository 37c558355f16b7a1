#include <utility>

#include "composed/common.h"

namespace tensel {

using namespace composed;

namespace {

enum class Cell : uint8_t { Tanh, Relu, Gru, Lstm };

/// Only an LSTM has `c`.
using State = LstmState;

Cell plain_cell(Nonlinearity nonlinearity) {
  return nonlinearity == Nonlinearity::Tanh ? Cell::Tanh : Cell::Relu;
}

int64_t gate_count(Cell cell) { return cell == Cell::Lstm ? 4 : cell == Cell::Gru ? 3 : 1; }

int64_t hidden_size(std::string_view operation, const RecurrentWeights& weights) {
  require_rank(operation, "weight_hh", weights.weight_hh, 2);
  return weights.weight_hh.size(1);
}

void check_weights(std::string_view operation, Cell cell, const RecurrentWeights& weights,
                   int64_t input_size, int64_t hidden) {
  const int64_t rows = gate_count(cell) * hidden;
  require_shape(operation, "weight_ih", weights.weight_ih, {rows, input_size});
  require_shape(operation, "weight_hh", weights.weight_hh, {rows, hidden});
  if (weights.bias_ih.defined()) require_shape(operation, "bias_ih", weights.bias_ih, {rows});
  if (weights.bias_hh.defined()) require_shape(operation, "bias_hh", weights.bias_hh, {rows});
}

/// The given state, checked, with zeros for what is undefined.
State initial_state(std::string_view operation, Cell cell, const State& given, const Tensor& x,
                    const Shape& shape) {
  const auto checked = [&](const Tensor& part) {
    if (!part.defined()) return zeros(shape, options_of(x));
    require_shape(operation, "the state", part, shape);
    require<TypeError>(part.dtype() == x.dtype(), "{}: the state must be {}, got {}", operation,
                       x.dtype(), part.dtype());
    return part;
  };
  return {checked(given.h), cell == Cell::Lstm ? checked(given.c) : Tensor()};
}

/// The part of the gates that does not depend on the state. It takes the hidden bias too, except
/// in a GRU, whose reset gate scales that bias.
Tensor input_gates(Cell cell, const Tensor& x, const RecurrentWeights& weights) {
  Tensor bias = weights.bias_ih;
  if (cell != Cell::Gru && weights.bias_hh.defined()) {
    bias = bias.defined() ? bias + weights.bias_hh : weights.bias_hh;
  }
  return linear(x, weights.weight_ih, bias);
}

Tensors split_gates(const Tensor& gates, Cell cell) {
  const int64_t count = gate_count(cell);
  return split_with_sizes(gates, std::vector<int64_t>(count, gates.size(-1) / count), -1);
}

State step(Cell cell, const Tensor& from_input, const State& state,
           const RecurrentWeights& weights) {
  if (cell == Cell::Gru) {
    const Tensors x = split_gates(from_input, cell);
    const Tensors h = split_gates(linear(state.h, weights.weight_hh, weights.bias_hh), cell);
    const Tensor candidate = tanh(addcmul(x[2], sigmoid(x[0] + h[0]), h[2]));
    return {lerp(candidate, state.h, sigmoid(x[1] + h[1]))};
  }
  const Tensor gates = linear(state.h, weights.weight_hh) + from_input;
  if (cell != Cell::Lstm) return {cell == Cell::Tanh ? tanh(gates) : relu(gates)};
  const Tensors gate = split_gates(gates, cell);
  const Tensor c = addcmul(sigmoid(gate[1]) * state.c, sigmoid(gate[0]), tanh(gate[2]));
  return {sigmoid(gate[3]) * tanh(c), c};
}

State run_cell(std::string_view operation, Cell cell, const Tensor& x, const State& given,
               const RecurrentWeights& weights) {
  require_floating(operation, x);
  require<ShapeError>(x.dim() == 1 || x.dim() == 2,
                      "{}: the input must be [N, features] or [features], got {}", operation,
                      x.shape());
  Shape shape = x.shape();
  shape.back() = hidden_size(operation, weights);
  check_weights(operation, cell, weights, x.size(-1), shape.back());
  const State state = initial_state(operation, cell, given, x, shape);
  return step(cell, input_gates(cell, x, weights), state, weights);
}

/// Runs one layer in one direction, leaves the last state in `state`, and returns each step's `h`.
Tensor run_direction(Cell cell, const Tensor& x, int64_t time_dim, bool backwards,
                     const RecurrentWeights& weights, State& state) {
  const Tensors from_input = unbind(input_gates(cell, x, weights), time_dim);
  Tensors outputs(from_input.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const size_t time = backwards ? outputs.size() - 1 - i : i;
    state = step(cell, from_input[time], state, weights);
    outputs[time] = state.h;
  }
  return stack(outputs, time_dim);
}

LstmResult run_layers(std::string_view operation, Cell cell, const Tensor& x, const State& given,
                      const std::vector<RecurrentWeights>& weights,
                      const RecurrentOptions& options) {
  require_floating(operation, x);
  const int64_t time_dim = options.batch_first && x.dim() == 3 ? 1 : 0;
  require<ShapeError>((x.dim() == 2 || x.dim() == 3) && x.size(time_dim) > 0,
                      "{}: the input must have rank 2 or 3 and at least one step, got shape {}",
                      operation, x.shape());
  const size_t directions = options.bidirectional ? 2 : 1;
  require<ValueError>(!weights.empty() && weights.size() % directions == 0,
                      "{}: needs {} sets of weights for each layer, got {}", operation, directions,
                      weights.size());
  require<ValueError>(options.dropout >= 0 && options.dropout <= 1,
                      "{}: dropout must be in [0, 1], got {}", operation, options.dropout);
  const int64_t hidden = hidden_size(operation, weights[0]);
  Shape shape = x.shape();
  shape.erase(time_dim);
  shape.insert(0, static_cast<int64_t>(weights.size()));
  shape.back() = hidden;
  const State first = initial_state(operation, cell, given, x, shape);
  Tensors h = unbind(first.h);
  Tensors c = cell == Cell::Lstm ? unbind(first.c) : Tensors(h.size());

  Tensor sequence = x;
  for (size_t layer = 0; layer < weights.size(); layer += directions) {
    if (layer > 0) sequence = dropout(sequence, options.dropout, options.training);
    Tensors outputs;
    for (size_t i = layer; i < layer + directions; ++i) {
      check_weights(operation, cell, weights[i], sequence.size(-1), hidden);
      State state{h[i], c[i]};
      outputs.push_back(run_direction(cell, sequence, time_dim, i > layer, weights[i], state));
      h[i] = std::move(state.h);
      c[i] = std::move(state.c);
    }
    sequence = directions == 1 ? outputs[0] : cat(outputs, -1);
  }
  LstmResult result{sequence, stack(h), cell == Cell::Lstm ? stack(c) : Tensor()};
  if (current_observer() != nullptr && !(options.training && options.dropout > 0)) {
    Tensors all;
    for (const auto& w : weights)
      all.insert(all.end(), {w.weight_ih, w.weight_hh, w.bias_ih, w.bias_hh});
    announce(Tensors{result.output, result.h_n, result.c_n}, operation, x, given.h, given.c, all,
             time_dim, directions, cell == Cell::Relu);
  }
  return result;
}

}  // namespace

Tensor rnn_cell(const Tensor& x, const Tensor& h, const RecurrentWeights& weights,
                Nonlinearity nonlinearity) {
  return run_cell("rnn_cell", plain_cell(nonlinearity), x, {h}, weights).h;
}

Tensor gru_cell(const Tensor& x, const Tensor& h, const RecurrentWeights& weights) {
  return run_cell("gru_cell", Cell::Gru, x, {h}, weights).h;
}

LstmState lstm_cell(const Tensor& x, const LstmState& state, const RecurrentWeights& weights) {
  return run_cell("lstm_cell", Cell::Lstm, x, state, weights);
}

RecurrentResult rnn(const Tensor& x, const Tensor& h_0,
                    const std::vector<RecurrentWeights>& weights, const RecurrentOptions& options,
                    Nonlinearity nonlinearity) {
  const LstmResult result = run_layers("rnn", plain_cell(nonlinearity), x, {h_0}, weights, options);
  return {result.output, result.h_n};
}

RecurrentResult gru(const Tensor& x, const Tensor& h_0,
                    const std::vector<RecurrentWeights>& weights, const RecurrentOptions& options) {
  const LstmResult result = run_layers("gru", Cell::Gru, x, {h_0}, weights, options);
  return {result.output, result.h_n};
}

LstmResult lstm(const Tensor& x, const LstmState& state,
                const std::vector<RecurrentWeights>& weights, const RecurrentOptions& options) {
  return run_layers("lstm", Cell::Lstm, x, state, weights, options);
}

}  // namespace tensel
