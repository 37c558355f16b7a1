#include "tensel/onnx/model.h"

#include <gmock/gmock.h>

#include <random>
#include <thread>

#include "formats/files.h"
#include "onnx/wire/writer.h"
#include "support/expect.h"
#include "tensel/nn/containers.h"
#include "tensel/ops.h"

namespace tensel::onnx {
namespace {

using test::has_values;

wire::ValueInfo floats(const std::string& name) {
  return {name, {.kind = wire::Type::Kind::Tensor, .data_type = wire::to_data_type(float32)}};
}

/// From "x" to "y", with the weight "w" = [2, 3].
std::string model_of(std::vector<wire::Node> nodes) {
  return wire::serialize({.ir_version = 10,
                          .opsets = {{"", 18}},
                          .graph = {.name = "test",
                                    .nodes = std::move(nodes),
                                    .initializers = {{"w", tensor({2.0, 3.0})}},
                                    .inputs = {floats("x")},
                                    .outputs = {floats("y")}}});
}

std::string scaling() { return model_of({{"Mul", {"x", "w"}, {"y"}}}); }

/// x * w if the sum of x is not zero, and otherwise -x.
std::string branching() {
  const wire::Graph scale{.nodes = {{"Mul", {"x", "w"}, {"a"}}}, .outputs = {floats("a")}};
  const wire::Graph negate{.nodes = {{"Neg", {"x"}, {"b"}}}, .outputs = {floats("b")}};
  return model_of({{"ReduceSum", {"x"}, {"sum"}},
                   {"Cast", {"sum"}, {"c"}, {{"to", int64_t{wire::to_data_type(bool_)}}}},
                   {"If", {"c"}, {"y"}, {{"then_branch", scale}, {"else_branch", negate}}}});
}

TEST(OnnxModel, IsALayerWithGradients) {
  const Model model = from_bytes(scaling());
  const nn::Sequential twice{model, model};
  twice(tensor({1.0, 10.0})).sum().backward();
  ASSERT_EQ(twice.parameters().size(), 1);
  EXPECT_TRUE(has_values(model.get_parameter("w").grad(), {4, 60}));
}

TEST(OnnxModel, RunsAndSavesAReplacedParameter) {
  for (const std::string& bytes : {scaling(), branching()}) {
    const Model model = from_bytes(bytes);
    const StateDict inputs{{"x", ones({2})}};
    for (int i = 0; i < 3; ++i) EXPECT_TRUE(has_values(model.run(inputs)[0], {2, 3}));
    model.set_parameter("w", tensor({5.0, 7.0}));
    EXPECT_TRUE(has_values(model.run(inputs)[0], {5, 7}));
    EXPECT_TRUE(has_values(from_bytes(model.to_bytes()).run(inputs)[0], {5, 7}));
  }
}

TEST(OnnxModel, RefusesWrongArguments) {
  const Model model = from_bytes(scaling());
  std::vector<Tensor> outputs;
  EXPECT_THROW(model(ones({2}), ones({2})), ValueError);
  EXPECT_THROW(model(Tensor()), ValueError);
  EXPECT_THROW(model.run(std::vector<Tensor>(1), outputs), ValueError);
  EXPECT_THROW(model.run({{"x", ones({2}, float64)}}), TypeError);
  EXPECT_THROW(model.run_values({{"x", Sequence()}}), TypeError);
}

TEST(OnnxModel, RunsFromManyThreads) {
  const Model model = from_bytes(branching());
  const auto work = [&] {
    for (int i = 0; i < 100; ++i) {
      EXPECT_TRUE(has_values(model.run({{"x", tensor({1.0, 1.0})}})[0], {2, 3}));
      EXPECT_TRUE(has_values(model.run({{"x", tensor({1.0, -1.0})}})[0], {-1, 1}));
    }
  };
  std::vector<std::thread> threads;
  threads.reserve(4);
  for (int i = 0; i < 4; ++i) threads.emplace_back(work);
  for (std::thread& thread : threads) thread.join();
}

TEST(OnnxModel, DamageGivesAnErrorOrAModel) {
  const std::string bytes = branching();
  std::mt19937 random(1);
  int errors = 0;
  for (int i = 0; i < 3000; ++i) {
    std::string damaged = bytes;
    damaged[random() % bytes.size()] =
        i % 2 == 0 ? static_cast<char>(random()) : bytes[random() % bytes.size()];
    try {
      const Model model = from_bytes(damaged);
      model.run({{"x", ones({2})}});
      from_bytes(model.to_bytes());
    } catch (const Error&) {
      ++errors;
    }
  }
  EXPECT_THAT(errors, testing::AllOf(testing::Gt(0), testing::Lt(3000)));
}

using OnnxFile = FileTest;

TEST_F(OnnxFile, IsSummarizedWithWhatItLacks) {
  write(model_of({{"Mul", {"x", "w"}, {"a"}}, {"Mystery", {"a"}, {"y"}, {}, "last"}}));
  const Summary summary = summarize(path);
  ASSERT_EQ(summary.nodes.size(), 2);
  EXPECT_EQ(summary.nodes[1].op_type, "Mystery");
  EXPECT_TRUE(has_values(summary.initializers.at("w"), {2, 3}));
  ASSERT_EQ(summary.unsupported.size(), 1);
  EXPECT_THAT(summary.unsupported[0].what, testing::HasSubstr("Mystery"));
  EXPECT_THAT(summary.unsupported[0].places, testing::ElementsAre(testing::HasSubstr("'last'")));

  write(branching());
  EXPECT_EQ(summarize(path).nodes[2].body.size(), 2);
  EXPECT_TRUE(summarize(path).unsupported.empty());
}

TEST_F(OnnxFile, GainsMetadataButNoSecondValueForAKey) {
  save(nn::Linear(2, 2), {ones({1, 2})}, path, {.metadata = {{"a", "1"}}});
  load(path).save(path, {.metadata = {{"b", "2"}}});
  EXPECT_EQ(load(path).metadata(), (wire::Metadata{{"a", "1"}, {"b", "2"}}));
  EXPECT_THROW(load(path).save(path, {.metadata = {{"a", "3"}}}), ValueError);
}

}  // namespace
}  // namespace tensel::onnx
