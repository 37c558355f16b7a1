// Weighted look-ups, and the pools that are made of them.

#include "cpu/everywhere.h"
#include "ops/decompositions.h"
#include "ops/movement.h"

namespace tensel::test {
namespace {

TEST(Blend, MatchesItsDecompositionBothWays) {
  struct Size {
    Shape shape;
    int64_t axis, taps, count;
  };
  manual_seed(2);
  for (const auto& [shape, axis, taps, count] :
       {Size{{37, 300}, 1, 2, 501}, Size{{6, 40}, 1, 300, 5}, Size{{50, 30, 3}, 1, 4, 61},
        Size{{90, 333}, 0, 4, 400}, Size{{3, 20, 45}, 1, 130, 9}, Size{{4, 1, 7}, 1, 2, 3},
        Size{{4, 9, 7}, 1, 3, 1}}) {
    for (const bool is_transposed : {false, true}) {
      SCOPED_TRACE(to_string(shape));
      const DType dtype = is_transposed ? float64 : float32;
      const Tensor values = whole_numbers(shape, dtype);
      const Tensor x =
          (is_transposed ? values.transpose(0, 1).contiguous().transpose(0, 1) : values)
              .detach()
              .requires_grad_();
      const Tensor places = randint(0, shape[axis], {taps, count});
      const Tensor weights = whole_numbers({taps, count}, dtype);
      const Tensor expected = decompose(prim::Blend{axis}, Tensors{x, places, weights})[0];
      const Tensor upstream = whole_numbers(expected.shape(), dtype);
      const auto with_gradient = [&](const Tensor& y) {
        return Tensors{y.detach(), grad({y}, {x}, {.grad_outputs = {upstream}})[0]};
      };
      const Tensors both = with_gradient(expected);
      expect_everywhere([&] { return with_gradient(blend(x, axis, places, weights)); }, both);
      EXPECT_TRUE(matches(
          decompose(prim::BlendGrad{axis, shape[axis]}, Tensors{upstream, places, weights})[0],
          both[1]));
    }
  }
}

TEST(Blend, AveragePoolsAgreeWithThoseThatConvolve) {
  const Tensor by_pixel =
      randn({4, 21, 18, 16}, float64).permute({0, 3, 1, 2}).detach().requires_grad_();
  for (const AvgPoolOptions& options : {AvgPoolOptions{},
                                        {.stride = 1, .padding = 1},
                                        {.stride = {2, 3}, .padding = {2, 0}, .ceil_mode = true},
                                        {.stride = 2, .padding = 1, .count_include_pad = false}}) {
    const auto with_gradient = [&](const Tensor& x) {
      const Tensor y = avg_pool2d(x, {5, 3}, options);
      return cat({y.flatten(), grad({sin(y).sum()}, {by_pixel})[0].flatten()});
    };
    EXPECT_TRUE(
        matches(with_gradient(by_pixel.contiguous()), with_gradient(by_pixel), {.atol = 1e-13}));
  }
}

TEST(Blend, AnInfinityStaysInItsWindows) {
  const Tensor x = tensor<double>({1, 2, INFINITY, 4, 6, 8, 10}, {1, 1, 7});
  EXPECT_TRUE(has_values(adaptive_avg_pool1d(x, 4), {1.5, INFINITY, 6, 9}));
  EXPECT_TRUE(has_values(adaptive_avg_pool1d(flip(x.slice(2, 2), 2), 3), {9, 6, INFINITY}));
}

TEST(AdaptiveMaxPool, TheFirstOfEqualValuesGetsTheGradient) {
  const Tensor x = tensor<double>({0, 7, 0, 7, 0, 7, 0, 0, 0}, {1, 1, 3, 3}).requires_grad_();
  adaptive_max_pool2d(x, 2).sum().backward();
  EXPECT_TRUE(has_values(x.grad(), {0, 2, 0, 1, 0, 1, 0, 0, 0}));
}

}  // namespace
}  // namespace tensel::test
