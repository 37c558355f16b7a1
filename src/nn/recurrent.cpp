#include "tensel/nn/recurrent.h"

#include "nn/layer_support.h"

namespace tensel::nn {
namespace {

constexpr int64_t kRnnGates = 1;
constexpr int64_t kGruGates = 3;
constexpr int64_t kLstmGates = 4;

void add_weights(const Module& module, const std::string& suffix, int64_t gates, int64_t input_size,
                 int64_t hidden_size, bool bias) {
  require_at_least(module.type_name(), "input_size", input_size, 1);
  require_at_least(module.type_name(), "hidden_size", hidden_size, 1);
  const int64_t rows = checked_numel(module.type_name(), {gates, hidden_size});
  add_parameter(module, "weight_ih" + suffix, default_uniform({rows, input_size}, hidden_size));
  add_parameter(module, "weight_hh" + suffix, default_uniform({rows, hidden_size}, hidden_size));
  for (const char* name : {"bias_ih", "bias_hh"}) {
    add_parameter(module, name + suffix, bias ? default_uniform({rows}, hidden_size) : Tensor());
  }
}

RecurrentWeights weights_of(const Module& module, const std::string& suffix = "") {
  return {module.get_parameter("weight_ih" + suffix), module.get_parameter("weight_hh" + suffix),
          module.get_parameter("bias_ih" + suffix), module.get_parameter("bias_hh" + suffix)};
}

int64_t directions(const RecurrentLayerOptions& options) { return options.bidirectional ? 2 : 1; }

std::string suffix_of(int64_t layer, int64_t direction) {
  return fmt::format("_l{}{}", layer, direction == 1 ? "_reverse" : "");
}

std::string describe(int64_t input_size, int64_t hidden_size,
                     const RecurrentLayerOptions& options) {
  std::string text = fmt::format("{}, {}", input_size, hidden_size);
  if (options.num_layers != 1) text += fmt::format(", num_layers={}", options.num_layers);
  if (!options.bias) text += ", bias=False";
  if (options.batch_first) text += ", batch_first=True";
  if (options.dropout != 0) text += fmt::format(", dropout={}", options.dropout);
  if (options.bidirectional) text += ", bidirectional=True";
  return text;
}

Module cell(const char* name, int64_t gates, int64_t input_size, int64_t hidden_size, bool bias) {
  Module module(name, describe(input_size, hidden_size, {.bias = bias}));
  add_weights(module, "", gates, input_size, hidden_size, bias);
  return module;
}

}  // namespace

RNNBase::RNNBase(const std::string& type_name, int64_t gates, int64_t input_size,
                 int64_t hidden_size, const RecurrentLayerOptions& options)
    : Module(type_name, describe(input_size, hidden_size, options)), options_(options) {
  require_at_least(type_name, "num_layers", options.num_layers, 1);
  require_probability(type_name, "dropout", options.dropout);
  for (int64_t layer = 0; layer < options.num_layers; ++layer) {
    const int64_t width = layer == 0 ? input_size : hidden_size * directions(options);
    for (int64_t direction = 0; direction < directions(options); ++direction) {
      add_weights(*this, suffix_of(layer, direction), gates, width, hidden_size, options.bias);
    }
  }
}

std::vector<RecurrentWeights> RNNBase::weights() const {
  std::vector<RecurrentWeights> all;
  for (int64_t layer = 0; layer < options_.num_layers; ++layer) {
    for (int64_t direction = 0; direction < directions(options_); ++direction) {
      all.push_back(weights_of(*this, suffix_of(layer, direction)));
    }
  }
  return all;
}

RecurrentOptions RNNBase::call_options() const {
  return {.batch_first = options_.batch_first,
          .dropout = options_.dropout,
          .training = options_.dropout > 0 && is_training(),
          .bidirectional = options_.bidirectional};
}

RNN::RNN(int64_t input_size, int64_t hidden_size, const RecurrentLayerOptions& options,
         Nonlinearity nonlinearity)
    : RNNBase("RNN", kRnnGates, input_size, hidden_size, options), nonlinearity_(nonlinearity) {}

RecurrentResult RNN::operator()(const Tensor& x, const Tensor& h_0) const {
  return rnn(x, h_0, weights(), call_options(), nonlinearity_);
}

GRU::GRU(int64_t input_size, int64_t hidden_size, const RecurrentLayerOptions& options)
    : RNNBase("GRU", kGruGates, input_size, hidden_size, options) {}

RecurrentResult GRU::operator()(const Tensor& x, const Tensor& h_0) const {
  return gru(x, h_0, weights(), call_options());
}

LSTM::LSTM(int64_t input_size, int64_t hidden_size, const RecurrentLayerOptions& options)
    : RNNBase("LSTM", kLstmGates, input_size, hidden_size, options) {}

LstmResult LSTM::operator()(const Tensor& x, const LstmState& state) const {
  return lstm(x, state, weights(), call_options());
}

RNNCell::RNNCell(int64_t input_size, int64_t hidden_size, bool bias, Nonlinearity nonlinearity)
    : Module(cell("RNNCell", kRnnGates, input_size, hidden_size, bias)),
      nonlinearity_(nonlinearity) {}

Tensor RNNCell::operator()(const Tensor& x, const Tensor& h) const {
  return rnn_cell(x, h, weights_of(*this), nonlinearity_);
}

GRUCell::GRUCell(int64_t input_size, int64_t hidden_size, bool bias)
    : Module(cell("GRUCell", kGruGates, input_size, hidden_size, bias)) {}

Tensor GRUCell::operator()(const Tensor& x, const Tensor& h) const {
  return gru_cell(x, h, weights_of(*this));
}

LSTMCell::LSTMCell(int64_t input_size, int64_t hidden_size, bool bias)
    : Module(cell("LSTMCell", kLstmGates, input_size, hidden_size, bias)) {}

LstmState LSTMCell::operator()(const Tensor& x, const LstmState& state) const {
  return lstm_cell(x, state, weights_of(*this));
}

}  // namespace tensel::nn
