// A composed operation keeps a plan from its second call on, which must change nothing.

#include "support/expect.h"
#include "tensel/tensel.h"

namespace tensel::test {
namespace {

using NumberedOperation = std::function<Tensor(const Tensor&, double)>;

#define CALL(...) [](const Tensor& x, [[maybe_unused]] double n) -> Tensor { return __VA_ARGS__; }

std::vector<NumberedOperation> composed_operations() {
  return {CALL(softplus(x, n)),
          CALL(leaky_relu(x, n)),
          CALL(logaddexp(x, flip(x, 3) * n)),
          CALL(logaddexp(x, x)),
          CALL(norm(x, n, {1, 3})),
          CALL(var(x, {2}, n)),
          CALL(logsumexp(x, static_cast<int64_t>(n))),
          CALL(nan_to_num(log(x), n)),
          CALL(tril(x, static_cast<int64_t>(n))),
          CALL(diag(x[0][0][0], static_cast<int64_t>(n))),
          CALL(smooth_l1_loss(x, flip(x, 3), Reduction::Mean, n)),
          CALL(binary_cross_entropy_with_logits(x, sigmoid(x * n), {.pos_weight = abs(x[0])})),
          CALL(cross_entropy(x, argmin(x, 1), {.label_smoothing = n / 10})),
          CALL(nll_loss(x, argmin(x, 1), {.ignore_index = static_cast<int64_t>(n) - 2})),
          CALL(index(x, {argmin(x[0], 2) % 2, argmax(x[0], 2) % 2 - static_cast<int64_t>(n) % 2})),
          CALL(max_pool2d(x, static_cast<int64_t>(n))),
          CALL(linspace(n, 7, x.numel())),
          CALL(avg_pool2d(x, 3, {.stride = static_cast<int64_t>(n), .padding = 1})),
          CALL(adaptive_avg_pool2d(x, static_cast<int64_t>(n) + 2)),
          CALL(adaptive_max_pool2d(x, static_cast<int64_t>(n) + 2)),
          CALL(interpolate(x, {.scale_factor = {n * 0.4}, .mode = InterpolateMode::Bilinear}))};
}

#undef CALL

TEST(RepeatedCalls, GiveTheBitsOfTheFirstWhereverTheOperandLies) {
  for (const int64_t channels : {2, 180}) {
    const Tensor stored = randn({2, 2, channels, 7, 9});
    const Tensor by_pixel = stored.permute({0, 1, 3, 4, 2}).contiguous().permute({0, 1, 4, 2, 3});
    for (const Tensor& pair : {stored, by_pixel, stored.slice(3, {}, {}, -1)}) {
      pair[1].copy_(pair[0]);
      for (const NumberedOperation& operation : composed_operations()) {
        const std::array firsts{operation(pair[0], 2), operation(pair[0], 3)};
        for (const int64_t copy : {0, 1, 1}) {
          EXPECT_TRUE(equal(operation(pair[copy], 2), firsts[0]));
          EXPECT_TRUE(equal(operation(pair[copy], 3), firsts[1]));
        }
      }
    }
  }
}

TEST(RepeatedCalls, SeeNewValuesAndGiveNewTensors) {
  const Tensor x = tensor({-1.0F, 1.0F});
  std::vector<Tensor> results;
  for (int call = 0; call < 4; ++call) results.push_back(leaky_relu(x.mul_(2), 0.5));
  EXPECT_TRUE(has_values(stack(results), {-1, 2, -2, 4, -4, 8, -8, 16}));
  leaky_relu(x.requires_grad_(), 0.5).sum().backward();
  EXPECT_TRUE(has_values(x.grad(), {0.5, 1}));
}

}  // namespace
}  // namespace tensel::test
