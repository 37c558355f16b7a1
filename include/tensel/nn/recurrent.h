#pragma once

#include <string>
#include <vector>

#include "tensel/nn/module.h"
#include "tensel/ops/sequence.h"

namespace tensel::nn {

// Shapes are those of "tensel/ops/sequence.h". An undefined state is zeros.

struct RecurrentLayerOptions {
  int64_t num_layers = 1;
  bool bias = true;
  bool batch_first = false;
  /// Applies to the output of each layer but the last, in training mode.
  double dropout = 0;
  bool bidirectional = false;
};

/// What RNN, GRU and LSTM share: "weight_ih_l0", "bias_hh_l1_reverse" and their kin.
class TENSEL_API RNNBase : public Module {
 protected:
  RNNBase(const std::string& type_name, int64_t gates, int64_t input_size, int64_t hidden_size,
          const RecurrentLayerOptions& options);
  std::vector<RecurrentWeights> weights() const;
  RecurrentOptions call_options() const;

 private:
  RecurrentLayerOptions options_;
};

class TENSEL_API RNN : public RNNBase {
 public:
  RNN(int64_t input_size, int64_t hidden_size, const RecurrentLayerOptions& options = {},
      Nonlinearity nonlinearity = Nonlinearity::Tanh);
  RecurrentResult operator()(const Tensor& x, const Tensor& h_0 = {}) const;

 private:
  Nonlinearity nonlinearity_;
};

struct TENSEL_API GRU : RNNBase {
  GRU(int64_t input_size, int64_t hidden_size, const RecurrentLayerOptions& options = {});
  RecurrentResult operator()(const Tensor& x, const Tensor& h_0 = {}) const;
};

struct TENSEL_API LSTM : RNNBase {
  LSTM(int64_t input_size, int64_t hidden_size, const RecurrentLayerOptions& options = {});
  LstmResult operator()(const Tensor& x, const LstmState& state = {}) const;
};

// One step of one layer.

class TENSEL_API RNNCell : public Module {
 public:
  RNNCell(int64_t input_size, int64_t hidden_size, bool bias = true,
          Nonlinearity nonlinearity = Nonlinearity::Tanh);
  Tensor operator()(const Tensor& x, const Tensor& h = {}) const;

 private:
  Nonlinearity nonlinearity_;
};

struct TENSEL_API GRUCell : Module {
  GRUCell(int64_t input_size, int64_t hidden_size, bool bias = true);
  Tensor operator()(const Tensor& x, const Tensor& h = {}) const;
};

struct TENSEL_API LSTMCell : Module {
  LSTMCell(int64_t input_size, int64_t hidden_size, bool bias = true);
  LstmState operator()(const Tensor& x, const LstmState& state = {}) const;
};

}  // namespace tensel::nn
