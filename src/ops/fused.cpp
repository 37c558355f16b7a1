#include "tensel/ops/fused.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/check.h"
#include "core/element.h"
#include "ops/apply.h"
#include "ops/matmul.h"
#include "ops/promotion.h"
#include "ops/random.h"
#include "tensel/ops/elementwise.h"
#include "tensel/ops/views.h"

namespace tensel {
namespace {

/// `x` in its compute dtype with the last dimension adjacent in memory, as row kernels want it.
Tensor as_rows(const Tensor& x) {
  const Tensor wide = x.to(compute_dtype(x.dtype()));
  return wide.stride(-1) == 1 ? wide : wide.contiguous();
}

Tensor softmax_along(std::string_view operation, const Tensor& x, int64_t dim, bool is_log) {
  require_floating(operation, x);
  const prim::Softmax softmax{normalize_dim(operation, dim, x.dim()), is_log};
  if (x.dim() == 0) return softmax_along(operation, x.unsqueeze(0), 0, is_log).reshape({});
  if (x.numel() == 0) return x.clone();
  return call(softmax, x.to(compute_dtype(x.dtype()))).to(x.dtype());
}

Tensor normalize_trailing(std::string_view operation, const prim::Normalize& normalize,
                          const Tensor& x, const Shape& trailing, const Tensor& weight,
                          const Tensor& bias) {
  require_floating(operation, x);
  const size_t rank = x.shape().size();
  require<ShapeError>(!trailing.empty() && trailing.size() <= rank &&
                          x.shape().slice(rank - trailing.size(), rank) == trailing,
                      "{}: the input must end in normalized_shape {}, got {}", operation, trailing,
                      x.shape());
  require<ValueError>(normalize.eps >= 0, "{}: eps must not be negative, got {}", operation,
                      normalize.eps);
  const auto merged = [&](const Tensor& part) {
    return as_rows(trailing.size() == 1 ? part
                                        : flatten(part, -static_cast<int64_t>(trailing.size())));
  };
  std::vector<Tensor> inputs{merged(x)};
  for (const Tensor& parameter : {weight, bias}) {
    if (!parameter.defined()) continue;
    require<ShapeError>(parameter.shape() == trailing,
                        "{}: weight and bias must have normalized_shape {}, got {}", operation,
                        trailing, parameter.shape());
    require<TypeError>(compute_dtype(parameter.dtype()) == inputs[0].dtype(),
                       "{}: weight and bias must have the input's dtype {}, got {}", operation,
                       x.dtype(), parameter.dtype());
    if (weight.defined()) inputs.push_back(merged(parameter));
  }
  Tensor result = tensel::apply(normalize, inputs);
  if (trailing.size() > 1) result = result.reshape(x.shape());
  return (bias.defined() && !weight.defined() ? result + bias : result).to(x.dtype());
}

Shape matrices(Shape batch, int64_t rows, int64_t columns) {
  batch.append({rows, columns});
  return batch;
}

/// Splits the heads of the query into groups, so that a group broadcasts over one head of the keys.
Tensor grouped_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                         AttentionOptions options) {
  require<ShapeError>(std::min({query.dim(), key.dim(), value.dim()}) >= 3 &&
                          key.size(-3) == value.size(-3) && key.size(-3) > 0 &&
                          query.size(-3) % key.size(-3) == 0,
                      "scaled_dot_product_attention: with enable_gqa the heads of key and value "
                      "must be equal and divide "
                      "those of the query, got {}, {} and {}",
                      query.shape(), key.shape(), value.shape());
  const Shape groups{key.size(-3), query.size(-3) / key.size(-3)};
  Tensor& mask = options.attn_mask;
  if (mask.defined() && mask.dim() >= 3)
    mask = mask.size(-3) == 1 ? mask.unsqueeze(-3) : unflatten(mask, -3, groups);
  options.enable_gqa = false;
  return flatten(scaled_dot_product_attention(unflatten(query, -3, groups), key.unsqueeze(-3),
                                              value.unsqueeze(-3), options),
                 -4, -3);
}

}  // namespace

