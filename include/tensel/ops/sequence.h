#pragma once

#include <vector>

#include "tensel/tensor.h"

namespace tensel {

struct RotaryOptions {
  /// Pair `i` turns by `position * base^(-2i / E)` radians.
  double base = 10000;
  /// Pairs feature `2i` with `2i + 1`, not feature `i` with `i + E / 2`.
  bool interleaved = false;
};

/// Rotates pairs of the features of `x` [..., E] by their position. `positions` broadcasts to the
/// other dimensions: [L] for `x` [N, heads, L, E], or [N, 1, L] if each sample has its own.
TENSEL_API Tensor rotary_embedding(const Tensor& x, const Tensor& positions,
                                   const RotaryOptions& options = {});

/// One layer in one direction, in PyTorch's layout. The rows hold an LSTM's gates in the order
/// input, forget, cell, output, and a GRU's in the order reset, update, new.
struct RecurrentWeights {
  /// [gates * H, input size].
  Tensor weight_ih = {};
  /// [gates * H, H].
  Tensor weight_hh = {};
  /// [gates * H], or undefined.
  Tensor bias_ih = {};
  Tensor bias_hh = {};
};

enum class Nonlinearity : uint8_t { Tanh, Relu };

struct LstmState {
  Tensor h = {};
  Tensor c = {};
};

// One step. `x` is [N, input size] and the state [N, H], or both have no N. An undefined state is
// zeros, here and below.

TENSEL_API Tensor rnn_cell(const Tensor& x, const Tensor& h, const RecurrentWeights& weights,
                           Nonlinearity nonlinearity = Nonlinearity::Tanh);
TENSEL_API Tensor gru_cell(const Tensor& x, const Tensor& h, const RecurrentWeights& weights);
TENSEL_API LstmState lstm_cell(const Tensor& x, const LstmState& state,
                               const RecurrentWeights& weights);

struct RecurrentOptions {
  /// Inputs and outputs are [N, L, features], not [L, N, features]. The state is not affected.
  bool batch_first = false;
  /// Applies to the output of each layer but the last, if `training` is set.
  double dropout = 0;
  bool training = true;
  bool bidirectional = false;
};

struct RecurrentResult {
  /// [L, N, directions * H].
  Tensor output;
  Tensor h_n;
};

struct LstmResult {
  /// [L, N, directions * H].
  Tensor output;
  Tensor h_n;
  Tensor c_n;
};

// Whole sequences. `x` is [L, N, input size] and the state [layers * directions, N, H], or both
// have no N. `weights` follows the state: layer by layer, the forward direction first.

TENSEL_API RecurrentResult rnn(const Tensor& x, const Tensor& h_0,
                               const std::vector<RecurrentWeights>& weights,
                               const RecurrentOptions& options = {},
                               Nonlinearity nonlinearity = Nonlinearity::Tanh);
TENSEL_API RecurrentResult gru(const Tensor& x, const Tensor& h_0,
                               const std::vector<RecurrentWeights>& weights,
                               const RecurrentOptions& options = {});
TENSEL_API LstmResult lstm(const Tensor& x, const LstmState& state,
                           const std::vector<RecurrentWeights>& weights,
                           const RecurrentOptions& options = {});

}  // namespace tensel
