#include "backends/cuda/tiling.h"
#include "core/runtime.h"
#include "cuda/compare.h"

namespace tensel::test {
namespace {

class ForcedScope {
 public:
  explicit ForcedScope(const cuda::ForcedProduct& forced) { force(forced); }
  ~ForcedScope() { force({}); }

 private:
  static void force(const cuda::ForcedProduct& forced) {
    cuda::forced_product() = forced;
    invalidate_kernels();
  }
};

void check_matmuls(DType dtype) {
  const auto r = [&](const Shape& shape) { return randn(shape, dtype); };
  expect_like_cpu(OF(tanh(matmul(x[0], x[1]) / 16 + x[2])),
                  {r({2, 132, 300}), r({2, 300, 140}), r({140})});
  expect_like_cpu(OF(matmul(x[0].t(), x[1].t())), {r({67, 131}), r({35, 67})});
  // Addresses that no vector load may use.
  expect_like_cpu(OF(matmul(x[0].slice(1, 1, 65), x[1].slice(1, 3, 51))),
                  {r({40, 68}), r({64, 52})});
}

void check_convolutions(DType dtype) {
  const auto r = [&](const Shape& shape) { return randn(shape, dtype); };
  expect_like_cpu(OF(relu(conv2d(x[0], x[1], x[2], {.padding = 1}))),
                  {r({5, 8, 30, 30}), r({12, 8, 3, 3}), r({12})});
  expect_like_cpu(
      OF(conv2d(x[0], x[1], {},
                {.stride = {2, 1}, .padding = {2, 0}, .dilation = {1, 2}, .groups = 3})),
      {r({2, 9, 11, 13}), r({6, 3, 3, 2})});
}

class EveryTile : public Gpu, public ::testing::WithParamInterface<size_t> {};

TEST_P(EveryTile, MultipliesAndConvolves) {
  const cuda::Tile& tile = cuda::all_tiles()[GetParam()];
  for (const int64_t splits : {1, 3}) {
    const ForcedScope forced({cuda::Tiling{tile, splits}, false});
    check_matmuls(float32);
    check_convolutions(float32);
    if (tile.thread_rows * tile.thread_columns == 16 && splits == 1) check_matmuls(float64);
  }
}

INSTANTIATE_TEST_SUITE_P(Gpu, EveryTile, ::testing::Range<size_t>(0, cuda::all_tiles().size()));

TEST_F(Gpu, LibrariesMultiplyAndConvolve) {
  const ForcedScope forced({.uses_library = true});
  for (const DType dtype : {float32, float64}) {
    check_matmuls(dtype);
    check_convolutions(dtype);
    const auto r = [&](const Shape& shape) { return randn(shape, dtype); };
    expect_like_cpu(OF(conv1d(x[0], x[1], {}, {.stride = 2})), {r({2, 4, 50}), r({8, 4, 5})});
    expect_like_cpu(OF(conv3d(x[0], x[1], {}, {.padding = 1})),
                    {r({2, 4, 5, 6, 7}), r({8, 4, 3, 3, 3})});
    expect_like_cpu(OF(conv2d(x[0], x[1], {}, {.groups = 8})), {r({2, 8, 9, 9}), r({8, 1, 3, 3})});
  }
}

TEST_F(Gpu, AReplayedLibraryCallFollowsItsOperands) {
  const ForcedScope forced({.uses_library = true});
  const Tensor weight = randn({64, 48});
  const Tensor values = randn({40 * 64 + 8});
  const Tensor weight_on_gpu = weight.to("cuda");
  const Tensor values_on_gpu = values.to("cuda");
  const auto compiled = compile([&](const Tensor& x) { return matmul(x, weight_on_gpu); });
  for (const int64_t start : {0, 4, 8, 1, 3, 4}) {
    const auto part = [&](const Tensor& all) {
      return all.narrow(0, start, 40 * 64).reshape({40, 64});
    };
    EXPECT_TRUE(
        matches(compiled(part(values_on_gpu)), matmul(part(values), weight), {.atol = 1e-4}));
  }
}

TEST_F(Gpu, ProductsAreFullFloat32UnlessTf32IsAllowed) {
  const Tensors matrices{randn({1536, 1024}), randn({1024, 1536})};
  const Tensors images{randn({16, 64, 32, 32}), randn({64, 64, 3, 3})};
  for (const auto& [function, inputs] :
       {std::pair<Function, Tensors>(OF(matmul(x[0], x[1])), matrices),
        std::pair<Function, Tensors>(OF(conv2d(x[0], x[1])), images)}) {
    const Tensor exact = function({inputs[0].to(float64), inputs[1].to(float64)});
    for (const bool allows : {true, false}) {
      cuda::set_allow_tf32(allows);
      const Tensor result = function({inputs[0].to("cuda"), inputs[1].to("cuda")}).to(Device());
      const auto error = sqrt(square(result - exact).sum() / square(exact).sum()).item<double>();
      EXPECT_LT(error, allows ? 1e-3 : 2e-6);
      EXPECT_GT(error, allows ? 1e-5 : 0);
    }
  }
}

TEST_F(Gpu, MultipliesIntegersExactly) {
  expect_like_cpu(OF(matmul(x[0], x[1])),
                  {randint(-999, 999, {70, 900}), randint(-999, 999, {900, 33})});
}

}  // namespace
}  // namespace tensel::test
