// The expected texts are PyTorch's, less the "torch." in front of a dtype.

#include <gtest/gtest.h>

#include <cmath>
#include <sstream>

#include "tensel/compile.h"
#include "tensel/ops.h"

namespace tensel {
namespace {

TEST(Printing, FloatsShareOneNotation) {
  EXPECT_EQ(to_string(full({}, 1.5)), "tensor(1.5000)");
  EXPECT_EQ(to_string(tensor({1.0, -20.0, 0.0})), "tensor([  1., -20.,   0.])");
  EXPECT_EQ(to_string(tensor({0.5, -12.25})), "tensor([  0.5000, -12.2500])");
  EXPECT_EQ(to_string(tensor({1e-5, 1.0})), "tensor([1.0000e-05, 1.0000e+00])");
  EXPECT_EQ(to_string(tensor({1.0, 2000.0})), "tensor([1.0000e+00, 2.0000e+03])");
  EXPECT_EQ(to_string(tensor({1e9})), "tensor([1.0000e+09])");
  EXPECT_EQ(to_string(tensor({NAN, -INFINITY, 0.5F})), "tensor([   nan,   -inf, 0.5000])");
  EXPECT_EQ(to_string(zeros({2})), "tensor([0., 0.])");
}

TEST(Printing, SuffixesGiveWhatTheElementsDoNot) {
  EXPECT_EQ(to_string(tensor({1, -200})), "tensor([   1, -200])");
  EXPECT_EQ(to_string(tensor({true, false})), "tensor([ True, False])");
  EXPECT_EQ(to_string(tensor({7}, uint8)), "tensor([7], dtype=uint8)");
  EXPECT_EQ(to_string(ones({1}, float64).requires_grad_()),
            "tensor([1.], dtype=float64, requires_grad=True)");
  EXPECT_EQ(to_string(zeros({0})), "tensor([])");
  EXPECT_EQ(to_string(zeros({2, 0}, int64)), "tensor([], size=(2, 0), dtype=int64)");
}

TEST(Printing, RowsNestAndWrap) {
  EXPECT_EQ(to_string(arange(8).reshape({2, 2, 2})),
            "tensor([[[0, 1],\n"
            "         [2, 3]],\n"
            "\n"
            "        [[4, 5],\n"
            "         [6, 7]]])");
  EXPECT_EQ(to_string((arange(17) / 4).to(float16)),
            "tensor([0.0000, 0.2500, 0.5000, 0.7500, 1.0000, 1.2500, 1.5000, 1.7500, 2.0000,\n"
            "        2.2500, 2.5000, 2.7500, 3.0000, 3.2500, 3.5000, 3.7500, 4.0000],\n"
            "       dtype=float16)");
}

TEST(Printing, LargeTensorsShowTheirEdges) {
  EXPECT_EQ(to_string(arange(1001)), "tensor([   0,    1,    2,  ...,  998,  999, 1000])");
  EXPECT_EQ(to_string(arange(1400).reshape({200, 7}).t()),
            "tensor([[   0,    7,   14,  ..., 1379, 1386, 1393],\n"
            "        [   1,    8,   15,  ..., 1380, 1387, 1394],\n"
            "        [   2,    9,   16,  ..., 1381, 1388, 1395],\n"
            "        ...,\n"
            "        [   4,   11,   18,  ..., 1383, 1390, 1397],\n"
            "        [   5,   12,   19,  ..., 1384, 1391, 1398],\n"
            "        [   6,   13,   20,  ..., 1385, 1392, 1399]])");
}

TEST(Printing, TensorsWithNoValuesCanBePrinted) {
  std::ostringstream stream;
  compile([&](const Tensor& x) { stream << x * 2; })(ones({3}));
  EXPECT_EQ(stream.str(), "tensor(<traced>, size=(3,), dtype=float32)");
  EXPECT_EQ(to_string(Tensor()), "tensor(<undefined>)");
}

}  // namespace
}  // namespace tensel
