#include <algorithm>
#include <cmath>
#include <limits>

#include "composed/common.h"
#include "composed/rotary.h"
#include "onnx/operators/operator.h"
#include "onnx/operators/steps.h"
#include "tensel/cancel.h"

namespace tensel::onnx {

using namespace composed;

namespace {

constexpr double kMasked = -std::numeric_limits<double>::infinity();

/// [N, L, heads * E] as [N, heads, L, E].
Tensor split_heads(const Tensor& x, int64_t heads) {
  require<ShapeError>(x.dim() == 3 && heads > 0 && x.size(2) % heads == 0,
                      "an input of {} heads must be [N, L, heads * E], got {}", heads, x.shape());
  return unflatten(x, 2, {heads, x.size(2) / heads}).transpose(1, 2);
}

Tensor merge_heads(const Tensor& x) { return x.transpose(1, 2).flatten(2); }

/// An input as [N, heads, L, E]. One of rank 3 needs the attribute that counts its heads.
Tensor heads_of(const Context& context, size_t index, std::string_view count) {
  const Tensor& x = context.input(index);
  if (x.dim() != 4) return split_heads(x, context.int_attribute(count));
  const int64_t heads = context.int_attribute(count, 0);
  require<ShapeError>(heads == 0 || heads == x.size(1), "'{}' must agree with shape {}, got {}",
                      count, x.shape(), heads);
  return x;
}

/// Which keys each query may see by their places alone; undefined for all of them.
Tensor visible_keys(const Context& context, const Shape& scores, bool is_causal, Device device) {
  const int64_t left = context.int_attribute("left_window_size", -1);
  const int64_t right = context.int_attribute("right_window_size", -1);
  require<ValueError>(left >= -1 && right >= -1, "window sizes must be -1 or more, got {} and {}",
                      left, right);
  Tensor visible;
  const auto keep = [&](const Tensor& kept) {
    visible = visible.defined() ? visible & kept : kept;
  };
  Tensor lengths;
  if (context.has_input(6)) {
    require_shape("Attention", "nonpad_kv_seqlen", context.input(6), {scores[0]});
    lengths = along(context.input(6), 0, 4);
    keep(arange(scores[3], device) < lengths);
  }
  if (!is_causal && left < 0 && right < 0) return visible;
  Tensor places = arange(scores[2], device).unsqueeze(1);
  if (lengths.defined()) places = places + (lengths - scores[2]);
  if (context.has_input(4)) places = places + context.input(4).size(2);
  const Tensor ahead = arange(scores[3], device) - places;
  if (is_causal || right >= 0) keep(ahead <= (is_causal ? 0 : right));
  if (left >= 0) keep(ahead >= -left);
  return visible;
}

/// What is added to the scores; undefined for nothing.
Tensor score_bias(const Context& context, const Shape& scores, bool is_causal, const Tensor& like) {
  Tensor bias = context.optional_input(3);
  if (bias.defined()) {
    if (bias.dtype() == bool_) bias = where(bias, 0.0, kMasked);
    bias = bias.to(like.dtype());
    if (bias.dim() > 0 && bias.size(-1) < scores[3])
      bias = constant_pad(bias, {0, scores[3] - bias.size(-1)}, kMasked);
    require_broadcasts("Attention", "the mask", bias, scores);
  }
  const Tensor visible = visible_keys(context, scores, is_causal, like.device());
  if (!visible.defined()) return bias;
  return where(visible, bias.defined() ? bias : zeros({}, options_of(like)), kMasked);
}

/// Attention step by step, for a node that caps its scores or outputs them.
Tensor spelled_out_attention(Context& context, const Tensor& query, const Tensor& key,
                             const Tensor& value, const AttentionOptions& options) {
  const auto times = [&](const Tensor& per_query_head, const Tensor& per_key_head) {
    const Tensor grouped = unflatten(per_query_head, 1, {key.size(1), query.size(1) / key.size(1)});
    return matmul(grouped, per_key_head.unsqueeze(2)).flatten(1, 2);
  };
  const double cap = context.float_attribute("softcap", 0);
  const Tensor raw = times(query * options.scale.value_or(1), key.transpose(2, 3));
  const Tensor capped = cap > 0 ? tanh(raw / cap) * cap : raw;
  const Tensor biased = options.attn_mask.defined() ? capped + options.attn_mask : capped;
  const Tensor is_blind = all(biased == kMasked, -1, true);
  const Tensor weights = where(is_blind, 0, softmax(where(is_blind, 0, biased)));
  const Tensor stages[] = {raw, capped, biased, weights};
  context.set_output(
      3, stages[context.int_attribute("qk_matmul_output_mode", 0)].to(context.input(0).dtype()));
  return times(weights, value);
}

void attention(Context& context) {
  Tensor query = heads_of(context, 0, "q_num_heads");
  Tensor key = heads_of(context, 1, "kv_num_heads");
  Tensor value = heads_of(context, 2, "kv_num_heads");
  require_floating("Attention", query);
  if (context.has_input(4) || context.has_input(5)) {
    require<ValueError>(!context.has_input(6), "nonpad_kv_seqlen cannot be used with a past");
    require_rank("Attention", "past_key", context.input(4), 4);
    key = cat({context.input(4), key}, 2);
    value = cat({context.input(5), value}, 2);
  }
  require<ShapeError>(key.size(0) == query.size(0) && key.size(1) > 0 &&
                          query.size(1) % key.size(1) == 0 && key.size(3) == query.size(3) &&
                          key.shape().slice(0, 3) == value.shape().slice(0, 3),
                      "Q, K and V must be [N, G * H, L, E], [N, H, S, E] and [N, H, S, Ev], got "
                      "{}, {} and {}",
                      query.shape(), key.shape(), value.shape());
  context.set_output(1, key);
  context.set_output(2, value);
  const int64_t stage = context.int_attribute("qk_matmul_output_mode", 0);
  require<ValueError>(stage >= 0 && stage <= 3, "'qk_matmul_output_mode' must be 0 to 3, got {}",
                      stage);
  const DType dtype = promote_types(working_dtype(query.dtype()),
                                    context.dtype_attribute("softmax_precision", float32));
  for (Tensor* operand : {&query, &key, &value}) *operand = operand->to(dtype);

  const bool is_fused = context.float_attribute("softcap", 0) <= 0 && !context.wants_output(3);
  const bool is_causal = context.flag("is_causal");
  // The kernel's own causal mask starts at the first key.
  const bool kernel_is_causal =
      is_causal && is_fused && !context.has_input(4) && !context.has_input(6);
  const Shape scores{query.size(0), query.size(1), query.size(2), key.size(2)};
  const AttentionOptions options{
      .attn_mask = score_bias(context, scores, is_causal && !kernel_is_causal, query),
      .is_causal = kernel_is_causal,
      .scale = context.has_attribute("scale") ? context.float_attribute("scale")
                                              : 1 / std::sqrt(std::max<int64_t>(query.size(3), 1)),
      .enable_gqa = query.size(1) != key.size(1)};
  const Tensor y = is_fused ? scaled_dot_product_attention(query, key, value, options)
                            : spelled_out_attention(context, query, key, value, options);
  context.set_output(
      (context.input(0).dim() == 3 ? merge_heads(y) : y).to(context.input(0).dtype()));
}

void run_rotary_embedding(Context& context) {
  const Tensor x = heads_of(context, 0, "num_heads").transpose(1, 2);
  int64_t width = context.int_attribute("rotary_embedding_dim", 0);
  if (width == 0) width = x.size(3);
  require<ShapeError>(width >= 0 && width % 2 == 0 && width <= x.size(3),
                      "the rotated features must be even in number and at most {}, got {}",
                      x.size(3), width);
  const auto table = [&](size_t index) {
    const Tensor rows = context.has_input(3) ? embedding(context.input(3), context.input(index))
                                             : context.input(index);
    const Shape shape{x.size(0), x.size(1), width / 2};
    require_broadcasts("RotaryEmbedding", "each cache, after the look-up,", rows, shape);
    require<ShapeError>(rows.dim() > 1 && rows.size(-1) == width / 2,
                        "each cache must end in size {}, got {}", width / 2, rows.shape());
    return widened(rows).unsqueeze(-2);
  };
  Tensor y = rotate_pairs(x.slice(3, 0, width), table(1), table(2), context.flag("interleaved"));
  if (width < x.size(3)) y = cat({y, x.slice(3, width)}, 3);
  context.set_output(context.input(0).dim() == 3 ? y.flatten(2) : y.transpose(1, 2));
}

/// The operands of LinearAttention as [N, heads, T, ...], with one head for each of the state's.
struct LinearOperands {
  /// [N, heads, T, queries of a head, K].
  Tensor query;
  Tensor key;
  Tensor value;
  /// Undefined if the update rule does not use them.
  Tensor decay;
  Tensor beta;
};

LinearOperands linear_operands(const Context& context) {
  const size_t rule = context.choice("update_rule", {"gated_delta", "gated", "delta", "linear"});
  require<ValueError>(context.has_input(4) == (rule < 2) && context.has_input(5) == (rule % 2 == 0),
                      "the gated rules, and no others, take decay; the delta rules take beta");
  const int64_t query_heads = context.int_attribute("q_num_heads");
  const int64_t key_heads = context.int_attribute("kv_num_heads");
  const int64_t value_heads = context.int_attribute("v_num_heads", 0);
  const int64_t heads = value_heads == 0 ? key_heads : value_heads;
  Tensor query = split_heads(widened(context.input(0)), query_heads);
  LinearOperands in{{},
                    split_heads(widened(context.input(1)), key_heads),
                    split_heads(widened(context.input(2)), heads),
                    {},
                    {}};
  require<ValueError>(value_heads == 0 ? query_heads % key_heads == 0
                                       : query_heads == key_heads && value_heads % key_heads == 0,
                      "{} query heads, {} key heads and {} value heads do not fit together",
                      query_heads, key_heads, heads);
  const int64_t batch = query.size(0);
  const int64_t steps = query.size(2);
  const int64_t width = query.size(3);
  require<ShapeError>(width > 0, "the heads must not be empty, got shape {}", query.shape());
  require_shape("LinearAttention", "the key", context.input(1), {batch, steps, key_heads * width});
  require_shape("LinearAttention", "the value", context.input(2),
                {batch, steps, context.input(2).size(2)});
  if (heads > key_heads) {
    query = repeat_interleave(query, heads / key_heads, 1);
    in.key = repeat_interleave(in.key, heads / key_heads, 1);
  }
  in.query = unflatten(query, 1, {heads, query.size(1) / heads}).transpose(2, 3);
  const auto gate = [&](size_t index, std::string_view name, int64_t other_size) {
    const Tensor& given = context.input(index);
    if (given.shape() != Shape{batch, steps, other_size})
      require_shape("LinearAttention", name, given, {batch, steps, heads});
    return split_heads(widened(given), std::min(heads, given.size(2)));
  };
  if (context.has_input(4)) in.decay = exp(gate(4, "decay", heads * width));
  if (context.has_input(5)) in.beta = gate(5, "beta", 1);
  return in;
}

void linear_attention(Context& context) {
  require_floating("LinearAttention", context.input(0));
  const LinearOperands in = linear_operands(context);
  const Shape shape{in.key.size(0), in.key.size(1), in.key.size(3), in.value.size(3)};
  const Tensor past =
      context.has_input(3) ? context.input(3) : zeros(shape, options_of(context.input(0)));
  require_shape("LinearAttention", "the past state", past, shape);
  Tensor state = past.to(in.key.dtype());
  // The empty first parts give the results their shapes when there is no step.
  Tensors outputs{zeros({shape[0], 0, shape[1], in.query.size(3), shape[3]}, options_of(state))};
  Tensors states{state.unsqueeze(1).slice(1, 0, 0)};
  require_few_steps(in.key.size(2));
  const auto by_step = [](const Tensor& x) { return x.defined() ? unbind(x, 2) : Tensors(); };
  const Tensors queries = by_step(in.query);
  const Tensors keys = by_step(in.key);
  const Tensors values = by_step(in.value);
  const Tensors decays = by_step(in.decay);
  const Tensors betas = by_step(in.beta);
  for (size_t t = 0; t < keys.size(); ++t) {
    throw_if_cancelled();
    if (!decays.empty()) state = state * decays[t].unsqueeze(3);
    Tensor update = values[t].unsqueeze(2);
    if (!betas.empty())
      update = betas[t].unsqueeze(3) * (update - matmul(keys[t].unsqueeze(2), state));
    state = addcmul(state, keys[t].unsqueeze(3), update);
    outputs.push_back(matmul(queries[t], state).unsqueeze(1));
    if (context.wants_output(2)) states.push_back(state.unsqueeze(1));
  }
  const double given_scale = context.float_attribute("scale", 0);
  const double scale = given_scale != 0 ? given_scale : 1 / std::sqrt(shape[2]);
  context.set_output((cat(outputs, 1).flatten(2) * scale).to(context.input(0).dtype()));
  context.set_output(1, state.to(past.dtype()));
  if (context.wants_output(2)) context.set_output(2, cat(states, 1).to(past.dtype()));
}

}  // namespace

Operators attention_operators() {
  static constexpr Operator kTable[] = {
      {"Attention", 23, attention, "xxxxxxs",
       "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode "
       "right_window_size scale softcap softmax_precision"},
      {"RotaryEmbedding", 23, run_rotary_embedding, "xsss",
       "interleaved num_heads rotary_embedding_dim"},
      {"LinearAttention", 27, linear_attention, "xxxxxx",
       "chunk_size kv_num_heads q_num_heads scale update_rule v_num_heads"},
  };
  return kTable;
}

}  // namespace tensel::onnx
