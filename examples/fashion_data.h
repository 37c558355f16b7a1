// Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017): 28x28 grey images of clothes in 10 classes.

#pragma once

#include <tensel/tensel.h>

#include <cstdio>
#include <string>

#include "support.h"

namespace fashion {

namespace ts = tensel;

/// Where Debian's dataset-fashion-mnist package puts the four files.
inline constexpr const char* kFolder = "/usr/share/datasets/fashion-mnist";
inline constexpr int64_t kBatchSize = 64;
inline constexpr int64_t kStepsPerEpoch = (60'000 + kBatchSize - 1) / kBatchSize;

struct Split {
  /// [N, 28, 28] bytes.
  ts::Tensor images;
  ts::Tensor labels;
};

/// `name` is "train" or "t10k".
inline Split load(const std::string& folder, const std::string& name) {
  const std::string stem = folder + '/' + name;
  Split split{ts::idx::load(stem + "-images-idx3-ubyte.gz"),
              ts::idx::load(stem + "-labels-idx1-ubyte.gz").to(ts::int64)};
  if (split.labels.numel() == 0) throw std::invalid_argument(stem + " has no images");
  return split;
}

/// Bytes as [N, 1, 28, 28] floats, with mean 0 and variance 1 over the training set.
inline ts::Tensor pixels(const ts::Tensor& images) {
  return (images.to(ts::float32).unsqueeze(1) - 72.9) * (1 / 90.0);
}

/// Calls `step(images, labels)`, which returns the loss, on `steps` shuffled batches.
template <class Step>
void train(const Split& data, int64_t steps, const Step& step) {
  const ts::data::Batches batches({data.images, data.labels},
                                  {.batch_size = kBatchSize, .shuffle = true});
  for (Progress progress(steps); !progress.done();) {
    for (auto [images, labels] : batches) {
      progress.advance(step(images, labels));
      if (progress.done()) break;
    }
  }
}

inline void print_accuracy(const ts::nn::Layer& net, const Split& data) {
  net.eval();
  const ts::NoGrad no_grad;
  const auto count_right = ts::compile([&](const ts::Tensor& images, const ts::Tensor& labels) {
    return (net(pixels(images)).argmax(1) == labels).sum();
  });
  double right = 0;
  for (auto [images, labels] : ts::data::Batches({data.images, data.labels}, {.batch_size = 100})) {
    right += count_right(images, labels).item<double>();
  }
  std::printf("test accuracy: %.1f%%\n", 100 * right / static_cast<double>(data.labels.numel()));
}

}  // namespace fashion
