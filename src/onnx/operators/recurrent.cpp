#include <algorithm>

#include "composed/common.h"
#include "onnx/operators/activation.h"
#include "onnx/operators/operator.h"
#include "onnx/operators/steps.h"
#include "tensel/cancel.h"

namespace tensel::onnx {

using namespace composed;

namespace {

/// The value is the number of gates.
enum class Cell : uint8_t { Rnn = 1, Gru = 3, Lstm = 4 };

/// Only an LSTM has `c`.
using State = LstmState;

/// The activations of each direction in turn. Each takes the next alpha and beta that it needs.
std::vector<Activation> activations_of(const Context& context, Cell cell, size_t directions) {
  const std::vector<std::string> defaults =
      cell == Cell::Rnn   ? std::vector<std::string>{"Tanh"}
      : cell == Cell::Gru ? std::vector<std::string>{"Sigmoid", "Tanh"}
                          : std::vector<std::string>{"Sigmoid", "Tanh", "Tanh"};
  const size_t count = directions * defaults.size();
  const std::vector<std::string> names = context.strings_attribute("activations");
  // The default of an RNN names two, whatever the direction.
  require<ValueError>(
      names.empty() || names.size() == count || (cell == Cell::Rnn && names.size() == 2),
      "'activations' needs {} names, got {}", count, names.size());
  const std::vector<float> alphas = context.floats_attribute("activation_alpha");
  const std::vector<float> betas = context.floats_attribute("activation_beta");
  auto alpha = alphas.begin();
  auto beta = betas.begin();
  std::vector<Activation> activations;
  for (size_t i = 0; i < count; ++i) {
    Activation f = activation_named(names.empty() ? defaults[i % defaults.size()] : names[i]);
    if (f.parameter_count > 0 && alpha != alphas.end()) f.alpha = *alpha++;
    if (f.parameter_count > 1 && beta != betas.end()) f.beta = *beta++;
    activations.push_back(f);
  }
  return activations;
}

/// One direction of a layer, in the working dtype.
class Direction {
 public:
  Direction(const Context& context, Cell cell, int64_t index,
            std::span<const Activation> activations)
      : cell_(cell),
        activations_(activations),
        input_weight_(widened(context.input(1)[index])),
        weight_(widened(context.input(2)[index])),
        hidden_(weight_.size(1)),
        couples_gates_(context.flag("input_forget")),
        resets_product_(context.flag("linear_before_reset")) {
    if (context.has_attribute("clip")) {
      clip_ = context.float_attribute("clip");
      require<ValueError>(*clip_ > 0, "'clip' must be positive, got {}", *clip_);
    }
    if (context.has_input(3)) {
      const Tensors biases = chunk(widened(context.input(3)[index]), 2);
      input_bias_ = resets_product_ ? biases[0] : biases[0] + biases[1];
      if (resets_product_) bias_ = biases[1];
    }
    if (context.has_input(7)) peepholes_ = split(widened(context.input(7)[index]), hidden_);
    if (cell == Cell::Gru && !resets_product_) {
      candidate_weight_ = weight_.slice(0, 2 * hidden_);
      weight_ = weight_.slice(0, 0, 2 * hidden_);
    }
  }

  /// The part of the gates that does not depend on the state, for all the steps at once.
  Tensor input_gates(const Tensor& x) const { return linear(x, input_weight_, input_bias_); }

  State step(const Tensor& from_input, const State& state) const {
    const Tensor from_state = linear(state.h, weight_, bias_);
    if (cell_ == Cell::Gru)
      return {gru_step(split(from_input, hidden_, 1), split(from_state, hidden_, 1), state.h)};
    const Tensor gates = from_state + from_input;
    return cell_ == Cell::Rnn ? State{activate(0, gates)}
                              : lstm_step(split(gates, hidden_, 1), state.c);
  }

 private:
  Tensor activate(size_t which, const Tensor& x) const {
    return activations_[which](clip_ ? clamp(x, -*clip_, *clip_) : x);
  }

  /// The gates are in the order update, reset, candidate.
  Tensor gru_step(const Tensors& from_input, const Tensors& from_state, const Tensor& h) const {
    const Tensor reset = activate(0, from_input[1] + from_state[1]);
    const Tensor candidate = resets_product_ ? addcmul(from_input[2], reset, from_state[2])
                                             : linear(reset * h, candidate_weight_) + from_input[2];
    return lerp(activate(1, candidate), h, activate(0, from_input[0] + from_state[0]));
  }

  /// The gates, and so the peepholes, are in the order input, output, forget, cell.
  State lstm_step(const Tensors& gates, const Tensor& previous) const {
    const auto gate = [&](size_t which, const Tensor& c) {
      return activate(
          0, peepholes_.empty() ? gates[which] : addcmul(gates[which], peepholes_[which], c));
    };
    const Tensor input = gate(0, previous);
    const Tensor forget = couples_gates_ ? 1 - input : gate(2, previous);
    const Tensor c = addcmul(forget * previous, input, activate(1, gates[3]));
    return {gate(1, c) * activations_[2](c), c};
  }

