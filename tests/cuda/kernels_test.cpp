// The sizes that the table of operations is too small to reach: several blocks, tiles and passes.

#include "cuda/compare.h"

namespace tensel::test {
namespace {

constexpr DType kIntegers[] = {uint8, uint16, uint32, uint64, int8, int16, int32, int64};

TEST_F(Gpu, Reduces) {
  for (const Shape& shape :
       {Shape{3, 70'001, 2}, Shape{5000, 4, 64}, Shape{2, 3, 40'000}, Shape{1, 1, 1}}) {
    const Tensor values = randn(shape);
    for (const Dims& axes : {Dims{0}, Dims{1}, Dims{2}, Dims{0, 2}, Dims{0, 1}, Dims{0, 1, 2}}) {
      SCOPED_TRACE(to_string(shape) + to_string(axes));
      expect_like_cpu(OF(sum(square(x[0]), axes)), {values});
      expect_like_cpu(OF(amax(x[0], axes)), {values});
    }
    for (const int64_t axis : {0, 1, 2}) expect_like_cpu(OF(argmin(x[0], axis)), {floor(values)});
  }
}

TEST_F(Gpu, TakesRowsOfEveryLength) {
  for (const int64_t length : {2, 10, 96, 131, 512, 1028, 50'257}) {
    SCOPED_TRACE(length);
    const Tensor rows = 3 * randn({5, length});
    expect_like_cpu(OF(softmax(x[0])), {rows});
    expect_like_cpu(OF(log_softmax(x[0])), {rows});
    expect_like_cpu(OF(cross_entropy(x[0], x[1])), {rows, randint(0, length, {5})});
    if (length == 2) continue;  // Its normalised values are 1 and -1, whose gradient is rounding.
    expect_like_cpu(OF(layer_norm(x[0], length, x[1], x[2])),
                    {rows + 1000, randn({length}), randn({length})});
    expect_like_cpu(OF(rms_norm(x[0], length, x[1], 1e-6)), {rows, randn({length})});
  }
}

TEST_F(Gpu, Attends) {
  struct Size {
    int64_t queries, keys, width, value_width;
  };
  for (const auto& [queries, keys, width, value_width] :
       {Size{64, 64, 32, 32}, Size{70, 33, 7, 45}, Size{1, 100, 64, 64}, Size{40, 97, 128, 128},
        Size{5, 9, 200, 8}}) {
    SCOPED_TRACE(queries);
    const Tensors inputs{randn({2, 3, queries, width}), randn({2, 1, keys, width}),
                         randn({2, 3, keys, value_width}), rand({queries, keys}) < 0.7};
    expect_like_cpu(
        OF(scaled_dot_product_attention(x[0], x[1], x[2], {.attn_mask = x[3], .dropout_p = 0.3})),
        inputs);
    if (queries > 1)
      expect_like_cpu(OF(scaled_dot_product_attention(x[0], x[1], x[2], {.is_causal = true})),
                      inputs);
  }
}

TEST_F(Gpu, SortsAndAccumulatesLongLines) {
  const Tensor ties = randint(0, 50, {3, 5003});
  const Tensor with_nans = where(ties == 7, NAN, ties.to(float32));
  for (const bool descending : {false, true}) {
    expect_like_cpu(OF(argsort(x[0], 1, descending)), {with_nans});
    expect_like_cpu(OF(topk(x[0].t(), 300, 0, descending).indices), {ties});
  }
  expect_like_cpu(OF(argmax(x[0], 1)), {with_nans});
  expect_like_cpu(OF(cumsum(x[0], 1)), {ties});
  expect_like_cpu(OF(cumsum(x[0], 0)), {randn({5003, 3})});
}

TEST_F(Gpu, ScattersWithRepeats) {
  const Tensor index = randint(0, 9, {3000, 5});
  expect_like_cpu(OF(scatter(x[0], 0, x[1], x[2])), {randn({9, 5}), index, randn({3000, 5})});
  expect_like_cpu(OF(scatter_add(x[0], 0, x[1], x[2])), {randn({9, 5}), index, randn({3000, 5})});
  for (const DType dtype : kIntegers) {
    expect_like_cpu(OF(scatter_add(x[0], 0, x[1], x[2])),
                    {ones({9, 5}, dtype), index, randint(0, 100, {3000, 5}, dtype)});
  }
}

TEST_F(Gpu, ComputesIntegersLikeTheCpu) {
  const Tensor edges = tensor<int64_t>({INT64_MIN, INT32_MIN, -32768, -129, -128, -7, -2, -1, 0, 1,
                                        2, 3, 8, 31, 64, 127, 255, INT32_MAX, INT64_MAX});
  const Function all = [](const Tensors& x) {
    const Tensor &a = x[0], &b = x[1];
    const Tensor divisor = where(b == 0, 1, b);
    return stack({a + b, a - b, a * b, floor_divide(a, divisor), remainder(a, divisor),
                  fmod(a, divisor), pow(a, b), bitwise_left_shift(a, b), bitwise_right_shift(a, b),
                  minimum(a, b), (a < b).to(a.dtype()), abs(a ^ b), sign(a | b), ~(a & b)});
  };
  for (const DType dtype : kIntegers) {
    const Tensors x{edges.to(dtype).unsqueeze(1), edges.to(dtype)};
    EXPECT_EQ(all({x[0].to("cuda"), x[1].to("cuda")}).to_vector<int64_t>(),
              all(x).to_vector<int64_t>())
        << dtype;
  }
}

TEST_F(Gpu, ConvertsAndTreatsSpecialValuesLikeTheCpu) {
  const Tensor edges = tensor<double>(
      {NAN, -INFINITY, -1e30, -300.5, -100, -2.5, -1, -0.0, 0, 1e-6, 0.5, 1, 65520, 1e19, INFINITY},
      float32);
  for (int dtype = 0; dtype <= static_cast<int>(float64); ++dtype)
    EXPECT_TRUE(matches(edges.to("cuda").to(DType(dtype)), edges.to(DType(dtype)))) << DType(dtype);
  for (const Function& function : std::vector<Function>{
           OF(relu(x[0])), OF(gelu(x[0])), OF(silu(x[0])), OF(sigmoid(x[0])), OF(sign(x[0])),
           OF(tanh(x[0])), OF(maximum(x[0], x[0].unsqueeze(1))),
           OF(minimum(x[0], x[0].unsqueeze(1))), OF(floor_divide(x[0], x[0].unsqueeze(1))),
           OF(amax(x[0].reshape({5, 3}), 1)), OF(softmax(x[0].reshape({5, 3}))),
           OF(max_pool1d(x[0].unsqueeze(0), 2))}) {
    EXPECT_TRUE(
        matches(function({edges.to("cuda")}), function({edges}), {.rtol = 1e-6, .atol = 1e-37}));
  }
}

TEST_F(Gpu, DrawsTheCpusRandomNumbers) {
  for (const DType dtype : {float32, float64}) {
    const auto draw = [&](Device device) {
      manual_seed(0x123456789);
      const Tensor uniform = rand({1001}, {dtype, device});
      return std::pair(uniform, randn({1001}, {dtype, device}));
    };
    EXPECT_TRUE(matches(draw("cuda").first, draw(Device()).first));
    EXPECT_TRUE(matches(draw("cuda").second, draw(Device()).second,
                        {.atol = dtype == float32 ? 4e-6 : 1e-14}));
  }
}

TEST_F(Gpu, TakesMoreThan2To31Elements) {
  constexpr int64_t kColumns = (int64_t{1} << 30) + 1;
  const Tensor x =
      tensor({1, 2, 3}, {uint8, "cuda"}).unsqueeze(1).expand({3, kColumns}).contiguous();
  x[2].narrow(0, kColumns - 1, 1).fill_(9);
  EXPECT_EQ(x.sum().item<int64_t>(), 6 * kColumns + 6);
  EXPECT_TRUE(has_values(amax(x, 1), {1, 2, 9}));
}

}  // namespace
}  // namespace tensel::test
