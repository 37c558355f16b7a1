#pragma once

#include <optional>
#include <vector>

#include "tensel/nn/module.h"
#include "tensel/ops/arrangement.h"

namespace tensel::nn {

/// `x` times the transpose of "weight", which is [out, in], plus "bias".
struct TENSEL_API Linear : Layer {
  Linear(int64_t in_features, int64_t out_features, bool bias = true);
};

/// The gated layer `silu(gate(x)) * up(x)`, whose children "gate" and "up" are Linear.
struct TENSEL_API SwiGLU : Layer {
  SwiGLU(int64_t in_features, int64_t out_features, bool bias = true);
};

/// Looks up rows of "weight". Row `padding_idx` starts as zeros and gets no gradient.
struct TENSEL_API Embedding : Layer {
  Embedding(int64_t num_embeddings, int64_t embedding_dim, std::optional<int64_t> padding_idx = {});
};

struct TENSEL_API Identity : Layer {
  Identity();
};
struct TENSEL_API Flatten : Layer {
  explicit Flatten(int64_t start_dim = 1, int64_t end_dim = -1);
};
struct TENSEL_API Unflatten : Layer {
  Unflatten(int64_t dim, const Shape& sizes);
};
struct TENSEL_API Upsample : Layer {
  explicit Upsample(const InterpolateOptions& options);
};

// These act in training mode only.

struct TENSEL_API Dropout : Layer {
  explicit Dropout(double p = 0.5);
};
struct TENSEL_API Dropout1d : Layer {
  explicit Dropout1d(double p = 0.5);
};
struct TENSEL_API Dropout2d : Layer {
  explicit Dropout2d(double p = 0.5);
};
struct TENSEL_API Dropout3d : Layer {
  explicit Dropout3d(double p = 0.5);
};

}  // namespace tensel::nn
