// Which results share memory, and what a write in place touches.

#include <cmath>

#include "ops/both_ways.h"

namespace tensel::test {
namespace {

bool sees_writes_to_its_input(const Operation& operation) {
  const Tensor x = ones({2, 2});
  const Tensor y = operation({x})[0];
  x.zero_();
  return !any(y).item<bool>();
}

TEST(Memory, ViewsShareAndCopiesDoNot) {
  const Operation views[] = {OP(x[0].reshape({4})),
                             OP(x[0].t()),
                             OP(x[0].expand({3, 2, 2})),
                             OP(unbind(x[0])),
                             OP(x[0].detach()),
                             OP(diagonal(x[0].t())),
                             OP(index(x[0], {Ellipsis{}})),
                             OP(index(x[0], {NewAxis{}, -1, Slice{1}}))};
  const Operation copies[] = {OP(x[0].clone()),
                              OP(x[0] + 0),
                              OP(x[0] * 1),
                              OP(pow(x[0], 1)),
                              OP(cat({x[0]})),
                              OP(sum(x[0].unsqueeze(0), 0)),
                              OP(flip(x[0], 0)),
                              OP(roll(x[0], 0)),
                              OP(repeat(x[0], {1, 1})),
                              OP(repeat_interleave(x[0], 1)),
                              OP(pad(x[0], {0, -1})),
                              OP(pad(x[0], {0, -1}, PadMode::Reflect)),
                              OP(diag(x[0])),
                              OP(index(x[0], {arange(2)}))};
  for (const Operation& view : views) {
    eager_and_compiled(view, [&](const Operation& run) {
      EXPECT_TRUE(sees_writes_to_its_input(run)) << &view - views;
    });
  }
  for (const Operation& copy : copies) {
    eager_and_compiled(copy, [&](const Operation& run) {
      EXPECT_FALSE(sees_writes_to_its_input(run)) << &copy - copies;
    });
  }
}

TEST(Memory, AWrappedBufferIsReadAndWrittenInPlace) {
  std::vector<float> buffer = {1, 2, 3, 4};
  const Tensor odd = from_blob(&buffer[3], {2}, {.strides = Dims{-2}});
  odd.mul_(tensor({10.0, 100.0}));
  EXPECT_EQ(buffer, (std::vector<float>{1, 200, 3, 40}));
  const Tensor fixed = from_blob(static_cast<const float*>(buffer.data()), {4});
  EXPECT_THROW(fixed[0].zero_(), Error);
  EXPECT_EQ(fixed.get<float>({0}), 1);
}

TEST(Memory, ACacheIsUpdatedWhereItLies) {
  const Tensor cache = zeros({2, 8, 512});
  const void* const address = cache.const_data_ptr();
  eager_and_compiled(OP(index_copy_(cache, 1, x[0], x[1]).mean({0, 2})), [&](const Operation& run) {
    cache.zero_();
    run({tensor({2, 3}), full({2, 2, 512}, 1.0)});
    EXPECT_TRUE(
        has_values(run({tensor({7, 3}), full({2, 2, 512}, 2.0)})[0], {0, 0, 1, 2, 0, 0, 0, 2}));
    EXPECT_EQ(cache.const_data_ptr(), address);
  });
}

TEST(Memory, IndexCopyReadsAnOverlappingSourceFirst) {
  const Tensor x = repeat(arange(2).unsqueeze(1), {1, 4096});
  index_copy_(x, 0, tensor({1, 0}), x);
  EXPECT_TRUE(has_values(x.amax(1), {1, 0}));
}

TEST(Memory, AWriteThroughAnIndexOfRankZeroIsNeverLost) {
  const Tensors inputs = {ones({2, 2}), full({}, -1)};
  const auto clear_row = OP(index(x[0], {x[1]}).zero_());
  EXPECT_THROW(compile([&](const Tensors& x) { clear_row(x); })(inputs), ValueError);
  clear_row(inputs);
  EXPECT_TRUE(has_values(inputs[0], {1, 1, 0, 0}));
  expect_results(OP(index_put_(x[0].clone(), {Slice{}, x[1]}, 7)), inputs, {{1, 7, 0, 7}});
}

TEST(Memory, ChannelsStayLast) {
  const Tensor x = randn({2, 3, 5, 4}).permute({0, 3, 1, 2});
  EXPECT_EQ(batch_norm(x, {}, {}, {.training = true}).strides(), x.strides());
  EXPECT_EQ(batch_norm(x, zeros({4}), ones({4})).strides(), x.strides());
  EXPECT_EQ(group_norm(x, 2, ones({4}), ones({4})).strides(), x.strides());
  EXPECT_EQ(instance_norm(x).strides(), x.strides());
  EXPECT_EQ(dropout(x).strides(), x.strides());
  EXPECT_EQ(interpolate(x, {.size = 6}).stride(1), 1);
  EXPECT_EQ(interpolate(x, {.size = 6, .mode = InterpolateMode::Bilinear}).stride(1), 1);
}

TEST(Embedding, ThePaddingRowGetsNoGradient) {
  expect_results(OP(with_gradient(embedding(x[1], x[0].unsqueeze(1), -1), x[0])),
                 {leaf({4, 5, 6}), tensor({2, 0, 0})}, {{6, 4, 4}, {2, 0, 0}});
}

TEST(Comparison, ClosenessAndEquality) {
  const Tensor a = tensor({1.0F, INFINITY, NAN, INFINITY});
  const Tensor b = tensor({1.000001F, INFINITY, NAN, 1.0F});
  EXPECT_TRUE(has_values(isclose(a, b), {1, 1, 0, 0}));
  EXPECT_TRUE(has_values(isclose(b, a, 1e-7, 0, true), {0, 1, 1, 0}));
  EXPECT_TRUE(allclose(a[0], b[0]));
  EXPECT_FALSE(allclose(a, b));
  EXPECT_TRUE(equal(tensor({1, 2}), tensor({1.0, 2.0})));
  EXPECT_FALSE(equal(a[0], b[0]));
  EXPECT_FALSE(equal(ones({1}), ones({2})));
  EXPECT_TRUE(has_values(nan_to_num(tensor({INFINITY, -INFINITY}, float16)), {65504, -65504}));
}

}  // namespace
}  // namespace tensel::test
