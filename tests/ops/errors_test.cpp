#include <cmath>

#include "ops/both_ways.h"

namespace tensel::test {
namespace {

#define EXPECT_ERROR(Type, text, ...) \
  EXPECT_TRUE(throws<Type>([&] { __VA_ARGS__; }, text)) << #__VA_ARGS__

constexpr int64_t kHuge = int64_t{1} << 62;

class Errors : public ::testing::Test {
 protected:
  const Tensor vector = ones({3});
  const Tensor matrix = ones({2, 3});
  const Tensor images = ones({1, 4, 5, 5});
  const Tensor classes = tensor({0, 1});
};

TEST_F(Errors, MismatchedShapesAreNamed) {
  EXPECT_ERROR(ShapeError, "[2, 3]", matrix + ones({2}));
  EXPECT_ERROR(ShapeError, "[2, 3]", vector.add_(matrix));
  EXPECT_ERROR(ShapeError, "[2, 3]", matmul(matrix, matrix));
  EXPECT_ERROR(ShapeError, "[2, 3]", matmul_out(matrix, matrix, ones({3, 4})));
  EXPECT_ERROR(ShapeError, "[2, 3]", matrix.reshape({4, -1}));
  EXPECT_ERROR(ShapeError, "[2, 3]", matrix.expand({4, 3}));
  EXPECT_ERROR(ShapeError, "[2, 3]", cat({matrix, matrix.t()}));
  EXPECT_ERROR(ShapeError, "[2, 3]", stack({matrix, vector}));
  EXPECT_ERROR(ShapeError, "[2, 3]", layer_norm(matrix, 2));
  EXPECT_ERROR(ShapeError, "[2, 3]", glu(matrix));
  EXPECT_ERROR(ShapeError, "[2, 3]", swiglu(matrix, vector));
  EXPECT_ERROR(ShapeError, "[2, 3]", dot(matrix, vector));
  EXPECT_ERROR(ShapeError, "[2, 3]", rotary_embedding(matrix, classes));
  EXPECT_ERROR(ShapeError, "[2, 3]", index_copy_(matrix, 0, classes, vector));
  EXPECT_ERROR(ShapeError, "[2, 3]", index_put_(matrix, {classes}, ones({2})));
  EXPECT_ERROR(ShapeError, "[2, 3]", einsum("i->i", {matrix}));
  EXPECT_ERROR(ShapeError, "'j'", einsum("ij,jk", {matrix, matrix}));
  EXPECT_ERROR(ShapeError, "'i'", einsum("ii", {matrix}));
  EXPECT_ERROR(ShapeError, "", matrix.reshape({-1, -1}));
  EXPECT_ERROR(ShapeError, "", matmul(ones({}), vector));
  EXPECT_ERROR(ShapeError, "", split_with_sizes(matrix, {1, 2}));
  EXPECT_ERROR(ShapeError, "", gather(matrix, 0, classes));
  EXPECT_ERROR(ShapeError, "", scatter_add(matrix, 0, zeros({2, 3}, int64), ones({1, 3})));
  EXPECT_ERROR(ShapeError, "", linear(matrix, matrix, vector));
  EXPECT_ERROR(ShapeError, "", add_bias(matrix, vector, 0));
  EXPECT_ERROR(ShapeError, "", bmm(ones({1, 2, 2}), ones({2, 2, 2})));
  EXPECT_ERROR(ShapeError, "", prelu(images, vector));
  EXPECT_ERROR(ShapeError, "", conv2d(images, ones({2, 3, 3, 3})));
  EXPECT_ERROR(ShapeError, "", conv2d(images, ones({2, 4, 3, 3}), vector));
  EXPECT_ERROR(ShapeError, "", conv1d(images, ones({2, 4, 3})));
  EXPECT_ERROR(ShapeError, "", scaled_dot_product_attention(matrix, matrix.t(), matrix));
  EXPECT_ERROR(ShapeError, "",
               scaled_dot_product_attention(matrix, matrix, matrix, {.attn_mask = vector}));
  EXPECT_ERROR(ShapeError, "running_mean", batch_norm(images, vector, vector));
  EXPECT_ERROR(ShapeError, "3 groups", group_norm(images, 3));
  EXPECT_ERROR(ShapeError, "weight_ih", gru(matrix, {}, {{ones({6, 4}), ones({6, 2})}}));
  EXPECT_ERROR(ShapeError, "state", rnn_cell(matrix, ones({1, 2}), {matrix, ones({2, 2})}));
}

TEST_F(Errors, LossesDoNotBroadcast) {
  const Tensor column = ones({3, 1});
  EXPECT_ERROR(ShapeError, "[3, 1]", mse_loss(vector, column));
  EXPECT_ERROR(ShapeError, "[3, 1]", l1_loss(vector, column));
  EXPECT_ERROR(ShapeError, "[3, 1]", huber_loss(vector, column));
  EXPECT_ERROR(ShapeError, "[3, 1]", smooth_l1_loss(vector, column));
  EXPECT_ERROR(ShapeError, "[3, 1]", kl_div(vector, column));
  EXPECT_ERROR(ShapeError, "[3, 1]", binary_cross_entropy(vector, column));
  EXPECT_ERROR(ShapeError, "[3, 1]",
               binary_cross_entropy_with_logits(vector, vector, {.pos_weight = column}));
  EXPECT_ERROR(ShapeError, "[2, 1]", cross_entropy(matrix, classes.unsqueeze(1)));
  EXPECT_ERROR(ShapeError, "floating-point target", cross_entropy(matrix, ones({2})));
  EXPECT_ERROR(ShapeError, "weight", nll_loss(matrix, classes, {.weight = ones({2})}));
}

TEST_F(Errors, ABadAxisIsAnIndexError) {
  using WithAxis = void (*)(const Tensor&, int64_t);
#define WITH_AXIS(...) \
  std::pair<const char*, WithAxis>(#__VA_ARGS__, [](const Tensor& x, int64_t d) { __VA_ARGS__; })
  for (const auto& call : {WITH_AXIS(x.size(d)),
                           WITH_AXIS(sum(x, d)),
                           WITH_AXIS(amax(x, d)),
                           WITH_AXIS(argmax(x, d)),
                           WITH_AXIS(cumsum(x, d)),
                           WITH_AXIS(sort(x, d)),
                           WITH_AXIS(softmax(x, d)),
                           WITH_AXIS(x.transpose(0, d)),
                           WITH_AXIS(x.permute({0, d})),
                           WITH_AXIS(x.squeeze(d)),
                           WITH_AXIS(x.slice(d, 0)),
                           WITH_AXIS(x.select(d, 0)),
                           WITH_AXIS(x.flatten(0, d)),
                           WITH_AXIS(chunk(x, 1, d)),
                           WITH_AXIS(unbind(x, d)),
                           WITH_AXIS(cat({x}, d)),
                           WITH_AXIS(gather(x, d, x.to(int64))),
                           WITH_AXIS(var(x, d)),
                           WITH_AXIS(norm(x, 2, d)),
                           WITH_AXIS(logsumexp(x, d)),
                           WITH_AXIS(glu(x, d)),
                           WITH_AXIS(flip(x, d)),
                           WITH_AXIS(roll(x, 1, d)),
                           WITH_AXIS(diagonal(x, 0, 0, d)),
                           WITH_AXIS(repeat_interleave(x, 2, d))}) {
    for (const int64_t dim : {int64_t{2}, int64_t{-3}, INT64_MIN, INT64_MAX}) {
      EXPECT_ERROR(IndexError, std::to_string(dim), call.second(matrix, dim)) << ": " << call.first;
    }
  }
  EXPECT_ERROR(Error, "", sum(matrix, {1, -1}));
  EXPECT_ERROR(Error, "", matrix.permute({1, 1}));
}

TEST_F(Errors, ABadPlaceIsAnIndexError) {
  EXPECT_ERROR(IndexError, "", matrix[2]);
  EXPECT_ERROR(IndexError, "", matrix.get({0, 3}));
  EXPECT_ERROR(IndexError, "", matrix.set({-3, 0}, 1));
  EXPECT_ERROR(IndexError, "", matrix.narrow(1, 2, 2));
  EXPECT_ERROR(IndexError, "", matrix.narrow(1, 2, INT64_MAX));
  EXPECT_ERROR(IndexError, "too many", index(matrix, {0, 0, 0}));
  EXPECT_ERROR(IndexError, "ellipsis", index(matrix, {Ellipsis{}, Ellipsis{}}));
  EXPECT_ERROR(IndexError, "mask", index(matrix, {vector > 0}));
  EXPECT_ERROR(IndexError, "padding_idx", embedding(classes, matrix, 2));
}

TEST_F(Errors, BadIndicesAreCaughtOnEveryCall) {
  const Operation lookups[] = {
      OP(gather(x[0][0], 0, x[1])),
      OP(index_select(x[0], 1, x[1])),
      OP(scatter(x[0][0], 0, x[1], 1)),
      OP(scatter_add(x[0][0], 0, x[1], x[0][1])),
      OP(index(x[0], {Slice{}, x[1]})),
      // Flattened, these would be inside the tensor.
      OP(index(x[0], {1 - arange(2), x[1]})),
      OP(index_put_(x[0], {Slice{}, x[1]}, 5)),
      OP(index_copy_(x[0], 1, x[1], zeros({2, 2}))),
      OP(embedding(x[1], x[0].t())),
      OP(one_hot(x[1], 3)),
      OP(cross_entropy(x[0], x[1])),
      OP(nll_loss(x[0], x[1])),
  };
  for (const Operation& lookup : lookups) {
    SCOPED_TRACE(&lookup - lookups);
    eager_and_compiled(lookup, [&](const Operation& run) {
      run({ones({2, 3}), classes});
      for (const int64_t bad : {int64_t{3}, int64_t{-4}, INT64_MIN, (int64_t{1} << 32) + 1}) {
        const Tensor x = ones({2, 3});
        EXPECT_ERROR(IndexError, std::to_string(bad), run({x, tensor({int64_t{0}, bad})}));
        EXPECT_TRUE(matches(x, matrix)) << "a failed write changed the tensor";
      }
    });
  }
}

TEST_F(Errors, SizesThatOverflowAreRefused) {
  const Tensor one = ones({1});
  EXPECT_ERROR(ShapeError, "", zeros({kHuge, 4}));
  EXPECT_ERROR(ShapeError, "", zeros({kHuge, 0, kHuge}));
  EXPECT_ERROR(ShapeError, "", zeros({-1}));
  EXPECT_ERROR(ShapeError, "", zeros(Shape::filled(kMaxRank, 1)).unsqueeze(0));
  EXPECT_ERROR(ShapeError, "", one.expand({kHuge, kHuge}));
  EXPECT_ERROR(ShapeError, "", one.expand({int64_t{1} << 40, 1}) + one.expand({int64_t{1} << 40}));
  EXPECT_ERROR(ShapeError, "", zeros({0}).reshape({kHuge, 4}));
  EXPECT_ERROR(ShapeError, "", repeat(vector, {kHuge}));
  EXPECT_ERROR(ShapeError, "", repeat_interleave(vector, kHuge));
  EXPECT_ERROR(ShapeError, "", repeat_interleave(vector, full({3}, kHuge)));
  EXPECT_ERROR(ShapeError, "", eye(kHuge));
  EXPECT_ERROR(ShapeError, "", diag(vector, INT64_MIN));
  EXPECT_ERROR(ShapeError, "", pad(vector, {INT64_MAX, 1}, PadMode::Replicate));
  EXPECT_ERROR(ShapeError, "", pad(vector, {INT64_MIN, INT64_MIN}, PadMode::Reflect));
  EXPECT_ERROR(ShapeError, "", interpolate(images, {.size = int64_t{1} << 40}));
  EXPECT_ERROR(Error, "", constant_pad(vector, {INT64_MAX, INT64_MAX}));
  EXPECT_ERROR(Error, "", split_with_sizes(vector, {INT64_MAX, INT64_MAX, 5}));
  EXPECT_ERROR(Error, "", arange(INT64_MIN, INT64_MAX));
  EXPECT_ERROR(Error, "", arange(0, 1e300));
  EXPECT_ERROR(Error, "", conv2d(images, ones({1, 4, 1, 1}), {}, {.padding = kHuge}));
  EXPECT_ERROR(Error, "", conv2d(images, ones({1, 4, 5, 5}), {}, {.dilation = kHuge}));
  EXPECT_ERROR(Error, "", conv_transpose2d(images, ones({4, 1, 1, 1}), {}, {.stride = kHuge}));
}

TEST_F(Errors, ExtremeBoundsAreClamped) {
  EXPECT_EQ(vector.slice(0, INT64_MIN, INT64_MAX, INT64_MAX).numel(), 1);
  EXPECT_EQ(matrix.slice(0, INT64_MAX, INT64_MIN, INT64_MIN).numel(), 3);
  EXPECT_EQ(split(vector, INT64_MAX).size(), 1U);
  EXPECT_EQ(chunk(vector, INT64_MAX).size(), 3U);
  EXPECT_EQ(diagonal(matrix, INT64_MIN).numel(), 0);
  EXPECT_TRUE(matches(tril(matrix, INT64_MAX), matrix));
  EXPECT_TRUE(matches(triu(matrix, INT64_MIN), matrix));
  EXPECT_TRUE(has_values(roll(arange(3), INT64_MIN), {2, 0, 1}));
}

TEST_F(Errors, ImpossibleSettingsAreRefused) {
  const Tensor kernel = ones({2, 4, 3, 3});
  EXPECT_ERROR(Error, "", conv2d(images, kernel, {}, {.stride = 0}));
  EXPECT_ERROR(Error, "", conv2d(images, kernel, {}, {.stride = {1, 1, 1}}));
  EXPECT_ERROR(Error, "", conv2d(images, kernel, {}, {.padding = -1}));
  EXPECT_ERROR(Error, "", conv2d(images, kernel, {}, {.dilation = 3}));
  EXPECT_ERROR(Error, "", conv2d(images, kernel, {}, {.groups = 0}));
  EXPECT_ERROR(Error, "", conv2d(images, ones({3, 2, 1, 1}), {}, {.groups = 2}));
  EXPECT_ERROR(Error, "", conv2d(images, kernel, {}, {.stride = 2, .same_padding = true}));
  EXPECT_ERROR(Error, "", conv_transpose2d(images, ones({4, 1, 2, 2}), {}, {.output_padding = 1}));
  EXPECT_ERROR(Error, "", max_pool2d(images, 0));
  EXPECT_ERROR(Error, "", max_pool2d(images, 6));
  EXPECT_ERROR(Error, "", max_pool2d(images, 2, {.padding = 2}));
  EXPECT_ERROR(Error, "", avg_pool2d(images, 2, {.divisor_override = 0}));
  EXPECT_ERROR(Error, "", adaptive_avg_pool2d(images, -1));
  EXPECT_ERROR(Error, "", topk(vector, 4));
  EXPECT_ERROR(Error, "", amax(ones({0})));
  EXPECT_ERROR(Error, "", argmax(ones({2, 0}), 1));
  EXPECT_ERROR(Error, "", cat({}));
  EXPECT_ERROR(Error, "", matrix.item());
  EXPECT_ERROR(Error, "", vector.expand({2, 3}).add_(matrix));
  EXPECT_ERROR(ValueError, "", Tensor() + 1);
  EXPECT_ERROR(ValueError, "", vector.slice(0, 0, 3, 0));
  EXPECT_ERROR(ValueError, "", chunk(vector, 0));
  EXPECT_ERROR(ValueError, "", arange(0, 3, 0));
  EXPECT_ERROR(ValueError, "", full({1}, 300, uint8));
  EXPECT_ERROR(ValueError, "", randint(3, 3, {1}));
  EXPECT_ERROR(ValueError, "",
               scaled_dot_product_attention(matrix, matrix, matrix, {.dropout_p = 2}));
  EXPECT_ERROR(ValueError, "1.5", dropout(vector, 1.5));
  EXPECT_ERROR(ValueError, "nan", dropout(vector, NAN));
  EXPECT_ERROR(ValueError, "label_smoothing",
               cross_entropy(matrix, classes, {.label_smoothing = 2}));
  EXPECT_ERROR(ValueError, "ignore_index", cross_entropy(matrix, matrix, {.ignore_index = 0}));
  EXPECT_ERROR(ValueError, "kl_div", mse_loss(vector, vector, Reduction::BatchMean));
  EXPECT_ERROR(ValueError, "delta", huber_loss(vector, vector, Reduction::Mean, 0));
  EXPECT_ERROR(ValueError, "min_val", hardtanh(vector, 1, 0));
  EXPECT_ERROR(ValueError, "running_mean", batch_norm(images, {}, {}));
  EXPECT_ERROR(ValueError, "more than one", batch_norm(ones({1, 3}), {}, {}, {.training = true}));
  EXPECT_ERROR(ValueError, "num_groups", group_norm(images, 0));
  EXPECT_ERROR(ValueError, "either", interpolate(images, {}));
  EXPECT_ERROR(ValueError, "sizes", interpolate(images, {.scale_factor = {NAN}}));
  EXPECT_ERROR(ValueError, "align_corners",
               interpolate(images, {.size = 2, .align_corners = true}));
  EXPECT_ERROR(ValueError, "operands", einsum("ij,jk", {matrix}));
  EXPECT_ERROR(ValueError, "letters", einsum("i..j", {matrix}));
  EXPECT_ERROR(ValueError, "output", einsum("ij->ik", {matrix}));
  EXPECT_ERROR(ValueError, "replacement", multinomial(vector, 4));
  EXPECT_ERROR(ValueError, "weights", lstm(matrix, {}, {}));
  EXPECT_ERROR(ShapeError, "at most 2", pad(vector, {3, 0}, PadMode::Reflect));
}

TEST_F(Errors, WrongDtypesAreNamed) {
  EXPECT_ERROR(TypeError, "float64", matmul(vector, vector.to(float64)));
  EXPECT_ERROR(TypeError, "float32", where(vector, 1, 0));
  EXPECT_ERROR(TypeError, "float32", vector & vector);
  EXPECT_ERROR(TypeError, "float32", gather(vector, 0, vector));
  EXPECT_ERROR(TypeError, "float32", index(vector, {vector}));
  EXPECT_ERROR(TypeError, "float32", masked_fill(vector, vector, 0));
  EXPECT_ERROR(TypeError, "float32", nll_loss(matrix, ones({2})));
  EXPECT_ERROR(TypeError, "int64", classes.mul_(0.5));
  EXPECT_ERROR(TypeError, "int64", classes.requires_grad_());
  EXPECT_ERROR(TypeError, "int64", mean(classes));
  EXPECT_ERROR(TypeError, "int64", elu(classes));
  EXPECT_ERROR(TypeError, "int64", var(classes));
  EXPECT_ERROR(TypeError, "int64", classes.data<float>());
}

}  // namespace
}  // namespace tensel::test
