#include "tensel/nn/basic.h"

#include "nn/layer_support.h"
#include "tensel/ops/activations.h"
#include "tensel/ops/indexing.h"
#include "tensel/ops/matmul.h"
#include "tensel/ops/random.h"
#include "tensel/ops/views.h"

namespace tensel::nn {
namespace {

Layer dropout_layer(const char* name, Tensor (*function)(const Tensor&, double, bool), double p) {
  require_probability(name, "p", p);
  return {name, fmt::format("p={}", p),
          [=](const Module& self, const Tensor& x) { return function(x, p, self.is_training()); }};
}

std::string describe(const InterpolateOptions& options) {
  constexpr const char* kModes[] = {"nearest",  "nearest-exact", "linear",
                                    "bilinear", "trilinear",     "bicubic"};
  std::string factors;
  for (const double factor : options.scale_factor) {
    factors += fmt::format("{}{}", factors.empty() ? "" : ", ", factor);
  }
  return fmt::format(
      "{}, mode='{}'",
      factors.empty() ? "size=" + to_string(options.size) : "scale_factor=[" + factors + "]",
      kModes[static_cast<size_t>(options.mode)]);
}

}  // namespace

Linear::Linear(int64_t in_features, int64_t out_features, bool bias)
    : Layer("Linear",
            fmt::format("in_features={}, out_features={}, bias={}", in_features, out_features,
                        flag(bias)),
            [](const Module& self, const Tensor& x) {
              return linear(x, self.get_parameter("weight"), self.get_parameter("bias"));
            }) {
  require_at_least("Linear", "in_features", in_features, 0);
  require_at_least("Linear", "out_features", out_features, 0);
  add_weight_and_bias(*this, {out_features, in_features}, out_features, bias);
}

SwiGLU::SwiGLU(int64_t in_features, int64_t out_features, bool bias)
    : Layer("SwiGLU", "", [](const Module& self, const Tensor& x) {
        const Tensor gate = Layer::from(self.get_submodule("gate"))(x);
        return swiglu(gate, Layer::from(self.get_submodule("up"))(x));
      }) {
  set_module("gate", Linear(in_features, out_features, bias));
  set_module("up", Linear(in_features, out_features, bias));
}

Embedding::Embedding(int64_t num_embeddings, int64_t embedding_dim,
                     std::optional<int64_t> padding_idx)
    : Layer("Embedding",
            fmt::format("{}, {}{}", num_embeddings, embedding_dim,
                        padding_idx ? fmt::format(", padding_idx={}", *padding_idx) : ""),
            [=](const Module& self, const Tensor& x) {
              return embedding(x, self.get_parameter("weight"), padding_idx);
            }) {
  require_at_least("Embedding", "num_embeddings", num_embeddings, 0);
  require_at_least("Embedding", "embedding_dim", embedding_dim, 0);
  const Tensor table = randn({num_embeddings, embedding_dim});
  if (padding_idx) {
    require<ValueError>(*padding_idx >= -num_embeddings && *padding_idx < num_embeddings,
                        "Embedding: padding_idx must name one of {} rows, got {}", num_embeddings,
                        *padding_idx);
    table[*padding_idx].zero_();
  }
  add_parameter(*this, "weight", table);
}

Identity::Identity() : Layer(stateless("Identity", "", [](const Tensor& x) { return x; })) {}

Flatten::Flatten(int64_t start_dim, int64_t end_dim)
    : Layer(stateless("Flatten", fmt::format("start_dim={}, end_dim={}", start_dim, end_dim),
                      [=](const Tensor& x) { return flatten(x, start_dim, end_dim); })) {}

Unflatten::Unflatten(int64_t dim, const Shape& sizes)
    : Layer(stateless("Unflatten", fmt::format("dim={}, unflattened_size={}", dim, sizes),
                      [=](const Tensor& x) { return unflatten(x, dim, sizes); })) {
  require<ValueError>(!sizes.empty(), "Unflatten: sizes must not be empty");
  for (const int64_t size : sizes) require_at_least("Unflatten", "each size", size, -1);
}

Upsample::Upsample(const InterpolateOptions& options)
    : Layer(stateless("Upsample", describe(options),
                      [=](const Tensor& x) { return interpolate(x, options); })) {
  require<ValueError>(options.size.empty() != options.scale_factor.empty(),
                      "Upsample: exactly one of size and scale_factor must be given");
  for (const int64_t size : options.size) require_at_least("Upsample", "size", size, 1);
  for (const double factor : options.scale_factor) {
    require<ValueError>(factor > 0 && std::isfinite(factor),
                        "Upsample: scale_factor must be positive and finite, got {}", factor);
  }
  require<ValueError>(!options.align_corners || options.mode >= InterpolateMode::Linear,
                      "Upsample: the nearest modes do not take align_corners");
}

Dropout::Dropout(double p) : Layer(dropout_layer("Dropout", dropout, p)) {}
Dropout1d::Dropout1d(double p) : Layer(dropout_layer("Dropout1d", dropout1d, p)) {}
Dropout2d::Dropout2d(double p) : Layer(dropout_layer("Dropout2d", dropout2d, p)) {}
Dropout3d::Dropout3d(double p) : Layer(dropout_layer("Dropout3d", dropout3d, p)) {}

}  // namespace tensel::nn
