#include "tensel/nn/attention.h"

#include <array>
#include <limits>

#include "nn/layer_support.h"
#include "tensel/nn/basic.h"
#include "tensel/ops.h"

namespace tensel::nn {
namespace {

constexpr double kMinusInfinity = -std::numeric_limits<double>::infinity();

/// Queries, keys and values.
using Triple = std::array<Tensor, 3>;
constexpr std::array kSeparateWeights{"q_proj_weight", "k_proj_weight", "v_proj_weight"};

/// Projects `inputs`; in one product for self-attention.
Triple project(const Module& layer, const Triple& inputs, int64_t width) {
  const Tensor packed = layer.get_parameter("in_proj_weight");
  const Tensor bias = layer.get_parameter("in_proj_bias");
  const bool shared =
      packed.defined() && inputs[0].is_same(inputs[1]) && inputs[0].is_same(inputs[2]);
  if (shared) {
    const std::vector<Tensor> parts = chunk(linear(inputs[0], packed, bias), 3, -1);
    return {parts[0], parts[1], parts[2]};
  }
  Triple outputs;
  for (size_t i = 0; i < 3; ++i) {
    const int64_t first = static_cast<int64_t>(i) * width;
    outputs[i] = linear(inputs[i],
                        packed.defined() ? packed.narrow(0, first, width)
                                         : layer.get_parameter(kSeparateWeights[i]),
                        bias.defined() ? bias.narrow(0, first, width) : bias);
  }
  return outputs;
}

/// A mask as the amounts to add to the scores.
Tensor additive(const Tensor& mask, const Tensor& query) {
  if (mask.dtype() == bool_) return where(mask, kMinusInfinity, zeros({}, options_of(query)));
  require<TypeError>(is_floating_point(mask.dtype()),
                     "MultiheadAttention: a mask must be bool or floating-point, got {}",
                     mask.dtype());
  return mask.to(query.dtype());
}

/// The sum of the masks, which broadcasts to `scores` = [N, heads, L, S]. Undefined with none.
Tensor joint_mask(const AttentionCallOptions& call, bool causal, bool batched, const Shape& scores,
                  const Tensor& query) {
  const Shape plane = scores.slice(2, 4);
  Tensor joint;
  const auto include = [&](const Tensor& mask) {
    joint = joint.defined() ? joint + additive(mask, query) : additive(mask, query);
  };
  if (const Tensor& mask = call.attn_mask; mask.defined()) {
    const Shape per_head{scores[0] * scores[1], scores[2], scores[3]};
    require<ShapeError>(mask.shape() == plane || mask.shape() == per_head,
                        "MultiheadAttention: attn_mask must be {} or {}, got {}", plane, per_head,
                        mask.shape());
    include(mask.dim() == 2 ? mask : mask.reshape(scores));
  }
  if (const Tensor& mask = call.key_padding_mask; mask.defined()) {
    const Shape expected = batched ? Shape{scores[0], scores[3]} : Shape{scores[3]};
    require<ShapeError>(mask.shape() == expected,
                        "MultiheadAttention: key_padding_mask must be {}, got {}", expected,
                        mask.shape());
    include(mask.reshape({scores[0], 1, 1, scores[3]}));
  }
  if (causal) include(triu(ones(plane, {bool_, query.device()}), 1));
  return joint;
}

/// A query whose keys are all masked gets zeros, as in `scaled_dot_product_attention`.
Tensor attention_weights(const Tensor& query, const Tensor& key, const Tensor& mask) {
  const Tensor scores =
      matmul(query / std::sqrt(static_cast<double>(query.size(-1))), key.transpose(-2, -1));
  if (!mask.defined()) return softmax(scores);
  const Tensor blind = all(mask == kMinusInfinity, -1, true);
  return where(blind, 0, softmax(scores + where(blind, 0, mask)));
}

}  // namespace

MultiheadAttention::MultiheadAttention(int64_t embed_dim, int64_t num_heads,
                                       const MultiheadAttentionOptions& options)
    : Module("MultiheadAttention"),
      embed_dim_(embed_dim),
      num_heads_(num_heads),
      options_(options) {
  const std::array widths{embed_dim, options.kdim.value_or(embed_dim),
                          options.vdim.value_or(embed_dim)};
  require_at_least(type_name(), "embed_dim", embed_dim, 1);
  require_at_least(type_name(), "kdim", widths[1], 1);
  require_at_least(type_name(), "vdim", widths[2], 1);
  require_at_least(type_name(), "num_heads", num_heads, 1);
  require<ValueError>(embed_dim % num_heads == 0,
                      "MultiheadAttention: num_heads must divide embed_dim, got {} and {}",
                      num_heads, embed_dim);
  require_probability(type_name(), "dropout", options.dropout);

  const int64_t rows = checked_numel(type_name(), {3, embed_dim});
  const bool packed = widths[1] == embed_dim && widths[2] == embed_dim;
  add_parameter(*this, "in_proj_weight",
                packed ? init::xavier_uniform_(empty({rows, embed_dim})) : Tensor());
  for (size_t i = 0; i < 3; ++i) {
    add_parameter(*this, kSeparateWeights[i],
                  packed ? Tensor() : init::xavier_uniform_(empty({embed_dim, widths[i]})));
  }
  add_parameter(*this, "in_proj_bias", options.bias ? zeros({rows}) : Tensor());
  for (const char* name : {"bias_k", "bias_v"}) {
    add_parameter(*this, name,
                  options.add_bias_kv ? init::xavier_normal_(empty({1, 1, embed_dim})) : Tensor());
  }
  const Linear out_proj(embed_dim, embed_dim, options.bias);
  if (options.bias) init::zeros_(out_proj.bias());
  set_module("out_proj", out_proj);
}

AttentionResult MultiheadAttention::operator()(const Tensor& query, const Tensor& key,
                                               const Tensor& value,
                                               const AttentionCallOptions& options) const {
  const bool batched = query.dim() == 3;
  const int64_t batch_dim = options_.batch_first ? 0 : 1;
  require<ShapeError>((batched || query.dim() == 2) && key.dim() == query.dim() &&
                          value.dim() == query.dim() && key.size(0) == value.size(0) &&
                          (!batched || (key.size(1) == value.size(1) &&
                                        key.size(batch_dim) == query.size(batch_dim))),
                      "MultiheadAttention: query, key and value must all have 2 or all 3 "
                      "dimensions, with one batch size "
                      "and as many keys as values, got {}, {} and {}",
                      query.shape(), key.shape(), value.shape());

  // From here on each is [N, length, E].
  Triple projected = project(*this, {query, key, value}, embed_dim_);
  for (Tensor& x : projected) x = batched ? movedim(x, batch_dim, 0) : x.unsqueeze(0);
  auto& [q, k, v] = projected;
  const int64_t batch = q.size(0);
  const int64_t extra_keys = (options_.add_bias_kv ? 1 : 0) + (options_.add_zero_attn ? 1 : 0);
  const bool causal_as_mask = options.is_causal && (options.need_weights || extra_keys > 0);
  Tensor mask =
      joint_mask(options, causal_as_mask, batched, {batch, num_heads_, q.size(1), k.size(1)}, q);
  if (options_.add_bias_kv) {
    k = cat({k, get_parameter("bias_k").expand({batch, 1, embed_dim_})}, 1);
    v = cat({v, get_parameter("bias_v").expand({batch, 1, embed_dim_})}, 1);
  }
  if (options_.add_zero_attn) {
    k = constant_pad(k, {0, 0, 0, 1});
    v = constant_pad(v, {0, 0, 0, 1});
  }
  if (mask.defined() && extra_keys > 0) mask = constant_pad(mask, {0, extra_keys});
  for (Tensor& x : projected)
    x = unflatten(x, 2, {num_heads_, embed_dim_ / num_heads_}).transpose(1, 2);

  const double dropout_p = options_.dropout > 0 && is_training() ? options_.dropout : 0;
  Tensor heads;
  Tensor weights;
  if (options.need_weights) {
    weights = dropout(attention_weights(q, k, mask), dropout_p);
    heads = matmul(weights, v);
    if (options.average_attn_weights) weights = weights.mean(1);
    if (!batched) weights = weights.squeeze(0);
  } else {
    heads = scaled_dot_product_attention(q, k, v,
                                         {.attn_mask = mask,
                                          .dropout_p = dropout_p,
                                          .is_causal = options.is_causal && !causal_as_mask});
  }
  heads = heads.transpose(1, 2);
  const Tensor merged = (batched ? movedim(heads, 0, batch_dim) : heads.squeeze(0)).flatten(-2);
  return {Layer::from(get_submodule("out_proj"))(merged), weights};
}

RotaryEmbedding::RotaryEmbedding(int64_t dim, const RotaryOptions& options)
    : Module("RotaryEmbedding", fmt::format("{}, base={}, interleaved={}", dim, options.base,
                                            flag(options.interleaved))),
      dim_(dim),
      options_(options) {
  require<ValueError>(dim > 0 && dim % 2 == 0,
                      "RotaryEmbedding: dim must be positive and even, got {}", dim);
  require<ValueError>(options.base > 0, "RotaryEmbedding: base must be positive, got {}",
                      options.base);
}

Tensor RotaryEmbedding::operator()(const Tensor& x, const Tensor& positions) const {
  require<ShapeError>(x.dim() >= 2 && x.size(-1) == dim_,
                      "RotaryEmbedding: the input must be [..., length, {}], got {}", dim_,
                      x.shape());
  guard_entries();
  return rotary_embedding(x, positions.defined() ? positions : arange(x.size(-2), x.device()),
                          options_);
}

}  // namespace tensel::nn
