#pragma once

#include <optional>

#include "tensel/tensor.h"

namespace tensel {

// Neural-network operations that have kernels of their own.

/// NaN comes through.
TENSEL_API Tensor relu(const Tensor& x);
TENSEL_API Tensor silu(const Tensor& x);
enum class GeluApproximation : uint8_t { None, Tanh };
TENSEL_API Tensor gelu(const Tensor& x, GeluApproximation approximate = GeluApproximation::None);

TENSEL_API Tensor softmax(const Tensor& x, int64_t dim = -1);
TENSEL_API Tensor log_softmax(const Tensor& x, int64_t dim = -1);

/// The loss of each row of `logits` [N, C] for the class that `target` [N] names: the kernel behind
/// `cross_entropy`. It is 0 for `ignore_index`; any other class outside [0, C) is an IndexError.
TENSEL_API Tensor cross_entropy_rows(const Tensor& logits, const Tensor& target,
                                     int64_t ignore_index = -100);

/// Normalises over the trailing dimensions, whose sizes must be `normalized_shape`.
TENSEL_API Tensor layer_norm(const Tensor& x, const IntList& normalized_shape,
                             const Tensor& weight = {}, const Tensor& bias = {}, double eps = 1e-5);
/// `eps` defaults to the machine epsilon of float64, or of float32 for the narrower dtypes.
TENSEL_API Tensor rms_norm(const Tensor& x, const IntList& normalized_shape,
                           const Tensor& weight = {}, std::optional<double> eps = {});

struct AttentionOptions {
  /// Broadcasts to [..., L, S]. A bool mask is true where a key takes part; a floating-point one
  /// is added to the scores.
  Tensor attn_mask = {};
  double dropout_p = 0;
  /// Query i sees keys 0 to i.
  bool is_causal = false;
  /// 1 / sqrt(E) by default.
  std::optional<double> scale = {};
  /// Lets each head of the keys and values serve several consecutive heads of the queries.
  bool enable_gqa = false;
};

/// Attention of `query` [..., L, E] over `key` [..., S, E] and `value` [..., S, Ev]. A query whose
/// keys are all masked gives 0. Memory is linear in L and S, backward too, unless the mask needs a
/// gradient.
TENSEL_API Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key,
                                               const Tensor& value,
                                               const AttentionOptions& options = {});

}  // namespace tensel
