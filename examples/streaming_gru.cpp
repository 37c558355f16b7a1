// Streams blocks of audio through a GRU that keeps its state, as a plug-in's callback would, and
// reports how long the blocks take. See docs/embedding.md.

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "support.h"

namespace ts = tensel;

namespace {

constexpr int64_t kBlockSamples = 64;
constexpr int64_t kHidden = 32;
constexpr double kSampleRate = 48'000;

using Block = std::array<float, kBlockSamples>;

/// From samples [L, 1] to samples [L, 1]. It overwrites `state` with the one after the last.
struct Filter : ts::nn::Module {
  ts::nn::GRU gru = register_module("gru", ts::nn::GRU(1, kHidden));
  ts::nn::Linear head = register_module("head", ts::nn::Linear(kHidden, 1));

  ts::Tensor operator()(const ts::Tensor& samples, const ts::Tensor& state) const {
    const auto [output, last] = gru(samples, state);
    state.copy_(last);
    return head(output);
  }
};

void fill_with_tone(Block& block, int64_t number) {
  for (int64_t i = 0; i < kBlockSamples; ++i)
    block[i] = static_cast<float>(std::sin(0.05 * static_cast<double>(number * kBlockSamples + i)));
}

void report(std::vector<double> microseconds) {
  std::ranges::sort(microseconds);
  const auto quantile = [&](double share) {
    return microseconds[static_cast<size_t>(share * static_cast<double>(microseconds.size() - 1))];
  };
  std::printf("%zu blocks, each %.0f us of sound\n", microseconds.size(),
              1e6 * kBlockSamples / kSampleRate);
  std::printf("median %.1f us, p99 %.1f us, p99.9 %.1f us, worst %.1f us\n", quantile(0.5),
              quantile(0.99), quantile(0.999), quantile(1));
}

void stream(const Arguments& arguments) {
  ts::set_num_threads(1);
  const ts::NoGrad no_grad;
  const Filter filter;

  // Before the stream starts: wrap the buffers once, and warm the plan.
  Block input{};
  Block output{};
  const auto in = ts::from_blob(input.data(), {kBlockSamples, 1});
  const auto out = ts::from_blob(output.data(), {kBlockSamples, 1});
  const auto state = ts::zeros({1, kHidden});
  const auto process = ts::compile([&] { out.copy_(filter(in, state)); });
  for (int i = 0; i < 3; ++i) process();
  state.zero_();

  // From here on nothing allocates, locks or calls the system.
  std::vector<double> microseconds(static_cast<size_t>(arguments.steps));
  for (int64_t number = 0; number < arguments.steps; ++number) {
    fill_with_tone(input, number);
    const auto start = std::chrono::steady_clock::now();
    process();
    microseconds[number] =
        std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
  }
  report(std::move(microseconds));

  // Blocks give what the whole signal gives at once.
  const auto signal = ts::randn({3, kBlockSamples, 1});
  const auto whole = filter(signal.flatten(0, 1), state.clone()).view(signal.shape());
  for (int64_t number = 0; number < signal.size(0); ++number) {
    in.copy_(signal[number]);
    process();
    if (!ts::allclose(out, whole[number], 1e-4, 1e-5))
      throw std::runtime_error("the stream differs from the whole signal");
  }
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, {"", 200'000}, stream); }