  Cell cell_;
  std::span<const Activation> activations_;
  Tensor input_weight_;
  Tensor input_bias_;
  Tensor weight_;
  /// Defined only where the reset gate scales it; otherwise it is part of `input_bias_`.
  Tensor bias_;
  Tensor candidate_weight_;
  Tensors peepholes_;
  int64_t hidden_;
  std::optional<double> clip_;
  bool couples_gates_;
  bool resets_product_;
};

/// Leaves the last state in `state`, and returns each step's `h`. `is_active` is [steps, N, 1], or
/// undefined if every sequence is whole.
Tensor run_direction(const Direction& direction, const Tensor& x, const Tensor& is_active,
                     bool backwards, State& state) {
  if (x.size(0) == 0) return state.h.unsqueeze(0).slice(0, 0, 0);
  const Tensors from_input = unbind(direction.input_gates(x));
  Tensors outputs(from_input.size());
  for (int64_t i = 0; i < x.size(0); ++i) {
    throw_if_cancelled();
    const int64_t time = backwards ? x.size(0) - 1 - i : i;
    State next = direction.step(from_input[time], state);
    if (is_active.defined()) {
      next.h = where(is_active[time], next.h, state.h);
      if (next.c.defined()) next.c = where(is_active[time], next.c, state.c);
    }
    state = std::move(next);
    outputs[time] = state.h;
  }
  return is_active.defined() ? where(is_active, stack(outputs), 0) : stack(outputs);
}

Tensor active_steps(const Tensor& lengths, int64_t steps) {
  // The look-up refuses a length outside [0, steps], also in a compiled plan.
  const Tensor checked = index_select(arange(steps + 1, lengths.device()), 0, lengths);
  return along(arange(steps, lengths.device()), 0, 3) < checked.unsqueeze(1);
}

void recurrent(Context& context, Cell cell) {
  const std::string& name = context.op_type();
  const int64_t layout = context.int_attribute("layout", 0);
  require<ValueError>(layout == 0 || layout == 1, "'layout' must be 0 or 1, got {}", layout);
  const auto laid_out = [&](const Tensor& x) { return layout == 1 ? x.transpose(0, 1) : x; };
  const size_t mode = context.choice("direction", {"forward", "reverse", "bidirectional"});
  const int64_t directions = mode == 2 ? 2 : 1;

  require_floating(name, context.input(0));
  require_rank(name, "X", context.input(0), 3);
  require_rank(name, "R", context.input(2), 3);
  const DType dtype = context.input(0).dtype();
  const Tensor x = widened(laid_out(context.input(0)));
  require_few_steps(x.size(0));
  const int64_t hidden = context.input(2).size(2);
  require<ShapeError>(hidden > 0 && hidden == context.int_attribute("hidden_size", hidden),
                      "'hidden_size' must be positive and agree with R, got {} and shape {}",
                      context.int_attribute("hidden_size", hidden), context.input(2).shape());
  const int64_t rows = static_cast<int64_t>(cell) * hidden;
  const auto check = [&](size_t index, std::string_view input, const Shape& shape) {
    if (context.has_input(index)) require_shape(name, input, context.input(index), shape);
  };
  const Shape state_shape =
      layout == 1 ? Shape{x.size(1), directions, hidden} : Shape{directions, x.size(1), hidden};
  check(1, "W", {directions, rows, x.size(2)});
  check(2, "R", {directions, rows, hidden});
  check(3, "B", {directions, 2 * rows});
  check(4, "sequence_lens", {x.size(1)});
  check(5, "initial_h", state_shape);
  check(6, "initial_c", state_shape);
  check(7, "P", {directions, 3 * hidden});

  const Tensor is_active =
      context.has_input(4) ? active_steps(context.input(4), x.size(0)) : Tensor();
  const std::vector<Activation> activations = activations_of(context, cell, directions);
  const size_t share = activations.size() / directions;
  Tensors sequences;
  Tensors last_h;
  Tensors last_c;
  for (int64_t i = 0; i < directions; ++i) {
    const auto initial = [&](size_t index) {
      return context.has_input(index) ? laid_out(context.input(index))[i].to(x.dtype())
                                      : zeros({x.size(1), hidden}, options_of(x));
    };
    const Direction direction(context, cell, i, std::span(activations).subspan(i * share, share));
    State state{initial(5), cell == Cell::Lstm ? initial(6) : Tensor()};
    sequences.push_back(run_direction(direction, x, is_active, mode == 1 || i == 1, state));
    last_h.push_back(state.h);
    last_c.push_back(state.c);
  }
  // The directions lie side by side within a sample, as the next layer wants them.
  const Tensor y = directions == 1 ? sequences[0].unsqueeze(2) : stack(sequences, 2);
  context.set_output((layout == 1 ? y.transpose(0, 1) : y.transpose(1, 2)).to(dtype));
  if (context.wants_output(1)) context.set_output(1, stack(last_h, layout).to(dtype));
  if (cell == Cell::Lstm && context.wants_output(2))
    context.set_output(2, stack(last_c, layout).to(dtype));
}

}  // namespace

Operators recurrent_operators() {
  static constexpr Operator kTable[] = {
      {"RNN", 1, [](Context& context) { recurrent(context, Cell::Rnn); }, "xxxxsx",
       "activation_alpha activation_beta activations clip direction hidden_size layout"},
      {"GRU", 3, [](Context& context) { recurrent(context, Cell::Gru); }, "xxxxsx",
       "activation_alpha activation_beta activations clip direction hidden_size layout "
       "linear_before_reset"},
      {"LSTM", 1, [](Context& context) { recurrent(context, Cell::Lstm); }, "xxxxsxxx",
       "activation_alpha activation_beta activations clip direction hidden_size layout "
       "input_forget"},
  };
  return kTable;
}

}  // namespace tensel::onnx
