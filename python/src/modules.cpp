// What the Python layers do with a C++ module once they have made one, and `nn.init`.
#include <tensel/nn.h>

#include "bindings.h"
#include "state.h"

namespace tensel::python {

template <std::derived_from<nn::Module> M>
inline constexpr auto kConversion<M> = Conversion(ArgumentType{"Module", is_bound<M>}, to_bound<M>);

namespace {

void bind_module(nb::module_& module) {
  using nn::Module;
  define_in(
      nb::class_<Module, Stateful>(module, "Module").def(nb::init<>()),
      {
          {"own_parameters(self) -> dict[str, Tensor]",
           [](const Module& self) { return to_dict(self.named_parameters(false)); }},
          {"own_buffers(self) -> dict[str, Tensor]",
           [](const Module& self) { return to_dict(self.named_buffers(false)); }},
          {"get_submodule(self, name) -> Module",
           [](const Module& self, const std::string& name) {
             return nb::cast(nn::Layer::from(self.get_submodule(name)));
           }},
          {"set_parameter(self, name, tensor) -> None",
           [](const Module& self, const std::string& name, const OptionalTensor& tensor) {
             self.set_parameter(name, tensor);
           }},
          {"set_buffer(self, name, tensor) -> None",
           [](const Module& self, const std::string& name, const OptionalTensor& tensor) {
             self.set_buffer(name, tensor);
           }},
          {"link_module(self, name, child) -> None",
           [](const Module& self, const std::string& name, const Module& child) {
             if (!self.get_submodule(name).is_same(child)) self.set_module(name, child);
           }},
          {"load(self, state, strict) -> tuple[list[str], list[str]]",
           [](const Module& self, const StateDict& state, bool strict) -> nb::object {
             const nn::IncompatibleKeys keys = self.load_state_dict(state, strict);
             return nb::make_tuple(to_list(keys.missing_keys), to_list(keys.unexpected_keys));
           }},
          {"train(self, mode) -> None", [](const Module& self, bool mode) { self.train(mode); }},
          {"to(self, dtype) -> None", [](const Module& self, DType dtype) { self.to(dtype); }},
          {"settings(self) -> str", [](const Module& self) { return self.settings(); }},
      });
}

template <class... Modules>
void bind_classes(nb::module_& module, std::initializer_list<const char*> names) {
  const auto* name = names.begin();
  (nb::class_<Modules, nn::Module>(module, *name++), ...);
}

template <class M>
Tensor call_with_optional(const M& layer, const Tensor& x, const OptionalTensor& second) {
  return layer(x, second);
}

template <class M>
std::vector<Tensor> call_recurrent(const M& layer, const Tensor& x, const OptionalTensor& h) {
  const RecurrentResult result = layer(x, h);
  return {result.output, result.h_n};
}

void define_calls(nb::module_& module) {
  bind_classes<nn::Layer, nn::Loss, nn::MultiheadAttention, nn::RotaryEmbedding, nn::RNN, nn::GRU,
               nn::LSTM, nn::RNNCell, nn::GRUCell, nn::LSTMCell>(
      module, {"Layer", "Loss", "MultiheadAttention", "RotaryEmbedding", "RNN", "GRU", "LSTM",
               "RNNCell", "GRUCell", "LSTMCell"});
  define(
      kInternal,
      {
          {"call_layer(input, layer, inplace=False)",
           [](const Tensor& x, const nn::Layer& layer) { return layer(x); }},
          {"call_loss(loss, input, target)", [](const nn::Loss& loss, const Tensor& x,
                                                const Tensor& target) { return loss(x, target); }},
          {"call_rotary(layer, input, positions)", call_with_optional<nn::RotaryEmbedding>},
          {"call_rnn_cell(layer, input, hx)", call_with_optional<nn::RNNCell>},
          {"call_gru_cell(layer, input, hx)", call_with_optional<nn::GRUCell>},
          {"call_rnn(layer, input, hx) -> tuple[Tensor, Tensor]", call_recurrent<nn::RNN>},
          {"call_gru(layer, input, hx) -> tuple[Tensor, Tensor]", call_recurrent<nn::GRU>},
          {"call_lstm_cell(layer, input, h, c) -> tuple[Tensor, Tensor]",
           [](const nn::LSTMCell& layer, const Tensor& x, const OptionalTensor& h,
              const OptionalTensor& c) {
             const LstmState state = layer(x, {h, c});
             return std::vector{state.h, state.c};
           }},
          {"call_lstm(layer, input, h, c) -> tuple[Tensor, Tensor, Tensor]",
           [](const nn::LSTM& layer, const Tensor& x, const OptionalTensor& h,
              const OptionalTensor& c) {
             const LstmResult result = layer(x, {h, c});
             return std::vector{result.output, result.h_n, result.c_n};
           }},
          {"call_attention(layer, query, key, value, key_padding_mask, need_weights, attn_mask, "
           "average_attn_weights, is_causal) -> tuple[Tensor, Tensor | None]",
           [](const nn::MultiheadAttention& layer, const Tensor& query, const Tensor& key,
              const Tensor& value, const OptionalTensor& key_padding_mask, bool need_weights,
              const OptionalTensor& attn_mask, bool average, bool is_causal) {
             const nn::AttentionResult result =
                 layer(query, key, value,
                       {key_padding_mask, need_weights, attn_mask, average, is_causal});
             return std::vector{result.output, result.weights};
           }},
      });
}

template <Tensor (*fill)(const Tensor&, double, double)>
Tensor from_distribution(const Tensor& x, double a, double b, const OptionalGenerator& generator) {
  return draw(generator, [&] { return fill(x, a, b); });
}

template <Tensor (*fill)(const Tensor&, double)>
Tensor xavier(const Tensor& x, double gain, const OptionalGenerator& generator) {
  return draw(generator, [&] { return fill(x, gain); });
}

#define TENSEL_KAIMING "(tensor, a=0, mode='fan_in', nonlinearity='leaky_relu', generator=None)"
template <Tensor (*fill)(const Tensor&, const nn::init::KaimingOptions&)>
Tensor kaiming(const Tensor& x, double a, const std::string& mode, const std::string& nonlinearity,
               const OptionalGenerator& generator) {
  return draw(generator, [&] { return fill(x, {a, mode, nonlinearity}); });
}

void define_init(nb::handle scope) {
  using namespace nn::init;
  define_in(
      scope,
      {
          {"constant_(tensor, val)", constant_, "Fills the tensor with one value."},
          {"zeros_(tensor)", zeros_, "Fills the tensor with zeros."},
          {"ones_(tensor)", ones_, "Fills the tensor with ones."},
          {"uniform_(tensor, a=0.0, b=1.0, generator=None)", from_distribution<uniform_>,
           "Fills the tensor with uniform values in [a, b)."},
          {"normal_(tensor, mean=0.0, std=1.0, generator=None)", from_distribution<normal_>,
           "Fills the tensor with normal values."},
          {"xavier_uniform_(tensor, gain=1.0, generator=None)", xavier<xavier_uniform_>,
           "Uniform values of variance 2 gain^2 / (fan_in + fan_out)."},
          {"xavier_normal_(tensor, gain=1.0, generator=None)", xavier<xavier_normal_>,
           "Normal values of variance 2 gain^2 / (fan_in + fan_out)."},
          {"kaiming_uniform_" TENSEL_KAIMING, kaiming<kaiming_uniform_>,
           "Uniform values of variance gain^2 / fan."},
          {"kaiming_normal_" TENSEL_KAIMING, kaiming<kaiming_normal_>,
           "Normal values of variance gain^2 / fan."},
          {"calculate_gain(nonlinearity, param=None) -> _float",
           [](const std::string& name, OptionalReal param) { return calculate_gain(name, param); },
           "The scale that keeps a signal's variance through `nonlinearity`."},
      });
}

}  // namespace

void bind_modules(nb::module_& module) {
  bind_module(module);
  define_calls(module);
  define_init(module.def_submodule("init", "The functions of `tensel.nn.init`.").release());
  define(kInternal, {
                        {"clip_grad_norm_(parameters, max_norm, norm_type)", nn::clip_grad_norm_},
                        {"clip_grad_value_(parameters, clip_value) -> None", nn::clip_grad_value_},
                    });
}

}  // namespace tensel::python
