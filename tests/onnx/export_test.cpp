#include <gtest/gtest.h>

#include <filesystem>

#include "formats/files.h"
#include "support/expect.h"
#include "tensel/tensel.h"

// What only C++ has. tests/python checks each layer and operation against ONNX Runtime.

namespace tensel {
namespace {

using test::matches;
using test::throws;
using OnnxExport = FileTest;

constexpr test::Tolerance kClose{1e-5, 1e-6};

TEST_F(OnnxExport, SavesAModuleInEvalModeAndRestoresEachMode) {
  const nn::Dropout frozen(0.5);
  const nn::Sequential net{nn::Linear(4, 3), nn::BatchNorm1d(3), nn::Dropout(0.5), frozen};
  frozen.eval();
  onnx::save(net, {randn({1, 4})}, path, {.dynamic_axes = {{"input", 0, "batch"}}});
  EXPECT_TRUE(net.is_training());
  EXPECT_FALSE(frozen.is_training());

  const onnx::Model loaded = onnx::load(path);
  EXPECT_TRUE(matches(loaded.named_parameters().at("0.weight"), net.get_parameter("0.weight")));
  net.eval();
  const Tensor x = randn({7, 4});
  EXPECT_TRUE(matches(loaded(x), net(x), kClose));
}

TEST_F(OnnxExport, SavesAFunctionOfAModuleAndALoadedModel) {
  const nn::LSTM lstm(3, 2);
  const auto function = [&](const Tensor& x, const Tensor& shift) {
    const LstmResult result = lstm(x + shift);
    return std::tuple(result.output, result.c_n);
  };
  const onnx::ExportOptions options{.input_names = {"x", "shift"},
                                    .dynamic_axes = {{"x", 0, "length"}, {"x", 1, "batch"}}};
  const std::vector example{randn({4, 2, 3}), randn({3})};
  onnx::save(lstm, function, example, path, options);
  onnx::save(onnx::load(path), example, path, options);

  const Tensor x = randn({9, 5, 3});
  const std::vector<Tensor> outputs = onnx::load(path).forward({x, example[1]});
  const auto [output, c_n] = function(x, example[1]);
  EXPECT_TRUE(matches(outputs.at(0), output, kClose));
  EXPECT_TRUE(matches(outputs.at(1), c_n, kClose));
}

TEST_F(OnnxExport, NamesTheCapturedTensorsOfAFunction) {
  const Tensor scale = randn({3}).requires_grad_();
  const auto function = [&](const std::vector<Tensor>& in) { return std::vector{in[0] * scale}; };
  onnx::save({{"scale", scale}}, function, {randn({3})}, path);
  EXPECT_TRUE(matches(onnx::load(path).named_parameters().at("scale"), scale));
}

TEST_F(OnnxExport, RefusesMapAndAWrongNumberOfInputs) {
  const nn::Linear layer(2, 2);
  const Tensor x = randn({2});
  const auto mapped = [](const Tensor& t) { return map(t, [](auto v) { return v + 1; }); };
  EXPECT_TRUE(throws<TraceError>([&] { onnx::save(layer, mapped, {x}, path); }, "map"));
  EXPECT_TRUE(throws<ValueError>([&] { onnx::save(layer, {x, x}, path); }, "with 2 tensors"));
  EXPECT_TRUE(layer.is_training());
  EXPECT_FALSE(std::filesystem::exists(path));
}

TEST_F(OnnxExport, ATensorThatOutlivesItsTraceIsAnErrorToUse) {
  Tensor kept;
  const auto function = [&](const Tensor& x) { return kept = kept.defined() ? kept + x : x * 2; };
  onnx::save(nn::Module(), function, {randn({2})}, path);
  EXPECT_TRUE(throws<TraceError>([&] { onnx::save(nn::Module(), function, {randn({2})}, path); }));
}

}  // namespace
}  // namespace tensel
