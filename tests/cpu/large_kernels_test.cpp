// The table of cases uses small tensors. These are large enough to be blocked, packed and threaded.

#include <algorithm>

#include "cpu/everywhere.h"
#include "ops/apply.h"
#include "ops/decompositions.h"
#include "support/expect.h"
#include "support/simd_targets.h"
#include "support/threads.h"
#include "tensel/tensel.h"

namespace tensel::test {
namespace {

/// The integer kernel is a plain triple loop.
Tensor plain_product(const Tensor& a, const Tensor& b) { return matmul(a.to(int64), b.to(int64)); }

TEST(LargeKernels, ProductsOfEveryShapeAndTranspose) {
  manual_seed(1);
  const Shape sizes[] = {{1, 700, 900}, {3, 1030, 333}, {700, 1, 650},   {520, 3, 70},
                         {7, 600, 40},  {64, 256, 784}, {131, 67, 401},  {20, 24, 20000},
                         {1, 1, 50000}, {300, 530, 9},  {13, 1100, 330}, {1000, 10, 128}};
  for (const Shape& size : sizes) {
    for (int transposes = 0; transposes < 4; ++transposes) {
      SCOPED_TRACE(to_string(size) + " " + std::to_string(transposes));
      const DType dtype = (size[0] + transposes) % 3 == 0 ? float64 : float32;
      const auto matrix = [&](int64_t rows, int64_t columns, bool is_transposed) {
        return is_transposed ? whole_numbers({columns, rows}, dtype).t()
                             : whole_numbers({rows, columns}, dtype);
      };
      const Tensor a = matrix(size[0], size[2], transposes % 2 == 1);
      const Tensor b = matrix(size[2], size[1], transposes / 2 == 1);
      const Tensor bias = whole_numbers({size[1]}, dtype);
      const Tensor expected = plain_product(a, b);
      const auto packed = compile([&](const Tensor& x) {
        const Tensor product = matmul(x, b);
        return std::vector{product, relu(product + bias)};
      });
      expect_everywhere([&] { return Tensors{matmul(a, b), packed(a)[0], packed(a)[1]}; },
                        {expected, expected, relu(expected + bias)});
    }
  }
}

TEST(LargeKernels, ProductsOfBytes) {
  manual_seed(2);
  for (const Shape& size : {Shape{1, 70, 301}, {13, 33, 64}, {6, 1, 1}, {203, 17, 1500}}) {
    for (const DType dtype : {int8, uint8}) {
      const Tensor a = randint(-255, 256, {size[0], size[2]}).to(int16);
      const Tensor stored = randint(0, 256, {size[1], size[2]}).to(dtype);
      const Tensor b = size[0] % 2 == 0 ? stored.t() : stored.t().contiguous();
      const auto product = [&](const Tensor& x) { return call(prim::MatMul{}, {x, b}); };
      const auto packed = compile(product);
      const Tensor expected = plain_product(a, b);
      expect_everywhere([&] { return Tensors{product(a), packed(a)}; }, {expected, expected});
    }
  }
}

TEST(LargeKernels, RowsOfEveryWidthAreUpdatedOnceAndNoFurther) {
  for (const int64_t columns : {3, 17, 25, 31, 47, 130, 1001}) {
    for (const int64_t gap : {0, 5}) {
      SCOPED_TRACE(to_string(Shape{columns, gap}));
      const Tensor start = whole_numbers({333, columns + gap});
      const Tensor row = whole_numbers({columns});
      std::vector<double> expected = start.to_vector<double>();
      const std::vector<double> factors = row.to_vector<double>();
      for (size_t i = 0; i < expected.size(); ++i) {
        const size_t column = i % (columns + gap);
        if (column < factors.size()) expected[i] = expected[i] * factors[column] + 1;
      }
      const auto update = [&] {
        const Tensor whole = start.clone();
        const Tensor part = whole.slice(1, 0, columns);
        fuse([&] { part.copy_(part * row + 1); });
        return Tensors{whole};
      };
      expect_everywhere(update, {tensor(expected, start.shape())});
    }
  }
}

TEST(LargeKernels, ReductionsOfManySmallGroupsAndOfBytes) {
  for (const Shape& shape : {Shape{399, 12, 18}, {5, 700, 3}, {70, 3, 1500}}) {
    const Tensor bytes = randint(0, 256, shape).to(uint8);
    const Tensor flags = randint(0, 40, shape) > 0;
    for (const int64_t dim : {0, 1, 2}) {
      Tensor total = zeros({}, int64), largest = total, count = total;
      for (const Tensor& slice : unbind(bytes.to(int64), dim)) {
        total = total + slice;
        largest = maximum(largest, slice);
      }
      for (const Tensor& slice : unbind(flags.to(int64), dim)) count = count + slice;
      const auto reduce = [&] {
        return Tensors{sum(bytes, dim), sum(bytes.to(float32), dim), amax(bytes, dim),
                       sum(flags, dim), all(flags, dim)};
      };
      expect_everywhere(reduce, {total, total, largest, count, (count == shape[dim]).to(int64)});
    }
  }
}

TEST(LargeKernels, TheFirstFewAreThoseOfAFullSort) {
  const Tensor ties = whole_numbers({4, 900});
  ties.set({1, 0}, NAN);
  ties.slice(0, 2, 3).slice(1, 0, {}, 2).fill_(NAN);
  for (const Tensor& x : {ties, randn({900, 3}).t(), arange(900, float32).unsqueeze(0)}) {
    for (const bool largest : {false, true}) {
      for (const int64_t k : {1, 5, 50})
        EXPECT_TRUE(matches(topk(x, k, 1, largest).indices, argsort(x, 1, largest).slice(1, 0, k)));
    }
  }
}

TEST(LargeKernels, TheEndsOfLayersThatRunInRegisters) {
  const std::pair<int64_t, int64_t> sizes[] = {{20, 48}, {700, 48}, {20, 71}, {700, 43}, {9, 5}};
  for (const auto& [depth, columns] : sizes) {
    const Tensor a = whole_numbers({45, depth});
    const Tensor b = whole_numbers({depth, columns});
    const Tensor bias = whole_numbers({columns});
    const Tensor skip = whole_numbers({45, columns});
    const std::function<Tensor(Tensor)> ends[] = {
        [&](const Tensor& y) { return y + bias; },
        [&](const Tensor& y) { return relu(skip + (y + bias)); },
        [&](const Tensor& y) { return clamp(y + skip, -2, 6); },
        [&](const Tensor& y) { return minimum(relu(y), 3); }};
    for (const auto& end : ends)
      expect_everywhere([&] { return Tensors{matmul(a, b, end)}; },
                        {end(plain_product(a, b).to(float32))});
    EXPECT_TRUE(
        all(isnan(matmul(a, b, [](const Tensor& y) { return maximum(y, NAN); }))).item<bool>());
    a.set({0, 0}, NAN);
    EXPECT_TRUE(all(isnan(matmul(a, b, ends[2])[0])).item<bool>());
  }
}

TEST(LargeKernels, BatchedProductsBroadcast) {
  const Tensor a = whole_numbers({3, 1, 70, 90});
  const Tensor b = whole_numbers({5, 50, 90}).transpose(1, 2);
  expect_everywhere([&] { return Tensors{matmul(a, b)}; }, {plain_product(a, b)});
}

TEST(LargeKernels, RoundingDoesNotDependOnTheThreadCount) {
  manual_seed(2);
  const auto compute = [](const Tensor& x, const Tensor& tall) {
    return Tensors{matmul(x, x.t()),
                   matmul(tall.t(), tall),
                   matmul(x[0], x.t()),
                   x.sum(),
                   x.sum(0),
                   x.sum(1),
                   tall.sum(0),
                   (x * x).amax(0),
                   softmax(x, 0),
                   softmax(x, 1),
                   log_softmax(tall),
                   layer_norm(x, 900),
                   cumsum(x, 0),
                   gelu(x.t()) + x.t().contiguous()};
  };
  const Tensor x = randn({300, 900});
  const Tensor tall = randn({30000, 12});
  expect_everywhere([&] { return compute(x, tall); }, compute(x.to(float64), tall.to(float64)),
                    1e-5);
}

/// The result and the gradients of the inputs for a fixed upstream gradient.
Tensors with_gradients(const std::function<Tensor(const Tensors&)>& function, Tensors inputs,
                       DType dtype) {
  for (Tensor& input : inputs) input = input.detach().to(dtype).requires_grad_();
  const Tensor result = function(inputs);
  manual_seed(5);
  Tensors results =
      grad({result}, inputs, {.grad_outputs = {whole_numbers(result.shape(), dtype)}});
  results.push_back(result.detach());
  return results;
}

/// A sum of one product for each tap.
Tensor convolve_by_taps(const Tensor& x, const Tensor& weight, const ConvOptions& options) {
  const int64_t pad = options.padding[0];
  const int64_t stride = options.stride[0];
  const int64_t kernel = weight.size(2);
  const Tensor padded = unflatten(constant_pad(x, {pad, pad, pad, pad}), 1, {options.groups, -1});
  const Tensor grouped = unflatten(weight, 0, {options.groups, -1});
  Tensor total = zeros({}, x.dtype());
  for (int64_t i = 0; i < kernel; ++i) {
    for (int64_t j = 0; j < kernel; ++j) {
      const Tensor shifted = padded.slice(3, i, padded.size(3) - kernel + i + 1, stride)
                                 .slice(4, j, padded.size(4) - kernel + j + 1, stride);
      total = total + einsum("ngchw,goc->ngohw", {shifted, grouped.select(3, i).select(3, j)});
    }
  }
  return total.flatten(1, 2);
}

TEST(LargeKernels, Convolutions) {
  struct Case {
    Shape input;
    int64_t outputs;
    int64_t kernel;
    ConvOptions options;
  };
  const Case cases[] = {{{12, 1, 28, 28}, 32, 3, {.padding = 1}},
                        {{2, 48, 15, 13}, 40, 3, {.padding = 1}},
                        {{1, 64, 9, 22}, 64, 3, {}},
                        {{9, 17, 26, 22}, 70, 3, {.padding = 2}},
                        {{3, 130, 6, 6}, 80, 3, {.padding = 1}},
                        {{7, 150, 7, 8}, 135, 3, {.padding = 1}},
                        {{2, 75, 5, 5}, 70, 3, {.stride = 2, .padding = 1}},
                        {{2, 70, 9, 20}, 70, 5, {.padding = 2, .groups = 70}},
                        {{2, 3, 37, 41}, 20, 7, {.stride = 2, .padding = 3}},
                        {{3, 100, 9, 9}, 70, 1, {.stride = 2}},
                        {{3, 44, 30, 31}, 44, 3, {.stride = 2, .padding = 1, .groups = 44}},
                        {{2, 48, 12, 12}, 24, 3, {.padding = 2, .groups = 3}},
                        {{2, 60, 9, 41}, 60, 3, {.padding = 1, .groups = 20}},
                        {{3, 26, 20, 21}, 52, 3, {.stride = 2, .padding = 1, .groups = 13}},
                        {{1, 36, 7, 70}, 9, 5, {.padding = 2, .groups = 9}},
                        {{2, 11, 8, 9}, 33, 2, {.groups = 11}}};
  for (const Case& test : cases) {
    SCOPED_TRACE(to_string(test.input));
    const Tensors inputs{whole_numbers(test.input),
                         whole_numbers({test.outputs, test.input[1] / test.options.groups,
                                        test.kernel, test.kernel})};
    expect_everywhere(
        [&] {
          return with_gradients(
              [&](const Tensors& in) { return conv2d(in[0], in[1], {}, test.options); }, inputs,
              float32);
        },
        with_gradients(
            [&](const Tensors& in) { return convolve_by_taps(in[0], in[1], test.options); }, inputs,
            float64),
        1e-5);
  }
}

TEST(LargeKernels, AnInfinityStaysInItsNarrowGroup) {
  const Tensor x = ones({1, 24, 5, 5});
  x.set({0, 7, 2, 2}, INFINITY);
  const Tensor y = conv2d(x, ones({24, 3, 3, 3}), {}, {.groups = 8});
  const Tensor groups = floor_divide(arange(24), 3).view({1, 24, 1, 1}).expand(y.shape());
  EXPECT_TRUE(matches(y, where(groups == 2, INFINITY, 27.0)));
}

TEST(LargeKernels, CompiledDepthwiseLayersAndPools) {
  const Tensor x = whole_numbers({2, 44, 19, 23});
  const Tensor weight = whole_numbers({44, 1, 3, 3});
  const Tensor bias = whole_numbers({44});
  const ConvOptions options{.padding = 1, .groups = 44};
  const auto end = [&](const Tensor& sums) {
    return max_pool2d(clamp(add_bias(sums, bias, 1), 0, 6), 3, {.padding = 1});
  };
  const auto layer =
      compile([&](const Tensor& image) { return end(conv2d(image, weight, {}, options)); });
  expect_everywhere([&] { return Tensors{layer(x)}; }, {end(convolve_by_taps(x, weight, options))});
}

/// The mask has a row for each query, or one for all.
void check_attention(int64_t queries, int64_t mask_rows, int64_t key_width, int64_t value_width) {
  SCOPED_TRACE(queries);
  manual_seed(4);
  const Tensors inputs{randn({3, queries, key_width}), randn({3, 290, key_width}),
                       randn({3, 290, value_width})};
  const Tensor is_hidden = rand({mask_rows, 290}) < 0.5;
  const Tensor rows = where(is_hidden, -INFINITY, randn({mask_rows, 290}));
  if (mask_rows > 1) {
    rows[0].fill_(-INFINITY);
    // A causal query has a gradient to compare only if it sees two keys.
    rows[1].slice(0, 0, 2).fill_(0.5);
  }
  const Tensor mask = rows.expand({3, queries, 290});
  for (int variant = 0; variant < 5; ++variant) {
    SCOPED_TRACE(variant);
    const prim::Attention attention{
        {0.3, variant % 2 == 1, variant / 2 == 1, variant == 4 ? 0.25 : 0}};
    const auto operands = [&](Tensors in) {
      if (attention.settings.has_mask) in.push_back(mask.to(in[0].dtype()));
      if (attention.settings.dropout > 0) in.push_back(tensor({11, 3}));
      return in;
    };
    expect_everywhere(
        [&] {
          return with_gradients(
              [&](const Tensors& in) { return call_many(attention, operands(in), 2)[0]; }, inputs,
              float32);
        },
        with_gradients([&](const Tensors& in) { return decompose(attention, operands(in))[0]; },
                       inputs, float64),
        1e-5);
  }
}

TEST(LargeKernels, AttentionMatchesItsDecomposition) {
  check_attention(203, 203, 20, 35);
  check_attention(70, 1, 32, 16);
  check_attention(2, 2, 16, 21);
}

TEST(LargeKernels, AttentionMemoryIsLinearInTheLength) {
  const auto step = compile([](const Tensor& x) {
    return grad(
        {scaled_dot_product_attention(x, x, x, {.dropout_p = 0.1, .is_causal = true}).sum()}, {x});
  });
  const Tensor x = randn({1, 2048, 8}).requires_grad_();
  step(x);
  EXPECT_LT(step.plan().arena_bytes(), 10 * x.numel() * sizeof(float));
}

TEST(LargeKernels, SortsAndScattersKeepTheirOrder) {
  const Tensor x = whole_numbers({40, 3000}) * 0.3;
  std::vector<int64_t> expected;
  for (int64_t row = 0; row < 40; ++row) {
    const std::vector<float> values = x[row].to_vector<float>();
    std::vector<int64_t> order = arange(3000).to_vector<int64_t>();
    std::ranges::sort(order, {}, [&](int64_t index) { return std::pair(-values[index], index); });
    expected.insert(expected.end(), order.begin(), order.end());
  }
  const Tensor order = tensor(expected, {40, 3000});
  const Tensor bins = randint(0, 5, {40, 3000});
  expect_everywhere(
      [&] {
        return Tensors{argsort(x, 1, true), topk(x, 9).indices, argmax(x, 1),
                       argmax(x.t().contiguous(), 0),
                       scatter_add(zeros({40, 5}), 1, bins, ones({40, 3000}))};
      },
      {order, order.narrow(1, 0, 9), order.select(1, 0), order.select(1, 0),
       one_hot(bins, 5).sum(1)});
}

TEST(LargeKernels, SortsKeysThatDifferInAnyBits) {
  manual_seed(3);
  for (const int64_t length : {39, 40, 700, 70'000}) {
    // Clusters within clusters, with ties.
    const auto draw = [&](int64_t count) { return randint(-count, count, {length}); };
    const Tensor integers = draw(2) * (int64_t{1} << 60) + draw(3) * (1 << 30) + draw(500);
    const std::vector<int64_t> values = integers.to_vector<int64_t>();
    std::vector<int64_t> order = arange(length).to_vector<int64_t>();
    std::ranges::stable_sort(order, {}, [&](int64_t index) { return values[index]; });
    EXPECT_EQ(argsort(integers, 0).to_vector<int64_t>(), order);
    EXPECT_EQ(argmin(integers, 0).item<int64_t>(), order[0]);

    const Tensor reals = randn({length}, float64);
    std::vector<double> sorted = reals.to_vector<double>();
    std::ranges::sort(sorted);
    EXPECT_EQ(sort(reals).values.to_vector<double>(), sorted);
  }
}

TEST(LargeKernels, ShiftsOfInt64ByAnyCount) {
  const Tensor x = tensor<int64_t>({5, -5, 5, -5, 1, -8, 5, -5});
  const Tensor counts = tensor<int64_t>({64, 64, -1, INT64_MIN, 63, 2, 0, 65});
  on_every_simd_target([&] {
    EXPECT_EQ(bitwise_left_shift(x, counts).to_vector<int64_t>(),
              (std::vector<int64_t>{0, 0, 0, 0, INT64_MIN, -32, 5, 0}));
    EXPECT_EQ(bitwise_right_shift(x, counts).to_vector<int64_t>(),
              (std::vector<int64_t>{0, -1, 0, -1, 0, -2, 5, -1}));
  });
}

TEST(LargeKernels, SoftmaxGradientsAlongEachAxis) {
  for (const Shape& shape : {Shape{300, 7, 43}, Shape{3, 700, 9}}) {
    for (const prim::SoftmaxGrad& primitive :
         {prim::SoftmaxGrad{0, false}, {1, true}, {1, false}, {2, true}, {2, false}}) {
      const Tensor logs = log_softmax(randn(shape), primitive.axis);
      const Tensors in{randn(shape), primitive.is_log ? logs : exp(logs)};
      expect_everywhere([&] { return call_many(primitive, in, 1); },
                        decompose(primitive, Tensors{in[0].to(float64), in[1].to(float64)}), 1e-6);
    }
  }
}

TEST(LargeKernels, SeveralIndicesReadAnyLayout) {
  const Tensor stored = randn({9, 6, 11, 4});
  const Tensor rows = tensor({-1, 0, 2});
  const Tensor columns = tensor({1, -2, 1});
  for (const Tensor& x :
       {stored.permute({2, 0, 3, 1}), stored.slice(0, 1, {}, 2).slice(2, 3),
        stored.slice(1, 0, 1).expand({9, 5, 11, 4}), stored.slice(2, {}, {}, -1)}) {
    // With a gradient, the indexed dimensions are flattened in a copy.
    const Tensor copy = x.contiguous().detach().requires_grad_();
    for (const std::vector<IndexItem>& items : {std::vector<IndexItem>{rows, columns},
                                                {rows, Slice{}, columns},
                                                {Slice{}, rows.unsqueeze(1), columns},
                                                {Slice{}, rows}}) {
      const auto look_up = [&](const Tensor& from) { return index(from * 1, items); };
      EXPECT_TRUE(matches(index(x, items), index(copy, items)));
      EXPECT_TRUE(matches(compile(look_up)(x), index(copy, items)));
    }
  }
}

TEST(LargeKernels, ABadIndexNamesTheDimensionAsTheCallerSeesIt) {
  EXPECT_TRUE(
      throws<IndexError>([] { index(zeros({4, 9}).t(), {tensor({20})}); }, "dim 0 of size 9"));
}

TEST(LargeKernels, GroupNormIsTheSameInEitherLayout) {
  const Tensor by_pixel = (randn({3, 9, 11, 12}) + 100).permute({0, 3, 1, 2});
  for (const Tensor& weight : {Tensor(), randn({12})}) {
    for (const Tensor& bias : {Tensor(), randn({12})}) {
      EXPECT_TRUE(matches(group_norm(by_pixel.contiguous(), 4, weight, bias),
                          group_norm(by_pixel, 4, weight, bias), {.atol = 1e-4}));
    }
  }
}

TEST(LargeKernels, FewChannelsMoveBetweenLayoutsAndFold) {
  for (const DType dtype : {uint8, float16, float32, int64}) {
    for (const int64_t channels : {2, 3, 4, 5}) {
      const Tensor planes = randint(0, 100, {channels, 1001}).to(dtype);
      // A look-up copies element by element.
      const Tensor pixels = gather(planes.t(), 1, arange(channels).expand({1001, channels}));
      expect_everywhere(
          [&] {
            const Tensor interleaved = planes.t().contiguous();
            return Tensors{interleaved, interleaved.t().contiguous(), interleaved.sum(1),
                           interleaved.amax(1), planes.slice(1, 0, {}, 2).contiguous()};
          },
          {pixels, planes, planes.sum(0), planes.amax(0),
           index_select(planes, 1, arange(501) * 2)});
    }
  }
}

TEST(LargeKernels, AdamInOnePassRoundsAsItsStepsDo) {
  const Tensor start = randn({70, 83});
  const Tensor slope = randn({70, 83});
  on_every_simd_target([&] {
    const auto train = [&](bool optimizes) {
      const Tensor weight = start.clone().requires_grad_();
      const optim::AdamW adam({weight});
      const auto step = compile(
          [&](const Tensor& x) {
            adam.zero_grad();
            (weight * weight * x).sum().backward();
            adam.step();
          },
          {.optimize = optimizes});
      for (int i = 0; i < 3; ++i) step(slope);
      return weight.detach();
    };
    EXPECT_TRUE(equal(train(true), train(false)));
  });
}

TEST(LargeKernels, ProductsLeaveTheFloatingPointModeAsItWas) {
  const Tensor tiny = full({64, 64}, 1e-20F);
  EXPECT_EQ(matmul(tiny, tiny).max().item<float>(), 0);
  EXPECT_GT((tiny * tiny).min().item<double>(), 0);
}

}  // namespace
}  // namespace tensel::test
