#include <thread>

#include "cuda/compare.h"
#include "ops/apply.h"

namespace tensel::test {
namespace {

TEST_F(Gpu, BadValuesThrowAtOnceOutsidePlans) {
  const Tensor x = arange(6, Device("cuda")).reshape({2, 3});
  const Tensor index = tensor({1, 5}, {int64, "cuda"});
  EXPECT_TRUE(throws<IndexError>([&] { index_select(x, 1, index); },
                                 "index 5 is out of range for dim 1 of size 3"));
  EXPECT_TRUE(throws<ValueError>([&] { floor_divide(x + 4, x); }, "must not be 0, got 4 / 0"));
  EXPECT_TRUE(throws<IndexError>([&] { index_copy_(x, 0, index, x + 1); }, "index 5"));
  EXPECT_TRUE(has_values(x, {0, 1, 2, 3, 4, 5}));
}

TEST_F(Gpu, APlansBadValueStopsItsThreadAloneUntilItIsReported) {
  const Tensor table = arange(3, Device("cuda"));
  const Tensor total = zeros({1}, {int64, "cuda"});
  const auto add = compile([&](const Tensor& index) { total.add_(index_select(table, 0, index)); });
  const Tensor good = tensor({2}, {int64, "cuda"});
  const Tensor bad = tensor({3}, {int64, "cuda"});
  for (const Tensor& index : {good, good, bad, good}) add(index);
  std::jthread([&] { add(good); }).join();
  EXPECT_TRUE(throws<IndexError>([&] { total + 1; }, "index 3 is out of range"));
  EXPECT_TRUE(has_values(total, {6}));
  add(good);
  EXPECT_TRUE(has_values(total, {8}));
}

TEST_F(Gpu, APrimitiveWithNoKernelIsNamed) {
  const Dims units = Dims::filled(kMaxRank - 2, 1);
  const prim::Conv conv{{units, units, Dims::filled(units.size(), 0), units, units, units}, 1};
  const Tensor x = ones(Dims::filled(kMaxRank, 1), Device("cuda"));
  EXPECT_TRUE(
      throws<TypeError>([&] { call(conv, {x, x}); }, "conv: the cuda backend has no kernel"));
}

TEST_F(Gpu, ExhaustedMemoryIsAnErrorThatPasses) {
  EXPECT_TRUE(throws<MemoryError>([] { empty({int64_t{1} << 40}, Device("cuda")); },
                                  "cuda: out of memory for a block of 4398046511104 bytes"));
  EXPECT_TRUE(has_values(ones({2}, Device("cuda")) + 1, {2, 2}));
}

}  // namespace
}  // namespace tensel::test
