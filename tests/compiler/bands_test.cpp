// Chains of convolutions that run a band at a time.

#include <random>

#include "support/expect.h"
#include "tensel/tensel.h"

namespace tensel::test {
namespace {

using Layer = std::function<Tensor(const Tensor&)>;

/// Layers whose activations are large beside their weights and their arithmetic.
class RandomChain {
 public:
  explicit RandomChain(uint64_t seed) : draw_(seed) {
    manual_seed(seed);
    const int64_t batch = pick({1, 1, 3, 16});
    const int64_t side = batch == 16 ? 24 : batch == 3 ? 45 : 83;
    input = randn({batch, 3, side + pick({0, 1, 6}), side - pick({0, 1, 4})},
                  pick({0, 0, 1}) ? float64 : float32);
    add_convolution(3, channels_, 1);
    for (int64_t count = pick({1, 2, 4}); count > 0; --count) add_layer();
  }

  Tensor operator()(Tensor x) const {
    for (const Layer& layer : layers_) x = layer(x);
    return x;
  }

  Tensor input;
  std::vector<Tensor> weights;

 private:
  int64_t pick(std::initializer_list<int64_t> choices) {
    return choices.begin()[draw_() % choices.size()];
  }

  Tensor weight(const Shape& shape) {
    const double terms = static_cast<double>(shape.slice(1, shape.size()).product());
    return weights.emplace_back(randn(shape, input.dtype()) / std::sqrt(terms));
  }

  void add_convolution(int64_t inputs, int64_t outputs, int64_t groups) {
    const int64_t size = pick({1, 2, 3, 3});
    const ConvOptions options{.stride = {pick({1, 1, 2}), 1},
                              .padding = {pick({0, 1, 2}), size / 2},
                              .dilation = {pick({1, 1, 2}), 1},
                              .groups = groups};
    layers_.emplace_back([w = weight({outputs, inputs / groups, size, size}),
                          bias = weight({outputs}),
                          options](const Tensor& x) { return relu(conv2d(x, w, bias, options)); });
  }

  void add_layer() {
    switch (pick({0, 1, 2, 3})) {
      case 0: return add_convolution(channels_, channels_, channels_);
      case 1: return add_convolution(channels_, channels_, 4);
      case 2:
        layers_.emplace_back([stride = pick({1, 2})](const Tensor& x) {
          return tanh(max_pool2d(x, 3, {.stride = stride, .padding = 1, .ceil_mode = true}));
        });
        return;
      default:
        layers_.emplace_back(
            [w = weight({channels_, 1, 3, 3}), groups = channels_](const Tensor& x) {
              return conv2d(x, w, {}, {.padding = 1, .groups = groups}) + x;
            });
    }
  }

  std::mt19937_64 draw_;
  int64_t channels_ = pick({28, 40});
  std::vector<Layer> layers_;
};

TEST(Bands, RandomChainsMatchEager) {
  constexpr int kChains = 24;
  int banded = 0;
  for (uint64_t seed = 0; seed < kChains; ++seed) {
    SCOPED_TRACE(seed);
    const RandomChain chain(seed);
    const auto compiled = compile(std::cref(chain));
    for (int call = 0; call < 2; ++call) {
      const Tensor error = compiled(chain.input) - chain(chain.input);
      EXPECT_LT(abs(error).amax().item<double>(), 1e-5);
      chain.weights[0].mul_(-1);
    }
    banded += compiled.plan().to_string().contains(" bands:") ? 1 : 0;
  }
  EXPECT_GE(banded, kChains * 3 / 4);
}

class Bottleneck : public ::testing::Test {
 protected:
  Tensor expanded(const Tensor& x) const { return relu(conv2d(x, up)); }
  Tensor rest(const Tensor& wide) const {
    return conv2d(conv2d(wide, spatial, {}, {.padding = 1, .groups = 96}), down);
  }

  const Tensor image = randn({1, 60, 56, 8}).permute({0, 3, 1, 2});
  const Tensor up = randn({96, 8, 1, 1}) / 3;
  const Tensor spatial = randn({96, 1, 3, 3}) / 3;
  const Tensor down = randn({8, 96, 1, 1}) / 10;
};

TEST_F(Bottleneck, NeedsNoArenaAndGivesTheSameBitsOnAnyThreads) {
  const auto block = compile([&](const Tensor& x) { return rest(expanded(x)) + x; });
  const int threads = get_num_threads();
  set_num_threads(1);
  const Tensor alone = block(image);
  for (const int count : {3, 64, threads}) {
    set_num_threads(count);
    EXPECT_TRUE(equal(block(image), alone));
    EXPECT_EQ(block.plan().arena_bytes(), 0);
  }
}

TEST_F(Bottleneck, AValueThatIsNeededLaterIsKeptWhole) {
  const auto both = [&](const Tensor& x) {
    const Tensor wide = expanded(x);
    const Tensor narrow = rest(wide);
    return cat({narrow, flip(wide, 2)}, 1);
  };
  EXPECT_TRUE(matches(compile(both)(image), both(image), {1e-5, 1e-5}));
}

TEST_F(Bottleneck, FrozenLayersPassAGradientOn) {
  const auto block = [&](const Tensor& x) { return rest(expanded(x)); };
  const auto compiled = compile(block);
  const Tensor x = image.detach().requires_grad_();
  const auto gradient = [&](const Tensor& y) { return grad({sin(y).sum()}, {x})[0]; };
  EXPECT_TRUE(matches(gradient(compiled(x)), gradient(block(x)), {1e-4, 1e-4}));
}

TEST_F(Bottleneck, NoBandOverwritesWhatAnotherReads) {
  const auto twice = [&](const Tensor& x) {
    for (int round = 0; round < 2; ++round) x.add_(rest(expanded(x)));
    const Tensor y = x * 2;
    return sum(rest(expanded(y)) + y, 1);
  };
  EXPECT_TRUE(matches(compile(twice)(image.clone()), twice(image.clone()), {1e-4, 1e-4}));
}

}  // namespace
}  // namespace tensel::test
