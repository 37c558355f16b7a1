// Trains a small GPT on the bytes of any text file, then writes text of its own.
// Usage: char_gpt FILE [--steps N]

#include <tensel/tensel.h>

#include <fstream>
#include <iostream>
#include <iterator>

#include "support.h"

namespace ts = tensel;
namespace nn = tensel::nn;
using ts::Tensor;

constexpr int64_t kBlocks = 4;
constexpr int64_t kWidth = 128;
constexpr int64_t kHeads = 4;
constexpr int64_t kContext = 64;
constexpr int64_t kBatchSize = 16;

/// The keys and values of the last kContext tokens, in a ring. Its shape never changes, so one plan
/// decodes every token. Rotary positions are relative, so the text can be of any length.
struct Cache {
  Tensor keys = ts::zeros({1, kHeads, kContext, kWidth / kHeads});
  Tensor values = ts::zeros_like(keys);

  Tensor attend(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& position) const {
    ts::index_copy_(keys, 2, position % kContext, k);
    ts::index_copy_(values, 2, position % kContext, v);
    const Tensor filled = ts::arange(kContext).unsqueeze(0) <= position;
    return ts::scaled_dot_product_attention(q, keys, values, {.attn_mask = filled});
  }
};

struct Block : nn::Module {
  nn::LayerNorm norm = register_module("norm", nn::LayerNorm(kWidth));
  nn::Linear qkv = register_module("qkv", nn::Linear(kWidth, 3 * kWidth));
  nn::Linear out = register_module("out", nn::Linear(kWidth, kWidth));
  nn::Sequential mlp =
      register_module("mlp", nn::Sequential{nn::LayerNorm(kWidth), nn::Linear(kWidth, 4 * kWidth),
                                            nn::GELU(), nn::Linear(4 * kWidth, kWidth)});

  Tensor operator()(const Tensor& x, const Tensor& positions, const Cache* cache) const {
    // [3, batch, heads, length, features]
    const Tensor parts = ts::unflatten(qkv(norm(x)), 2, {3, kHeads, -1}).permute({2, 0, 3, 1, 4});
    const Tensor q = ts::rotary_embedding(parts[0], positions);
    const Tensor k = ts::rotary_embedding(parts[1], positions);
    const Tensor heads =
        cache ? cache->attend(q, k, parts[2], positions)
              : ts::scaled_dot_product_attention(q, k, parts[2], {.is_causal = true});
    const Tensor h = x + out(heads.transpose(1, 2).flatten(2));
    return h + mlp(h);
  }
};

struct Gpt : nn::Module {
  nn::Embedding embed;
  nn::ModuleList<Block> blocks = register_module("blocks", nn::ModuleList<Block>());
  nn::Sequential head;

  explicit Gpt(int64_t vocabulary)
      : embed(register_module("embed", nn::Embedding(vocabulary, kWidth))),
        head(register_module(
            "head", nn::Sequential{nn::LayerNorm(kWidth), nn::Linear(kWidth, vocabulary)})) {
    for (int64_t i = 0; i < kBlocks; ++i) blocks.append(Block());
  }

  /// `caches` is null, or has one for each block.
  Tensor operator()(const Tensor& tokens, const Tensor& positions,
                    const Cache* caches = nullptr) const {
    Tensor x = embed(tokens);
    for (int64_t i = 0; i < kBlocks; ++i)
      x = blocks[i](x, positions, caches ? caches + i : nullptr);
    return head(x);
  }
};

void train(const Gpt& gpt, const Tensor& tokens, int64_t steps) {
  ts::optim::AdamW adam(gpt.parameters(), {.lr = 2e-3, .betas = {0.9, 0.99}, .weight_decay = 0.1});
  ts::optim::lr_scheduler::CosineAnnealingLR schedule(adam, steps);
  const auto step = ts::compile([&] {
    const Tensor starts = ts::randint(0, tokens.numel() - kContext, {kBatchSize, 1});
    const Tensor windows = ts::index(tokens, {starts + ts::arange(kContext + 1)});
    adam.zero_grad();
    const Tensor logits = gpt(windows.slice(1, 0, -1), ts::arange(kContext));
    Tensor loss = ts::cross_entropy(logits.flatten(0, 1), windows.slice(1, 1).flatten());
    loss.backward();
    nn::clip_grad_norm_(gpt.parameters(), 1);
    adam.step();
    schedule.step();
    return loss;
  });
  for (Progress progress(steps); !progress.done();) progress.advance(step());
}

void sample(const Gpt& gpt, int64_t first_token, const std::string& alphabet) {
  const ts::NoGrad no_grad;
  const Cache caches[kBlocks];
  const Tensor position = ts::zeros({1}, ts::int64);
  const Tensor token = ts::full({1, 1}, first_token);
  const auto decode = ts::compile([&] {
    constexpr double kTemperature = 0.8;
    token.copy_(ts::multinomial(ts::softmax(gpt(token, position, caches)[0] / kTemperature), 1));
    position.add_(1);
  });
  for (int i = 0; i < 400; ++i) {
    std::cout << alphabet[token.item<size_t>()];
    decode();
  }
  std::cout << "\n\nplans traced for decoding: " << decode.trace_count() << '\n';
}

void run(const Arguments& arguments) {
  if (arguments.path.empty()) throw std::invalid_argument("usage: char_gpt FILE [--steps N]");
  std::ifstream file(arguments.path, std::ios::binary);
  const std::string text(std::istreambuf_iterator<char>(file), {});
  if (std::ssize(text) <= kContext) {
    throw std::invalid_argument("'" + arguments.path + "' must be a readable file of more than " +
                                std::to_string(kContext) + " bytes");
  }
  std::string alphabet;
  std::vector<int32_t> tokens;
  for (const char byte : text) {
    if (alphabet.find(byte) == std::string::npos) alphabet += byte;
    tokens.push_back(static_cast<int32_t>(alphabet.find(byte)));
  }

  const Gpt gpt(std::ssize(alphabet));
  train(gpt, ts::tensor(tokens, ts::int64), arguments.steps);
  sample(gpt, tokens[0], alphabet);
}

int main(int argc, char** argv) { return run_example(argc, argv, {"", 1000}, run); }