Tensor softmax(const Tensor& x, int64_t dim) { return softmax_along("softmax", x, dim, false); }
Tensor log_softmax(const Tensor& x, int64_t dim) {
  return softmax_along("log_softmax", x, dim, true);
}

Tensor cross_entropy_rows(const Tensor& logits, const Tensor& target, int64_t ignore_index) {
  require_floating("cross_entropy", logits);
  require<ShapeError>(
      logits.dim() == 2 && logits.size(1) > 0 && target.shape() == Shape{logits.size(0)},
      "cross_entropy: logits must be [N, C] with C > 0 and classes [N], got {} and {}",
      logits.shape(), target.shape());
  require<TypeError>(is_integer(target.dtype()), "cross_entropy: classes must be integers, got {}",
                     target.dtype());
  return call(prim::CrossEntropy{ignore_index}, {as_rows(logits), target.to(int64)})
      .to(logits.dtype());
}

Tensor layer_norm(const Tensor& x, const IntList& normalized_shape, const Tensor& weight,
                  const Tensor& bias, double eps) {
  return normalize_trailing("layer_norm", {true, eps}, x, normalized_shape, weight, bias);
}

Tensor rms_norm(const Tensor& x, const IntList& normalized_shape, const Tensor& weight,
                std::optional<double> eps) {
  const double epsilon = x.dtype() == float64 ? 0x1p-52 : 0x1p-23;
  return normalize_trailing("rms_norm", {false, eps.value_or(epsilon)}, x, normalized_shape, weight,
                            {});
}

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options) {
  constexpr std::string_view kName = "scaled_dot_product_attention";
  if (options.enable_gqa) return grouped_attention(query, key, value, options);
  require_floating(kName, query);
  require<TypeError>(key.dtype() == query.dtype() && value.dtype() == query.dtype(),
                     "{}: query, key and value must have one dtype, got {}, {} and {}", kName,
                     query.dtype(), key.dtype(), value.dtype());
  require<ShapeError>(std::min({query.dim(), key.dim(), value.dim()}) >= 2 &&
                          query.size(-1) == key.size(-1) && key.size(-2) == value.size(-2),
                      "{}: query, key and value must be [..., L, E], [..., S, E] and [..., S, Ev], "
                      "got {}, {} and {}",
                      kName, query.shape(), key.shape(), value.shape());
  require<ValueError>(options.dropout_p >= 0 && options.dropout_p <= 1,
                      "{}: dropout_p must be in [0, 1], got {}", kName, options.dropout_p);

  const Shape batch = broadcast_shapes(
      kName, broadcast_shapes(kName, batch_of(query), batch_of(key)), batch_of(value));
  std::vector<Tensor> inputs;
  for (const Tensor& x : {query, key, value})
    inputs.push_back(broadcast_to(as_rows(x), matrices(batch, x.size(-2), x.size(-1))));
  if (const Tensor& mask = options.attn_mask; mask.defined()) {
    const Shape scores = matrices(batch, query.size(-2), key.size(-2));
    require<TypeError>(!is_integer(mask.dtype()),
                       "{}: the mask must be bool or floating-point, got {}", kName, mask.dtype());
    require<ShapeError>(broadcast_shapes(kName, scores, mask.shape()) == scores,
                        "{}: the mask must broadcast to {}, got {}", kName, scores, mask.shape());
    const Tensor added =
        mask.dtype() == bool_ ? where(mask, 0.0, -std::numeric_limits<double>::infinity()) : mask;
    inputs.push_back(broadcast_to(added.to(inputs[0].dtype()), scores));
  }
  if (options.dropout_p > 0) inputs.push_back(next_random_key(query.device()));
  const double scale = options.scale.value_or(
      1 / std::sqrt(static_cast<double>(std::max<int64_t>(query.size(-1), 1))));
  const prim::Attention attention{
      {scale, options.is_causal, options.attn_mask.defined(), options.dropout_p}};
  return call_many(attention, inputs, 2)[0].to(query.dtype());
}

}  // namespace tensel
