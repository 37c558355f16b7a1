#include <cmath>

#include "ops/both_ways.h"

namespace tensel::test {
namespace {

constexpr DType kAll[] = {bool_, uint8, uint16,  uint32,   uint64,  int8,   int16,
                          int32, int64, float16, bfloat16, float32, float64};

TEST(Promotion, FollowsPyTorchsTable) {
  const DType order[] = {bool_, uint8,   int8,     int16,   int32,
                         int64, float16, bfloat16, float32, float64};
  // The place in `order` of what torch.promote_types gives.
  const char* const table[] = {"0123456789", "1133456789", "2323456789", "3333456789",
                               "4444456789", "5555556789", "6666666889", "7777778789",
                               "8888888889", "9999999999"};
  for (size_t i = 0; i < std::size(order); ++i) {
    for (size_t j = 0; j < std::size(order); ++j) {
      eager_and_compiled(OP(x[0] * x[1]), [&](const Operation& run) {
        EXPECT_TRUE(matches(run({ones({2}, order[i]), ones({2}, order[j])})[0],
                            ones({2}, order[table[i][j] - '0'])));
      });
    }
  }
  EXPECT_EQ(promote_types(uint32, int8), int64);
  EXPECT_THROW(promote_types(uint64, int8), TypeError);
}

TEST(Promotion, NumbersAndRankZeroTensorsCountByKindOnly) {
  EXPECT_EQ((ones({2}, int8) + 1).dtype(), int8);
  EXPECT_EQ((ones({2}, int8) + 1.5).dtype(), float32);
  EXPECT_EQ((ones({2}, bool_) + 1).dtype(), int64);
  EXPECT_EQ((ones({2}, float16) * 1.5).dtype(), float16);
  EXPECT_EQ((ones({2}, float16) * ones({}, float64)).dtype(), float16);
  EXPECT_EQ((ones({2}, int8) * ones({}, int64)).dtype(), int8);
  EXPECT_EQ((ones({2}, int8) * ones({}, float64)).dtype(), float64);
  EXPECT_EQ((ones({}, float16) * ones({}, float64)).dtype(), float64);
  EXPECT_EQ(where(tensor({true}), 1, 2.5).dtype(), float32);
}

TEST(Promotion, SomeOperationsChangeTheKind) {
  const Tensor x = tensor({1, 4}, int16);
  EXPECT_TRUE(matches(x / 2, tensor({0.5, 2.0})));
  EXPECT_TRUE(matches(sqrt(x), tensor({1.0, 2.0})));
  EXPECT_TRUE(matches(sum(x), full({}, 5)));
  EXPECT_TRUE(matches(cumsum(x > 0, 0), tensor({1, 2})));
  EXPECT_TRUE(matches(cat({x, tensor({0.5})}), tensor({1.0, 4.0, 0.5})));
  EXPECT_TRUE(matches(floor(x), x));
  EXPECT_TRUE(matches(relu6(x * 2), tensor({2, 6}, int16)));
}

TEST(Promotion, ANumberKeepsItsPrecisionBesideNarrowFloats) {
  // Neither number is a finite, nonzero float16.
  expect_results(OP(Tensors{x[0] / 131072.0, x[0] * 0x1p-30}), {full({1}, 1024, float16)},
                 {{0x1p-7}, {0x1p-20}});
}

TEST(Promotion, GradientsReturnInEachOperandsDtype) {
  const Tensor a = leaf({2}, float16);
  const Tensor b = leaf({3}, float64);
  (a * b).backward();
  EXPECT_TRUE(matches(a.grad(), tensor({3.0}, float16)));
  EXPECT_TRUE(matches(b.grad(), tensor({2.0}, float64)));
}

TEST(Dtypes, EveryPairConverts) {
  const Tensor values = arange(37) * 3;
  for (const DType from : kAll) {
    const auto to_each = [](const Tensors& x) {
      Tensors results;
      for (const DType to : kAll) results.push_back(x[0].to(to));
      return results;
    };
    std::vector<Values> expected;
    for (const DType to : kAll)
      expected.push_back((from == bool_ || to == bool_ ? values != 0 : values).to_vector<double>());
    expect_results(to_each, {values.to(from)}, expected);
  }
}

TEST(Dtypes, MovingElementsKeepsEveryDtype) {
  for (const DType dtype : kAll) {
    const auto moves = OP(Tensors{
        flip(x[0], 1), tril(x[0]), roll(x[0], 1), diag(x[0][0]), constant_pad(x[0][1], {1, 0}, 1),
        index(x[0], {x[1]}), masked_fill(x[0], x[1] == 1, 0), sort(x[0], 0).values, amax(x[0], 0)});
    const Tensors inputs = {tensor({{1, 1}, {0, 1}}, dtype), tensor({1})};
    expect_results(moves, inputs,
                   {{1, 1, 1, 0},
                    {1, 0, 0, 1},
                    {1, 1, 1, 0},
                    {1, 0, 0, 1},
                    {1, 0, 1},
                    {0, 1},
                    {0, 0, 0, 0},
                    {0, 1, 1, 1},
                    {1, 1}});
    for (const Tensor& result : moves(inputs)) EXPECT_EQ(result.dtype(), dtype);
  }
}

TEST(Dtypes, NarrowFloatsRoundToTheEvenNeighbour) {
  expect_results(OP(x[0].to(float16).to(float32)),
                 {tensor({2049.0, 2051.0, 65520.0, 0x1p-25, 0x1.8p-24})},
                 {{2048, 2052, INFINITY, 0, 0x1p-23}});
  expect_results(OP(x[0].to(bfloat16).to(float32)), {tensor({257.0F, 259.0F, NAN})},
                 {{256, 260, NAN}});
  expect_results(OP(round(x[0])), {tensor({0.5, 1.5, -2.5, 8388609.0})}, {{0, 2, -2, 8388609}});
}

TEST(Integers, ArithmeticWrapsAround) {
  expect_results(OP(Tensors{x[0] + 1, x[0] * 2, -x[0], abs(x[0]), (x[0] + 1) > x[0]}),
                 {tensor({127, -128}, int8)},
                 {{-128, -127}, {-2, 0}, {-127, -128}, {127, -128}, {0, 1}});
  expect_results(OP(Tensors{x[0] - 1, floor_divide(x[0] + 1, 2)}), {tensor({0, 255}, uint8)},
                 {{255, 254}, {0, 0}});
  expect_results(OP(x[0] + 1), {tensor({INT64_MAX})}, {{-0x1p63}});
}

TEST(Integers, LargeValuesStayExact) {
  constexpr int64_t kLarge = (int64_t{1} << 62) + 1;
  expect_results(OP(Tensors{x[0] - (kLarge - 1), x[0] == kLarge, x[0] % 10, argmax(x[0]),
                            sum(x[0]) % 4, amax(x[0]) % 4}),
                 {tensor({kLarge - 4, kLarge})}, {{-3, 1}, {0, 1}, {1, 5}, {1}, {2}, {1}});
  const Tensor huge = tensor(std::vector<uint64_t>{UINT64_MAX, 1});
  expect_results(OP(Tensors{x[0] > 2, x[0] % 10, argmax(x[0]), x[0].to(float64)}), {huge},
                 {{1, 0}, {5, 1}, {0}, {0x1p64, 1}});
  EXPECT_EQ(huge[0].item<uint64_t>(), UINT64_MAX);
}

TEST(Integers, AComparisonDoesNotWrapItsNumber) {
  expect_results(OP(Tensors{x[0] == -100, x[0] < 300, x[0] > 155.5}), {tensor({156}, uint8)},
                 {{0}, {1}, {1}});
}

TEST(Integers, WideShiftsClearEveryBit) {
  expect_results(OP(Tensors{bitwise_left_shift(x[0], x[1]), bitwise_right_shift(x[0], x[1])}),
                 {tensor({5, -5, 1}, int32), tensor({32, 100, 31}, int32)},
                 {{0, 0, -0x1p31}, {0, -1, 0}});
}

TEST(Integers, BoolIsLogic) {
  expect_results(OP(Tensors{x[0] + x[1], x[0] * x[1], ~x[0], x[0] ^ x[1]}),
                 {tensor({true, true, false}), tensor({true, false, false})},
                 {{1, 1, 0}, {1, 0, 0}, {0, 0, 1}, {0, 1, 0}});
  expect_results(OP(x[0].to(bool_)), {tensor({0.25F, NAN, -0.0F, 256.0F})}, {{1, 1, 0, 1}});
}

}  // namespace
}  // namespace tensel::test
