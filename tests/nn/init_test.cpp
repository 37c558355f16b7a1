#include <gtest/gtest.h>

#include <cmath>

#include "tensel/tensel.h"

namespace tensel::nn {
namespace {

/// For some tens of thousands of values, 2% is at least four standard errors.
void expect_deviation(const Tensor& values, double deviation) {
  EXPECT_NEAR(sqrt(square(values).mean()).item<double>(), deviation, 0.02 * deviation);
}

void expect_uniform(const Tensor& values, double bound) {
  EXPECT_NEAR(values.max().item<double>(), 0.999 * bound, 0.00101 * bound);
  EXPECT_NEAR(values.min().item<double>(), -0.999 * bound, 0.00101 * bound);
  expect_deviation(values, bound / std::sqrt(3.0));
}

TEST(Init, SchemesHaveTheirPublishedScales) {
  manual_seed(0);
  // The fans are 200 in and 800 out.
  const Tensor weight = empty({200, 50, 2, 2}).requires_grad_();
  expect_uniform(init::xavier_uniform_(weight, 2), 2 * std::sqrt(6.0 / 1000));
  expect_deviation(init::xavier_normal_(weight), std::sqrt(2.0 / 1000));
  expect_uniform(init::kaiming_uniform_(weight, {.a = 2}), std::sqrt(6.0 / 5 / 200));
  expect_deviation(init::kaiming_normal_(weight, {.mode = "fan_out", .nonlinearity = "relu"}),
                   std::sqrt(2.0 / 800));
  EXPECT_THROW(init::xavier_normal_(empty({3})), ShapeError);
  EXPECT_THROW(init::kaiming_normal_(weight, {.mode = "in"}), ValueError);
  EXPECT_THROW(init::calculate_gain("swish"), ValueError);
}

TEST(Init, LayersStartAsPyTorchsDo) {
  manual_seed(0);
  expect_uniform(Linear(400, 100).weight(), 0.05);
  expect_uniform(Linear(4, 40000).bias(), 0.5);
  expect_uniform(Conv2d(50, 400, 2, {.groups = 2}).weight(), 0.1);
  expect_uniform(ConvTranspose2d(400, 25, 2).weight(), 0.1);
  expect_uniform(LSTM(300, 100).get_parameter("weight_ih_l0"), 0.1);
  expect_uniform(MultiheadAttention(150, 2).get_parameter("in_proj_weight"), 0.1);
  expect_deviation(Embedding(200, 200).weight(), 1);
}

TEST(Init, TwoLayersDifferAndOneSeedRepeats) {
  manual_seed(5);
  const Tensor first = Linear(4, 4).weight();
  EXPECT_FALSE(equal(Linear(4, 4).weight(), first));
  manual_seed(5);
  EXPECT_TRUE(equal(Linear(4, 4).weight(), first));
}

}  // namespace
}  // namespace tensel::nn
