// The constructors of the C++ layers, which take PyTorch's arguments by name.
#include <tensel/nn.h>

#include "bindings.h"
#include "options.h"

namespace tensel::python {
namespace {

/// The Python object for a new module, as the class whose call it has.
template <class M>
nb::object to_object(const M& module) {
  if constexpr (std::derived_from<M, nn::Layer>) {
    return nb::cast(nn::Layer(module));
  } else if constexpr (std::derived_from<M, nn::Loss>) {
    return nb::cast(nn::Loss(module));
  } else {
    return nb::cast(module);
  }
}

/// Passes the arguments straight on.
template <class M, class... Parameters>
nb::object make(Parameters... arguments) {
  return to_object(M(arguments...));
}

/// Gathers the arguments into the only parameter.
template <class M, class Options, class... Fields>
nb::object make_from(Fields... fields) {
  return to_object(M(Options{fields...}));
}

/// Passes the first argument on, and gathers the others.
template <class M, class First, class Options, class... Fields>
nb::object make_sized(First first, Fields... fields) {
  return to_object(M(first, Options{fields...}));
}

/// Passes the first two arguments on, and gathers the others.
template <class M, class Options, class... Fields>
nb::object make_between(int64_t first, int64_t second, Fields... fields) {
  return to_object(M(first, second, Options{fields...}));
}

#define TENSEL_CONV_LAYER                                                              \
  "(in_channels, out_channels, kernel_size, stride, padding, dilation, groups, bias, " \
  "padding_mode) -> Layer"
template <class M>
nb::object make_conv(int64_t in, int64_t out, const IntList& kernel, const IntList& stride,
                     const ConvPadding& padding, const IntList& dilation, int64_t groups, bool bias,
                     PadMode mode) {
  return to_object(
      M(in, out, kernel, {stride, padding.amounts, dilation, groups, bias, mode, padding.same}));
}

#define TENSEL_CONV_TRANSPOSE_LAYER                                                          \
  "(in_channels, out_channels, kernel_size, stride, padding, output_padding, groups, bias, " \
  "dilation) -> Layer"
template <class M>
nb::object make_conv_transpose(int64_t in, int64_t out, const IntList& kernel,
                               const IntList& stride, const IntList& padding,
                               const IntList& output_padding, int64_t groups, bool bias,
                               const IntList& dilation) {
  return to_object(M(in, out, kernel, {stride, padding, output_padding, groups, bias, dilation}));
}

#define TENSEL_MAX_POOL_LAYER "(kernel_size, stride, padding, dilation, ceil_mode) -> Layer"
template <class M>
constexpr auto kMakeMaxPool = make_sized<M, IntList, MaxPoolOptions, Axes, IntList, IntList, bool>;

#define TENSEL_AVG_POOL_LAYER \
  "(kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override) -> Layer"
template <class M>
constexpr auto kMakeAvgPool =
    make_sized<M, IntList, AvgPoolOptions, Axes, IntList, bool, bool, OptionalInt>;

#define TENSEL_RUNNING_NORM "(num_features, eps, momentum, affine, track_running_stats) -> Layer"
template <class M>
constexpr auto kMakeBatchNorm =
    make_sized<M, int64_t, nn::BatchNormLayerOptions, double, OptionalReal, bool, bool>;
template <class M>
constexpr auto kMakeInstanceNorm =
    make_sized<M, int64_t, nn::InstanceNormLayerOptions, double, double, bool, bool>;

#define TENSEL_RECURRENT \
  "(input_size, hidden_size, num_layers, bias, batch_first, dropout, bidirectional"
template <class M>
constexpr auto kMakeRecurrent =
    make_between<M, nn::RecurrentLayerOptions, int64_t, bool, bool, double, bool>;

void define_basic_layers(nb::handle scope) {
  define_in(scope,
            {
                {"Linear(in_features, out_features, bias) -> Layer",
                 make<nn::Linear, int64_t, int64_t, bool>},
                {"Embedding(num_embeddings, embedding_dim, padding_idx) -> Layer",
                 make<nn::Embedding, int64_t, int64_t, OptionalInt>},
                {"Flatten(start_dim, end_dim) -> Layer", make<nn::Flatten, int64_t, int64_t>},
                {"Unflatten(dim, unflattened_size) -> Layer", make<nn::Unflatten, int64_t, Shape>},
                {"Upsample(size, scale_factor, mode, align_corners) -> Layer",
                 [](const Axes& size, const OptionalReals& scale_factor, InterpolateMode mode,
                    std::optional<bool> align_corners) {
                   return make<nn::Upsample>(
                       interpolate_options(size, scale_factor, mode, align_corners));
                 }},
                {"Dropout(p) -> Layer", make<nn::Dropout, double>},
                {"Dropout1d(p) -> Layer", make<nn::Dropout1d, double>},
                {"Dropout2d(p) -> Layer", make<nn::Dropout2d, double>},
                {"Dropout3d(p) -> Layer", make<nn::Dropout3d, double>},
                {"ReLU() -> Layer", make<nn::ReLU>},
                {"ReLU6() -> Layer", make<nn::ReLU6>},
                {"LeakyReLU(negative_slope) -> Layer", make<nn::LeakyReLU, double>},
                {"PReLU(num_parameters, init) -> Layer", make<nn::PReLU, int64_t, double>},
                {"ELU(alpha) -> Layer", make<nn::ELU, double>},
                {"CELU(alpha) -> Layer", make<nn::CELU, double>},
                {"SELU() -> Layer", make<nn::SELU>},
                {"GELU(approximate) -> Layer", make<nn::GELU, GeluApproximation>},
                {"SiLU() -> Layer", make<nn::SiLU>},
                {"Mish() -> Layer", make<nn::Mish>},
                {"Sigmoid() -> Layer", make<nn::Sigmoid>},
                {"LogSigmoid() -> Layer", make<nn::LogSigmoid>},
                {"Tanh() -> Layer", make<nn::Tanh>},
                {"Softplus(beta, threshold) -> Layer", make<nn::Softplus, double, double>},
                {"Softsign() -> Layer", make<nn::Softsign>},
                {"Hardtanh(min_val, max_val) -> Layer", make<nn::Hardtanh, double, double>},
                {"Hardsigmoid() -> Layer", make<nn::Hardsigmoid>},
                {"Hardswish() -> Layer", make<nn::Hardswish>},
                {"GLU(dim) -> Layer", make<nn::GLU, int64_t>},
                {"Softmax(dim) -> Layer", make<nn::Softmax, int64_t>},
                {"LogSoftmax(dim) -> Layer", make<nn::LogSoftmax, int64_t>},
            });
}

void define_spatial_layers(nb::handle scope) {
  define_in(
      scope,
      {
          {"Conv1d" TENSEL_CONV_LAYER, make_conv<nn::Conv1d>},
          {"Conv2d" TENSEL_CONV_LAYER, make_conv<nn::Conv2d>},
          {"Conv3d" TENSEL_CONV_LAYER, make_conv<nn::Conv3d>},
          {"ConvTranspose1d" TENSEL_CONV_TRANSPOSE_LAYER, make_conv_transpose<nn::ConvTranspose1d>},
          {"ConvTranspose2d" TENSEL_CONV_TRANSPOSE_LAYER, make_conv_transpose<nn::ConvTranspose2d>},
          {"ConvTranspose3d" TENSEL_CONV_TRANSPOSE_LAYER, make_conv_transpose<nn::ConvTranspose3d>},
          {"MaxPool1d" TENSEL_MAX_POOL_LAYER, kMakeMaxPool<nn::MaxPool1d>},
          {"MaxPool2d" TENSEL_MAX_POOL_LAYER, kMakeMaxPool<nn::MaxPool2d>},
          {"MaxPool3d" TENSEL_MAX_POOL_LAYER, kMakeMaxPool<nn::MaxPool3d>},
          {"AvgPool1d" TENSEL_AVG_POOL_LAYER, kMakeAvgPool<nn::AvgPool1d>},
          {"AvgPool2d" TENSEL_AVG_POOL_LAYER, kMakeAvgPool<nn::AvgPool2d>},
          {"AvgPool3d" TENSEL_AVG_POOL_LAYER, kMakeAvgPool<nn::AvgPool3d>},
      });
}

void define_normalization_layers(nb::handle scope) {
  define_in(scope,
            {
                {"BatchNorm1d" TENSEL_RUNNING_NORM, kMakeBatchNorm<nn::BatchNorm1d>},
                {"BatchNorm2d" TENSEL_RUNNING_NORM, kMakeBatchNorm<nn::BatchNorm2d>},
                {"BatchNorm3d" TENSEL_RUNNING_NORM, kMakeBatchNorm<nn::BatchNorm3d>},
                {"InstanceNorm1d" TENSEL_RUNNING_NORM, kMakeInstanceNorm<nn::InstanceNorm1d>},
                {"InstanceNorm2d" TENSEL_RUNNING_NORM, kMakeInstanceNorm<nn::InstanceNorm2d>},
                {"InstanceNorm3d" TENSEL_RUNNING_NORM, kMakeInstanceNorm<nn::InstanceNorm3d>},
                {"LayerNorm(normalized_shape, eps, elementwise_affine, bias) -> Layer",
                 make_sized<nn::LayerNorm, IntList, nn::LayerNormOptions, double, bool, bool>},
                {"RMSNorm(normalized_shape, eps, elementwise_affine) -> Layer",
                 make_sized<nn::RMSNorm, IntList, nn::RMSNormOptions, OptionalReal, bool>},
                {"GroupNorm(num_groups, num_channels, eps, affine) -> Layer",
                 make_between<nn::GroupNorm, nn::GroupNormOptions, double, bool>},
            });
}

void define_sequence_layers(nb::handle scope) {
  define_in(
      scope,
      {
          {"MultiheadAttention(embed_dim, num_heads, dropout, bias, add_bias_kv, add_zero_attn, "
           "kdim, vdim, batch_first) -> Module",
           make_between<nn::MultiheadAttention, nn::MultiheadAttentionOptions, double, bool, bool,
                        bool, OptionalInt, OptionalInt, bool>},
          {"RotaryEmbedding(dim, base, interleaved) -> Module",
           make_sized<nn::RotaryEmbedding, int64_t, RotaryOptions, double, bool>},
          {"RNN" TENSEL_RECURRENT ", nonlinearity) -> Module",
           [](int64_t in, int64_t hidden, int64_t layers, bool bias, bool batch_first,
              double dropout, bool bidirectional, Nonlinearity nonlinearity) {
             return to_object(nn::RNN(
                 in, hidden, {layers, bias, batch_first, dropout, bidirectional}, nonlinearity));
           }},
          {"GRU" TENSEL_RECURRENT ") -> Module", kMakeRecurrent<nn::GRU>},
          {"LSTM" TENSEL_RECURRENT ") -> Module", kMakeRecurrent<nn::LSTM>},
          {"RNNCell(input_size, hidden_size, bias, nonlinearity) -> Module",
           make<nn::RNNCell, int64_t, int64_t, bool, Nonlinearity>},
          {"GRUCell(input_size, hidden_size, bias) -> Module",
           make<nn::GRUCell, int64_t, int64_t, bool>},
          {"LSTMCell(input_size, hidden_size, bias) -> Module",
           make<nn::LSTMCell, int64_t, int64_t, bool>},
      });
}

void define_loss_layers(nb::handle scope) {
  define_in(
      scope,
      {
          {"CrossEntropyLoss(weight, ignore_index, reduction, label_smoothing) -> Loss",
           make_from<nn::CrossEntropyLoss, CrossEntropyOptions, OptionalTensor, int64_t, Reduction,
                     double>},
          {"NLLLoss(weight, ignore_index, reduction) -> Loss",
           make_from<nn::NLLLoss, NllLossOptions, OptionalTensor, int64_t, Reduction>},
          {"MSELoss(reduction) -> Loss", make<nn::MSELoss, Reduction>},
          {"L1Loss(reduction) -> Loss", make<nn::L1Loss, Reduction>},
          {"HuberLoss(reduction, delta) -> Loss", make<nn::HuberLoss, Reduction, double>},
          {"SmoothL1Loss(reduction, beta) -> Loss", make<nn::SmoothL1Loss, Reduction, double>},
          {"KLDivLoss(reduction, log_target) -> Loss", make<nn::KLDivLoss, Reduction, bool>},
          {"BCELoss(weight, reduction) -> Loss",
           make_from<nn::BCELoss, BinaryCrossEntropyOptions, OptionalTensor, Reduction>},
          {"BCEWithLogitsLoss(weight, reduction, pos_weight) -> Loss",
           make_from<nn::BCEWithLogitsLoss, BinaryCrossEntropyWithLogitsOptions, OptionalTensor,
                     Reduction, OptionalTensor>},
      });
}

}  // namespace

void bind_layers(nb::module_& module) {
  const nb::handle scope =
      module.def_submodule("layers", "The constructors of the C++ layers.").release();
  define_basic_layers(scope);
  define_spatial_layers(scope);
  define_normalization_layers(scope);
  define_sequence_layers(scope);
  define_loss_layers(scope);
}

}  // namespace tensel::python
