#pragma once

#include <optional>

#include "tensel/nn/module.h"
#include "tensel/ops/sequence.h"

namespace tensel::nn {

struct MultiheadAttentionOptions {
  double dropout = 0;
  bool bias = true;
  /// Appends a learned key and value.
  bool add_bias_kv = false;
  /// Appends a key and a value of zeros.
  bool add_zero_attn = false;
  /// The widths of the keys and values; `embed_dim` by default.
  std::optional<int64_t> kdim = {};
  std::optional<int64_t> vdim = {};
  /// Inputs and outputs are [N, L, E], not [L, N, E].
  bool batch_first = false;
};

/// As in PyTorch's layer, a bool mask is true where a key is left out, and a floating-point one is
/// added to the scores.
struct AttentionCallOptions {
  /// [N, S].
  Tensor key_padding_mask = {};
  /// Without the weights, memory is linear in the lengths.
  bool need_weights = true;
  /// [L, S] or [N * heads, L, S].
  Tensor attn_mask = {};
  bool average_attn_weights = true;
  /// Query i sees keys 0 to i. It needs no `attn_mask`; if there is one, both apply.
  bool is_causal = false;
};

struct AttentionResult {
  Tensor output;
  /// [N, L, S], or [N, heads, L, S] if not averaged. Undefined unless asked for.
  Tensor weights;
};

class TENSEL_API MultiheadAttention : public Module {
 public:
  MultiheadAttention(int64_t embed_dim, int64_t num_heads,
                     const MultiheadAttentionOptions& options = {});

  /// The inputs and masks may all lack N.
  AttentionResult operator()(const Tensor& query, const Tensor& key, const Tensor& value,
                             const AttentionCallOptions& options = {}) const;

 private:
  int64_t embed_dim_;
  int64_t num_heads_;
  MultiheadAttentionOptions options_;
};

/// Rotary positions for queries and keys [..., L, dim]. It has no state.
class TENSEL_API RotaryEmbedding : public Module {
 public:
  explicit RotaryEmbedding(int64_t dim, const RotaryOptions& options = {});

  /// `positions` are as for `rotary_embedding`, and 0 to L - 1 by default.
  Tensor operator()(const Tensor& x, const Tensor& positions = {}) const;

 private:
  int64_t dim_;
  RotaryOptions options_;
};

}  // namespace tensel::nn
