// The paths that kernels take for few channels, few terms and operands that repeat.

#include <algorithm>
#include <cmath>

#include "cpu/everywhere.h"
#include "ops/decompositions.h"
#include "ops/movement.h"

namespace tensel::test {
namespace {

/// The same values, with the last dimension outermost in memory.
Tensor turned(const Tensor& x) { return movedim(movedim(x, -1, 0).contiguous(), 0, -1); }

TEST(NarrowShapes, PlanesAndPixelsChangePlaces) {
  manual_seed(1);
  for (const DType dtype : {uint8, int16, float32, float64}) {
    for (const Shape& shape : {Shape{77, 2}, {300, 3}, {131, 4}, {3, 3}, {2, 4}}) {
      const Tensor pixels = randint(0, 256, shape).to(dtype);
      const std::vector<double> values = pixels.to_vector<double>();
      std::vector<double> planes(values.size());
      for (size_t i = 0; i < values.size(); ++i)
        planes[i % shape[1] * shape[0] + i / shape[1]] = values[i];
      const Tensor expected = tensor(planes, {shape[1], shape[0]});
      const Tensor apart = expected.to(dtype);
      expect_everywhere([&] { return Tensors{pixels.t().contiguous(), apart.t().contiguous()}; },
                        {expected, pixels});
    }
  }
}

TEST(NarrowShapes, FewSlicesAreFolded) {
  manual_seed(2);
  for (const int64_t count : {2, 5, 16, 17}) {
    const Tensor x = whole_numbers({count, 50, 2, 37});
    const Tensor flags = x > -3;
    // Along the innermost dimension, a reduction takes another kernel.
    const auto fold = [&](const Tensor& values, const Tensor& marks) {
      return Tensors{sum(values, 0),           amax(values, 0),
                     amin(values, {0, 2}),     prod(values.to(float64), 0),
                     sum(values.to(int64), 0), amax(values.to(int8), 0),
                     all(marks, 0).to(int64),  any(~marks, 0).to(int64)};
    };
    const auto inside = [](const Tensor& y) {
      return movedim(movedim(y, 0, -1).contiguous(), -1, 0);
    };
    expect_everywhere([&] { return fold(x, flags); }, fold(inside(x), inside(flags)));
  }
  const Tensor x = ones({3, 40});
  x.set({1, 7}, NAN);
  EXPECT_TRUE(matches(isnan(amax(x, 0)) & isnan(amin(x, 0)), arange(40) == 7));
}

TEST(NarrowShapes, TheExtremeOfInfinitiesIsInfinite) {
  const Tensor x = full({2, 50}, INFINITY);
  on_every_simd_target([&] {
    EXPECT_TRUE(has_values(amin(x, 1), {INFINITY, INFINITY}));
    EXPECT_TRUE(has_values(amax(-x, 1), {-INFINITY, -INFINITY}));
  });
}

TEST(NarrowShapes, SquaresAreSummedInEveryDirection) {
  manual_seed(3);
  const Tensor x = whole_numbers({70, 1031, 5});
  for (const int64_t dim : {0, 1, 2}) {
    const auto squares = compile([dim](const Tensor& y) {
      const Tensor shifted = y + 1;
      return Tensors{sum(y * y, dim), sum(square(y - 1), dim), shifted, sum(square(shifted), dim)};
    });
    const Tensor whole = x.to(int64);
    expect_everywhere([&] { return squares(x); },
                      {sum(square(whole), dim), sum(square(whole - 1), dim), whole + 1,
                       sum(square(whole + 1), dim)});
  }
}

TEST(NarrowShapes, TheFirstExtremeOrNaNIsFoundAtEveryLength) {
  manual_seed(4);
  for (const DType dtype : {float32, float64}) {
    for (int64_t length = 1; length < 150; length += 1 + length / 20) {
      const Tensor x = randint(0, length, {12, length}).to(dtype);
      x[0].fill_(-INFINITY);
      x[1].copy_(arange(length));
      x.set({2, length - 1}, NAN);
      x[3].slice(0, length / 2).fill_(NAN);
      const std::vector<double> values = x.to_vector<double>();
      std::vector<int64_t> highest, lowest;
      for (auto row = values.begin(); row != values.end(); row += length) {
        const auto nan = std::find_if(row, row + length, [](double v) { return std::isnan(v); });
        const bool has_nan = nan != row + length;
        highest.push_back((has_nan ? nan : std::max_element(row, row + length)) - row);
        lowest.push_back((has_nan ? nan : std::min_element(row, row + length)) - row);
      }
      expect_everywhere([&] { return Tensors{argmax(x, 1), argmin(x, 1)}; },
                        {tensor(highest), tensor(lowest)});
    }
  }
}

TEST(NarrowShapes, MaxPoolsOfFewChannelsMatchThoseOfMany) {
  manual_seed(5);
  const Tensor many = whole_numbers({2, 12, 9, 601});
  const MaxPoolOptions cases[] = {
      {}, {.stride = 1, .padding = 1}, {.stride = 2, .dilation = 2, .ceil_mode = true}};
  for (const MaxPoolOptions& options : cases) {
    const auto [values, indices] = max_pool2d_with_indices(many, 3, options);
    for (const int64_t channels : {1, 3, 4}) {
      const auto few = [&](const Tensor& x) { return x.slice(1, 0, channels); };
      const auto pool = [&] {
        const ValuesAndIndices planar = max_pool2d_with_indices(few(many).contiguous(), 3, options);
        const ValuesAndIndices packed = max_pool2d_with_indices(few(many), 3, options);
        return Tensors{planar.values, planar.indices, packed.values, packed.indices,
                       max_pool2d(few(many), 3, options)};
      };
      expect_everywhere(pool, {few(values), few(indices), few(values), few(indices), few(values)});
    }
  }
}

TEST(NarrowShapes, AnyOperandMayRepeat) {
  manual_seed(6);
  const auto compute = [](const Tensor& a, const Tensor& b, const Tensor& c) {
    return Tensors{
        a + b,
        (a - b) * c,
        addcmul(c, a, b),
        minimum(maximum(a, b), c),
        where(a < b, c, a),
        where(a <= c, b, a),
        ((a > 0) ^ ((b > 0) & ~(c > 0))).to(int64),
        ((abs(a) <= b) | (abs(b) == c) | (a.to(int64) <= c.to(int64) * b.to(int64))).to(int64)};
  };
  const auto fused = compile(compute);
  for (int repeating = 0; repeating < 7; ++repeating) {
    const auto operand = [&](int bit) {
      return whole_numbers({5, (repeating & bit) != 0 ? 1 : 176});
    };
    const Tensor a = operand(1), b = operand(2), c = operand(4);
    const Tensors expected = compute(a.to(float64), b.to(float64), c.to(float64));
    expect_everywhere([&] { return compute(a, b, c); }, expected);
    expect_everywhere([&] { return fused(a, b, c); }, expected);
  }
}

TEST(NarrowShapes, ScatteredFoldsMatchTheirDecomposition) {
  manual_seed(7);
  const Tensor x = whole_numbers({9, 300});
  const Tensor source = turned(whole_numbers({14, 300}));
  for (const Tensor& index : {randint(0, 9, {14, 300}), randint(0, 9, {14, 1}).expand({14, 300})}) {
    for (const prim::Fold fold : {prim::Fold::Prod, prim::Fold::Max, prim::Fold::Min}) {
      expect_everywhere([&] { return Tensors{scatter_fold(x, 0, index, source, fold)}; },
                        decompose(prim::ScatterFold{0, fold}, Tensors{x, index, source}));
    }
  }
  const Tensor spread = scatter_fold(tensor({1.0F, NAN}), 0, tensor({0L, 0L, 1L}),
                                     tensor({NAN, 5.0F, 2.0F}), prim::Fold::Max);
  EXPECT_TRUE(all(isnan(spread)).item<bool>());
}

}  // namespace
}  // namespace tensel::test
