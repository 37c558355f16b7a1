#include "models.h"

#include <stdexcept>
#include <string>

#include "tensel/tensel.h"

namespace bench {
namespace {

namespace ts = tensel;
namespace nn = tensel::nn;

constexpr int64_t kBatches = 16;
constexpr int64_t kWidth = 128;
constexpr int64_t kHeads = 4;
constexpr int64_t kTokens = 64;
constexpr int64_t kVocabulary = 96;

struct Block : nn::Module {
  nn::LayerNorm norm1 = register_module("norm1", nn::LayerNorm(kWidth));
  nn::Linear qkv = register_module("qkv", nn::Linear(kWidth, 3 * kWidth));
  nn::Linear out = register_module("out", nn::Linear(kWidth, kWidth));
  nn::LayerNorm norm2 = register_module("norm2", nn::LayerNorm(kWidth));
  nn::Linear up = register_module("up", nn::Linear(kWidth, 4 * kWidth));
  nn::Linear down = register_module("down", nn::Linear(4 * kWidth, kWidth));

  ts::Tensor operator()(const ts::Tensor& x) const {
    const auto heads = ts::unbind(
        qkv(norm1(x)).reshape({-1, kTokens, 3, kHeads, kWidth / kHeads}).permute({2, 0, 3, 1, 4}));
    const ts::Tensor mixed =
        ts::scaled_dot_product_attention(heads[0], heads[1], heads[2], {.is_causal = true});
    const ts::Tensor y = x + out(mixed.transpose(1, 2).reshape(x.shape()));
    return y + down(ts::gelu(up(norm2(y))));
  }
};

struct Gpt : nn::Module {
  nn::Embedding tokens = register_module("tokens", nn::Embedding(kVocabulary, kWidth));
  nn::Embedding positions = register_module("positions", nn::Embedding(kTokens, kWidth));
  nn::Sequential blocks =
      register_module("blocks", nn::Sequential{Block(), Block(), Block(), Block()});
  nn::LayerNorm norm = register_module("norm", nn::LayerNorm(kWidth));
  nn::Linear head = register_module("head", nn::Linear(kWidth, kVocabulary));

  ts::Tensor operator()(const ts::Tensor& x) const {
    return head(norm(blocks(tokens(x) + positions.weight()))).reshape({-1, kVocabulary});
  }
};

ts::Tensor labels(int64_t classes, int64_t count) {
  return ts::randint(0, classes, {kBatches, count});
}

}  // namespace

Workload make_workload(std::string_view name) {
  if (name == "tiny") {
    return {nn::Sequential{nn::Linear(8, 64), nn::Tanh(), nn::Linear(64, 64), nn::Tanh(),
                           nn::Linear(64, 4)},
            ts::randn({kBatches, 32, 8}), labels(4, 32)};
  }
  if (name == "mlp") {
    return {nn::Sequential{nn::Linear(784, 256), nn::ReLU(), nn::Linear(256, 128), nn::ReLU(),
                           nn::Linear(128, 10)},
            ts::randn({kBatches, 64, 784}), labels(10, 64)};
  }
  if (name == "gated") {
    return {nn::Sequential{nn::SwiGLU(512, 1024), nn::Linear(1024, 512), nn::ReLU(),
                           nn::Linear(512, 10)},
            ts::randn({kBatches, 256, 512}), labels(10, 256)};
  }
  if (name == "cnn") {
    return {
        nn::Sequential{nn::Conv2d(1, 32, 3, {.padding = 1}), nn::ReLU(), nn::MaxPool2d(2),
                       nn::Conv2d(32, 64, 3, {.padding = 1}), nn::ReLU(), nn::MaxPool2d(2),
                       nn::Flatten(), nn::Linear(64 * 7 * 7, 128), nn::ReLU(), nn::Linear(128, 10)},
        ts::randn({kBatches, 64, 1, 28, 28}), labels(10, 64)};
  }
  if (name == "gpt") {
    return {Gpt(), ts::randint(0, kVocabulary, {kBatches, 16, kTokens}),
            labels(kVocabulary, 16 * kTokens)};
  }
  throw std::invalid_argument("no workload is named " + std::string(name));
}

}  // namespace bench
