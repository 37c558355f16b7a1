#include "support/expect.h"
#include "tensel/tensel.h"

namespace tensel::test {
namespace {

TEST(HostCall, ReadsAndChangesATensorOnEveryCall) {
  int calls = 0;
  const auto function = [&](const Tensor& x) {
    const Tensor filled = ones({2});
    for (int i = 0; i < 2; ++i)
      host_call(filled, [&](void* data) { static_cast<float*>(data)[1] += ++calls; });
    // Nothing reads this one.
    host_call(x * 2, [&](void* data) { EXPECT_EQ(*static_cast<float*>(data), 6); });
    return x + filled;
  };
  const auto compiled = compile(function);
  EXPECT_TRUE(has_values(function(full({2}, 3.0)), {4, 7}));
  EXPECT_TRUE(has_values(compiled(full({2}, 3.0)), {4, 11}));
  EXPECT_TRUE(has_values(compiled(full({2}, 3.0)), {4, 15}));
  EXPECT_EQ(compiled.trace_count(), 1);
}

TEST(HostCall, AnEarlyOneMovesAheadOfOtherWorkButKeepsItsOrder) {
  const Tensor first = zeros({8, 8});
  const Tensor second = zeros({8, 8});
  std::string order;
  const auto function = compile([&](const Tensor& x) {
    const Tensor a = matmul(x, x);
    const Tensor b = matmul(a, x);
    Tensor c = matmul(b, x);
    host_call(second.copy_(b), [&](void*) { order += 'b'; }, {.early = true});
    host_call(first.copy_(a), [&](void*) { order += 'a'; }, {.early = true});
    host_call(first, [&](void*) { order += 'w'; });
    return c;
  });
  function(ones({8, 8}));
  EXPECT_EQ(order, "baw");
  const std::string plan = function.plan().to_string();
  EXPECT_LT(plan.find("host_call", plan.find("host_call") + 1), plan.rfind("matmul")) << plan;
  EXPECT_GT(plan.rfind("host_call"), plan.rfind("matmul")) << plan;
}

TEST(HostCall, RefusesWhatItCannotHandOver) {
  const auto nothing = [](void*) {};
  EXPECT_THROW(host_call(ones({2, 3}).t(), nothing), ValueError);
  EXPECT_THROW(host_call(ones({0}), nothing), ValueError);
  EXPECT_THROW(host_call(ones({2}), nullptr), ValueError);
  EXPECT_THROW(host_call(ones({2}).requires_grad_(), nothing), GradientError);
  const auto function = [&](const std::vector<Tensor>& inputs) {
    const Tensor y = inputs[0] * 2;
    host_call(y, nothing);
    return std::vector{y};
  };
  EXPECT_THROW(onnx::serialize({}, function, {ones({2})}), TraceError);
}

}  // namespace
}  // namespace tensel::test
