#include <gtest/gtest.h>

#include <cmath>

#include "tensel/tensel.h"

namespace tensel::nn {
namespace {

/// Checksums of the output, the input's gradient, the parameters' gradients and the buffers on a
/// second call in training mode, and then of the output in evaluation mode.
using Checksums = std::array<double, 5>;

struct Reference {
  const char* type_name;
  const char* keys_and_shapes;
  Checksums sums;
};

constexpr Reference kReference[] = {
#include "reference.inc"
};

Tensor wave(const Shape& shape, double phase) {
  return 4 * sin(arange(shape.product(), float64) * 1.7 + phase).reshape(shape);
}

Tensor checksum(const Tensor& tensor) { return (tensor * wave(tensor.shape(), 0.5)).sum(); }

/// `module` as a layer that calls `function(module, x)`.
template <class M, class F>
Layer calling(const M& module, F function) {
  struct Adapter : Module {
    Adapter(const M& module, F call) : Module(module), inner(module), function(call) {}
    M inner;
    F function;
    Tensor operator()(const Tensor& x) const { return function(inner, x); }
  };
  return Adapter(module, function);
}

Tensor flat(const AttentionResult& result) {
  const auto& [output, weights] = result;
  return weights.defined() ? cat({output.flatten(), weights.flatten()}) : output.flatten();
}

template <class M>
Layer output_of(const M& module) {
  return calling(module, [](const M& layer, const Tensor& x) { return layer(x).output; });
}

Layer self_attention(const MultiheadAttention& module, const AttentionCallOptions& options) {
  return calling(module,
                 [=](const auto& layer, const Tensor& x) { return flat(layer(x, x, x, options)); });
}

Layer cross_attention(const MultiheadAttention& module, int64_t kdim, int64_t vdim) {
  return calling(module, [=](const auto& layer, const Tensor& x) {
    return flat(layer(x, wave({2, 5, kdim}, 7), wave({2, 5, vdim}, 8)));
  });
}

Layer against(const Loss& module, const Tensor& target) {
  return calling(module, [=](const Loss& loss, const Tensor& x) { return loss(x, target); });
}

Tensor padding() { return tensor({{false, false, true}, {false, true, false}}); }
Tensor weight() { return tensor({1.0, 2.0, 4.0}); }
Tensor soft() { return sigmoid(wave({2, 3}, 6)); }

struct Case {
  Layer layer;
  Shape input;
};

/// In the order of make_reference.py.
std::vector<Case> cases() {
  return {
      {ReLU(), {2, 3, 4}},
      {ReLU6(), {2, 3, 4}},
      {SELU(), {2, 3, 4}},
      {SiLU(), {2, 3, 4}},
      {Mish(), {2, 3, 4}},
      {Sigmoid(), {2, 3, 4}},
      {LogSigmoid(), {2, 3, 4}},
      {Tanh(), {2, 3, 4}},
      {Softsign(), {2, 3, 4}},
      {Hardsigmoid(), {2, 3, 4}},
      {Hardswish(), {2, 3, 4}},
      {GELU(), {2, 3, 4}},
      {GLU(), {2, 3, 4}},
      {Identity(), {2, 3, 4}},
      {Flatten(), {2, 3, 4}},
      {LeakyReLU(0.2), {2, 3, 4}},
      {PReLU(3), {2, 3, 4}},
      {ELU(0.5), {2, 3, 4}},
      {CELU(0.5), {2, 3, 4}},
      {Softplus(2, 3), {2, 3, 4}},
      {Hardtanh(-2, 1), {2, 3, 4}},
      {Softmax(1), {2, 3, 4}},
      {LogSoftmax(1), {2, 3, 4}},
      {Linear(4, 5), {2, 3, 4}},
      {GELU(GeluApproximation::Tanh), {2, 3}},
      {Linear(4, 5, false), {4}},
      {Unflatten(1, {2, 2}), {3, 4}},
      {Upsample({.scale_factor = {2}, .mode = InterpolateMode::Bilinear}), {1, 2, 3, 3}},
      {Conv1d(4, 6, 3, {.stride = 2, .padding = 1, .groups = 2}), {2, 4, 7}},
      {Conv2d(2, 3, {2, 3}, {.dilation = 2, .bias = false}), {2, 2, 5, 6}},
      {Conv2d(2, 3, 3, {.padding = {1, 2}, .padding_mode = PadMode::Reflect}), {2, 4, 5}},
      {Conv2d(2, 3, {2, 4}, {.padding_mode = PadMode::Circular, .same_padding = true}),
       {1, 2, 4, 5}},
      {Conv3d(2, 2, 3, {.same_padding = true}), {1, 2, 3, 3, 4}},
      {ConvTranspose1d(4, 6, 3, {.stride = 2, .padding = 1, .output_padding = 1, .groups = 2}),
       {2, 4, 5}},
      {ConvTranspose2d(2, 3, 2, {.dilation = 2}), {2, 2, 3, 3}},
      {ConvTranspose3d(2, 1, 2), {1, 2, 2, 2, 3}},
      {MaxPool1d(3, {.stride = 2, .padding = 1, .ceil_mode = true}), {2, 2, 8}},
      {AvgPool1d(3, {.stride = 2, .padding = 1, .count_include_pad = false}), {2, 2, 8}},
      {MaxPool2d(2), {2, 3, 4, 5}},
      {AvgPool2d(2), {2, 3, 4, 5}},
      {MaxPool3d(2), {2, 3, 4, 4, 3}},
      {AvgPool3d(2), {2, 3, 4, 4, 3}},
      {AdaptiveAvgPool1d(2), {2, 3, 5}},
      {AdaptiveMaxPool1d(2), {2, 3, 5}},
      {BatchNorm1d(3), {2, 3, 5}},
      {InstanceNorm1d(3), {2, 3, 5}},
      {AdaptiveAvgPool2d(2), {2, 3, 4, 5}},
      {AdaptiveMaxPool2d(2), {2, 3, 4, 5}},
      {BatchNorm2d(3), {2, 3, 4, 5}},
      {InstanceNorm2d(3), {2, 3, 4, 5}},
      {AdaptiveAvgPool3d(2), {2, 3, 4, 4, 3}},
      {AdaptiveMaxPool3d(2), {2, 3, 4, 4, 3}},
      {BatchNorm3d(3), {2, 3, 4, 4, 3}},
      {InstanceNorm3d(3), {2, 3, 4, 4, 3}},
      {BatchNorm1d(3, {.momentum = std::nullopt}), {5, 3}},
      {BatchNorm1d(3, {.affine = false, .track_running_stats = false}), {5, 3}},
      {InstanceNorm1d(3, {.affine = true, .track_running_stats = true}), {3, 5}},
      {LayerNorm({3, 4}), {2, 3, 4}},
      {LayerNorm(4, {.eps = 0.1, .bias = false}), {2, 4}},
      {RMSNorm(4), {2, 4}},
      {GroupNorm(2, 4), {2, 4, 3}},
      {output_of(RNN(3, 4, {.num_layers = 2}, Nonlinearity::Relu)), {5, 2, 3}},
      {output_of(GRU(3, 4, {.bias = false, .batch_first = true})), {2, 5, 3}},
      {output_of(LSTM(3, 4, {.num_layers = 2, .bidirectional = true})), {5, 2, 3}},
      {RNNCell(3, 4), {2, 3}},
      {GRUCell(3, 4), {2, 3}},
      {calling(LSTMCell(3, 4), [](const auto& cell, const Tensor& x) { return cell(x).h; }),
       {2, 3}},
      {self_attention(MultiheadAttention(4, 2), {}), {3, 2, 4}},
      {self_attention(MultiheadAttention(4, 2), {.average_attn_weights = false}), {3, 4}},
      {self_attention(MultiheadAttention(4, 2), {.need_weights = false, .is_causal = true}),
       {3, 2, 4}},
      {self_attention(MultiheadAttention(4, 2),
                      {.key_padding_mask = padding(), .need_weights = false, .is_causal = true}),
       {3, 2, 4}},
      {self_attention(MultiheadAttention(4, 2, {.bias = false}), {.attn_mask = wave({4, 3, 3}, 9)}),
       {3, 2, 4}},
      {self_attention(MultiheadAttention(4, 2, {.add_bias_kv = true, .add_zero_attn = true}),
                      {.key_padding_mask = padding(), .is_causal = true}),
       {3, 2, 4}},
      {cross_attention(MultiheadAttention(4, 2, {.batch_first = true}), 4, 4), {2, 3, 4}},
      {cross_attention(MultiheadAttention(4, 2, {.kdim = 3, .vdim = 2, .batch_first = true}), 3, 2),
       {2, 3, 4}},
      {against(CrossEntropyLoss({.weight = weight(), .label_smoothing = 0.1}), tensor({2, 0})),
       {2, 3}},
      {against(NLLLoss({.weight = weight(), .reduction = Reduction::Sum}), tensor({2, 0})), {2, 3}},
      {against(MSELoss(), soft()), {2, 3}},
      {against(L1Loss(Reduction::None), soft()), {2, 3}},
      {against(HuberLoss(Reduction::Mean, 2), soft()), {2, 3}},
      {against(SmoothL1Loss(Reduction::Mean, 2), soft()), {2, 3}},
      {against(KLDivLoss(Reduction::BatchMean), soft()), {2, 3}},
      {against(BCEWithLogitsLoss({.pos_weight = weight()}), soft()), {2, 3}},
      {Sequential{Sigmoid(), against(BCELoss({.weight = weight()}), soft())}, {2, 3}},
      {Sequential{Linear(3, 4), Sequential{ReLU(), BatchNorm1d(4)}}, {5, 3}},
  };
}

void expect_reference(const Case& test, const Reference& reference,
                      const std::function<Tensor(const Tensor&)>& forward) {
  const Layer& layer = test.layer;
  ASSERT_EQ(layer.type_name(), reference.type_name);
  layer.to(float64);
  double phase = 0;
  for (const Tensor& parameter : layer.parameters()) {
    parameter.detach().copy_(wave(parameter.shape(), ++phase) / 8);
  }
  forward(wave(test.input, 3).requires_grad_());
  const Tensor x = wave(test.input, 0.25).requires_grad_();
  const Tensor y = forward(x);
  checksum(y).backward();

  std::string keys;
  for (const auto& [key, value] : layer.state_dict()) keys += key + to_string(value.shape()) + ' ';
  EXPECT_EQ(keys + "-> " + to_string(y.shape()), reference.keys_and_shapes);
  Checksums sums{checksum(y).item<double>(), checksum(x.grad()).item<double>()};
  for (const Tensor& parameter : layer.parameters())
    sums[2] += checksum(parameter.grad()).item<double>();
  for (const Tensor& buffer : layer.buffers()) sums[3] += checksum(buffer).item<double>();
  layer.eval();
  sums[4] = checksum(forward(x)).item<double>();
  for (size_t i = 0; i < sums.size(); ++i) {
    EXPECT_NEAR(sums[i], reference.sums[i], 1e-9 * (1 + std::abs(reference.sums[i])))
        << "sum " << i;
  }
}

class LayersMatchPyTorch : public testing::TestWithParam<bool> {};

TEST_P(LayersMatchPyTorch, InKeysValuesAndGradients) {
  const std::vector<Case> all = cases();
  ASSERT_EQ(all.size(), std::size(kReference));
  for (size_t i = 0; i < all.size(); ++i) {
    SCOPED_TRACE("case " + std::to_string(i) + ": " + to_string(all[i].layer));
    if (GetParam()) {
      EXPECT_NO_THROW(expect_reference(all[i], kReference[i], compile(all[i].layer)));
    } else {
      EXPECT_NO_THROW(expect_reference(all[i], kReference[i], all[i].layer));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(EagerAndCompiled, LayersMatchPyTorch, testing::Bool());

TEST(Layers, RefuseImpossibleSettings) {
  EXPECT_THROW(Linear(-1, 2), ValueError);
  EXPECT_THROW(Embedding(3, 2, 3), ValueError);
  EXPECT_THROW(Dropout(1.5), ValueError);
  EXPECT_THROW(Dropout2d(std::nan("")), ValueError);
  EXPECT_THROW(Conv2d(3, 4, 3, {.groups = 2}), ValueError);
  EXPECT_THROW(Conv2d(2, 2, 0), ValueError);
  EXPECT_THROW(Conv2d(2, 2, {3, 3, 3}), ValueError);
  EXPECT_THROW(Conv1d(2, 2, 3, {.stride = 0}), ValueError);
  EXPECT_THROW(Conv1d(2, 2, 3, {.padding = -1}), ValueError);
  EXPECT_THROW(Conv1d(2, 2, 3, {.stride = 2, .same_padding = true}), ValueError);
  EXPECT_THROW(ConvTranspose1d(2, 2, 3, {.stride = 2, .output_padding = 2}), ValueError);
  EXPECT_THROW(MaxPool2d(2, {.padding = 2}), ValueError);
  EXPECT_THROW(AvgPool2d(2, {.divisor_override = 0}), ValueError);
  EXPECT_THROW(AdaptiveAvgPool2d(-1), ValueError);
  EXPECT_THROW(BatchNorm2d(0), ValueError);
  EXPECT_THROW(BatchNorm2d(2, {.momentum = 2}), ValueError);
  EXPECT_THROW(LayerNorm(4, {.eps = -1}), ValueError);
  EXPECT_THROW(GroupNorm(3, 4), ValueError);
  EXPECT_THROW(MultiheadAttention(10, 3), ValueError);
  EXPECT_THROW(RotaryEmbedding(5), ValueError);
  EXPECT_THROW(LSTM(2, 0), ValueError);
  EXPECT_THROW(GRU(2, 2, {.num_layers = 0}), ValueError);
  EXPECT_THROW(Upsample(InterpolateOptions{}), ValueError);
  EXPECT_THROW(Hardtanh(1, -1), ValueError);
  EXPECT_THROW(HuberLoss(Reduction::Mean, 0), ValueError);
  EXPECT_THROW(MSELoss{Reduction::BatchMean}, ValueError);
  EXPECT_THROW(Linear(INT64_MAX, INT64_MAX), ShapeError);
}

TEST(Layers, RefuseInputsOfTheWrongShape) {
  EXPECT_THROW(BatchNorm2d(3)(zeros({2, 3, 4})), ShapeError);
  EXPECT_THROW(InstanceNorm1d(3)(zeros({2, 4, 5})), ShapeError);
  EXPECT_THROW(RotaryEmbedding(4)(zeros({2, 6})), ShapeError);
  const MultiheadAttention attention(4, 2);
  const Tensor x = zeros({3, 2, 4});
  EXPECT_THROW(attention(x, zeros({3, 1, 4}), zeros({3, 1, 4})), ShapeError);
  EXPECT_THROW(attention(x, x, x, {.key_padding_mask = zeros({3, 2}, bool_)}), ShapeError);
  EXPECT_THROW(attention(x, x, x, {.attn_mask = zeros({3, 3}, int64)}), TypeError);
}

TEST(Layers, AttentionWithEveryKeyMaskedGivesZeros) {
  for (const bool need_weights : {false, true}) {
    const MultiheadAttention attention(4, 2);
    const Tensor x = randn({3, 4}).requires_grad_();
    const Tensor y = flat(
        attention(x, x, x, {.key_padding_mask = ones({3}, bool_), .need_weights = need_weights}));
    EXPECT_TRUE(equal(y, zeros_like(y)));
    y.sum().backward();
    EXPECT_TRUE(equal(x.grad(), zeros_like(x)));
  }
}

TEST(Layers, SwiGLUGatesOneProjectionWithAnother) {
  const SwiGLU layer(3, 5);
  const Tensor x = randn({2, 3});
  const auto project = [&](const std::string& name) {
    return linear(x, layer.get_parameter(name + ".weight"), layer.get_parameter(name + ".bias"));
  };
  EXPECT_TRUE(allclose(layer(x), project("gate") * sigmoid(project("gate")) * project("up")));
}

TEST(Layers, RotaryPositionsStartAtZero) {
  const Tensor y = RotaryEmbedding(2)(tensor({{1.0, 0.0}, {1.0, 0.0}}));
  EXPECT_TRUE(allclose(y, tensor({{1.0, 0.0}, {std::cos(1.0), std::sin(1.0)}})));
}

TEST(Layers, EmbeddingLeavesItsPaddingRowAlone) {
  const Embedding table(3, 2, -1);
  const Tensor rows = table(tensor({0, 2, 0}));
  EXPECT_TRUE(equal(rows[0], table.weight()[0]));
  EXPECT_TRUE(equal(rows[1], zeros({2})));
  rows.sum().backward();
  EXPECT_TRUE(equal(table.weight().grad(), tensor({{2.0, 2.0}, {0.0, 0.0}, {0.0, 0.0}})));
}

TEST(Layers, CompiledDropoutFollowsTheModeAndDrawsWhatEagerDraws) {
  const Tensor x = ones({8, 8, 2, 2, 2});
  for (const Layer& layer : std::vector<Layer>{Dropout(), Sequential{Flatten(2), Dropout1d()},
                                               Sequential{Flatten(3), Dropout2d()}, Dropout3d()}) {
    const auto compiled = compile(layer);
    manual_seed(1);
    const Tensor first = layer(x);
    const Tensor second = layer(x);
    EXPECT_FALSE(equal(first, second));
    manual_seed(1);
    EXPECT_TRUE(equal(compiled(x), first));
    layer.eval();
    EXPECT_TRUE(equal(compiled(x), ones_like(first)));
    layer.train();
    EXPECT_TRUE(equal(compiled(x), second));
    EXPECT_EQ(compiled.trace_count(), 2);
  }
}

}  // namespace
}  // namespace tensel::nn
