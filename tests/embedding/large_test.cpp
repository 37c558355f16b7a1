// Sizes at which 32-bit indices overflow, and graphs on which recursion does.

#include <sys/mman.h>

#include "support/expect.h"
#include "tensel/tensel.h"

namespace tensel::test {
namespace {

constexpr int64_t kRows = (1 << 15) + 1;
constexpr int64_t kColumns = 1 << 16;
/// Past 2^31.
constexpr int64_t kCount = kRows * kColumns;

/// Zeros that take memory only where they are written.
Tensor sparse_zeros(const Shape& shape, DType dtype) {
  const size_t bytes = static_cast<size_t>(shape.product()) * element_size(dtype);
  void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (data == MAP_FAILED) throw std::bad_alloc();
  const auto unmap = [bytes](void* memory) { munmap(memory, bytes); };
  return from_blob(data, shape, dtype, {.owner = std::shared_ptr<void>(data, unmap)});
}

TEST(LargeTensor, IsIndexedPastTwoToThe31) {
  const Tensor x = sparse_zeros({kCount}, float32);
  const Tensor last = tensor({kCount - 1});
  index_copy_(x, 0, last, tensor({5.0}));
  x.set({kCount - 2}, 4);
  EXPECT_TRUE(has_values(x.slice(0, -3), {0, 4, 5}));
  EXPECT_TRUE(has_values(index_select(x, 0, last), {5}));
  EXPECT_TRUE(has_values(embedding(tensor({kCount / 2 - 1}), x.view({-1, 2})), {4, 5}));
}

TEST(LargeTensor, HasRowsThatLieFarApart) {
  const Tensor dense = randn({3, 4, 8, 8});
  const Tensor spread = sparse_zeros({3, kCount}, float32).slice(1, -256).view({3, 4, 8, 8});
  spread.copy_(dense);
  const Tensor filters = randn({4, 4, 3, 3});
  const std::function<Tensor(const Tensor&)> operations[] = {
      [](const Tensor& x) { return exp(x) + x; },
      [](const Tensor& x) { return x.sum(0); },
      [](const Tensor& x) { return x.argmax(0); },
      [](const Tensor& x) { return cumsum(x, 0); },
      [](const Tensor& x) { return softmax(x, 0); },
      [](const Tensor& x) { return sort(x, 0).values; },
      [](const Tensor& x) { return matmul(x.flatten(1), x.flatten(1).t()); },
      [](const Tensor& x) { return matmul(x.flatten(1).t(), x.flatten(1)); },
      [](const Tensor& x) { return layer_norm(x, {8}); },
      [](const Tensor& x) { return max_pool2d(x, 2); },
      [](const Tensor& x) { return scaled_dot_product_attention(x, x, x); },
      [&](const Tensor& x) { return conv2d(x, filters); }};
  for (const auto& operation : operations) {
    EXPECT_TRUE(matches(operation(spread), operation(dense), {1e-5, 1e-5}))
        << &operation - operations;
  }
}

TEST(LargeTensor, SoakThroughEveryElement) {
  const Tensor x = zeros({kRows, kColumns}, uint8);
  x.set({kRows - 1, 7}, 3);
  EXPECT_EQ(x.sum().item<int64_t>(), 3);
  EXPECT_EQ((x + 1).sum(0).get<int64_t>({7}), kRows + 3);
  EXPECT_TRUE(has_values(nonzero(x), {kRows - 1, 7}));
  EXPECT_EQ(x.t().contiguous().get<int>({7, kRows - 1}), 3);
  const auto squares = compile([](const Tensor& a) { return (a.to(float32) * a).sum(); });
  EXPECT_EQ(squares(x).item<float>(), 9);
  get_allocator()->trim();
}

TEST(LargeTensor, SoakThroughProductsAndReductions) {
  const Tensor x = sparse_zeros({kRows, kColumns}, float32);
  x[kRows - 1].slice(0, -2).copy_(tensor({2.0, 3.0}));
  EXPECT_TRUE(has_values(matmul(x, ones({kColumns, 2})).slice(0, -2), {0, 0, 5, 5}));
  EXPECT_TRUE(has_values(matmul(ones({kRows}), x).slice(0, -3), {0, 2, 3}));
  EXPECT_EQ(x.sum().item<float>(), 5);
  EXPECT_EQ(x.argmax().item<int64_t>(), kCount - 1);
}

/// x + x + ... as a chain, whose every node also reads the leaf.
Tensor chain(const Tensor& x, int nodes) {
  Tensor y = x;
  for (int i = 0; i < nodes; ++i) y = y + x;
  return y;
}

TEST(LargeGraph, SoakAMillionNodesEagerly) {
  const Tensor x = ones({1}).requires_grad_();
  chain(x, 1'000'000).backward();
  EXPECT_TRUE(has_values(x.grad(), {1'000'001}));
}

TEST(LargeGraph, SoakAMillionNodesInAPlan) {
  const Tensor x = ones({1}).requires_grad_();
  compile([&] { chain(x, 500'000).backward(); })();
  EXPECT_TRUE(has_values(x.grad(), {500'001}));
}

}  // namespace
}  // namespace tensel::test
