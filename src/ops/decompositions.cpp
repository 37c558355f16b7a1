#include "ops/decompositions.h"

#include <limits>

#include "core/check.h"
#include "ops/apply.h"
#include "ops/movement.h"
#include "ops/promotion.h"
#include "tensel/ops/creation.h"
#include "tensel/ops/elementwise.h"
#include "tensel/ops/fused.h"
#include "tensel/ops/matmul.h"
#include "tensel/ops/movement.h"
#include "tensel/ops/reduction.h"
#include "tensel/ops/views.h"

namespace tensel {
namespace {

using Tensors = std::vector<Tensor>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Tensor transposed(const Tensor& x) { return x.transpose(-1, -2); }

struct Normalized {
  Tensor values;
  Tensor inverse_deviation;
};

Normalized normalize_rows(const Tensor& x, bool is_centered, double eps) {
  const Tensor centered = is_centered ? x - mean(x, -1, true) : x;
  const Tensor inverse_deviation = rsqrt(mean(centered * centered, -1, true) + eps);
  return {centered * inverse_deviation, inverse_deviation};
}

/// A table [T, J] viewed so that it broadcasts along `axis` and the next of `rank` dimensions.
Tensor along_taps(const Tensor& table, int64_t axis, int64_t rank) {
  Shape shape = table.shape();
  shape.append(Dims::filled(rank - axis - 2, 1));
  return table.reshape(shape);
}

struct AttentionWeights {
  Tensor probabilities;
  /// What dropout multiplies them by.
  Tensor kept;
  Tensor statistics;
};

/// `in` starts at the query.
AttentionWeights attention_weights(const prim::AttentionSettings& settings,
                                   std::span<const Tensor> in) {
  Tensor scores = matmul(in[0], transposed(in[1])) * settings.scale;
  if (settings.has_mask) scores = scores + in[3];
  if (settings.is_causal) {
    const Tensor queries = arange(scores.size(-2), scores.device()).unsqueeze(1);
    scores = where(arange(scores.size(-1), scores.device()) <= queries, scores, -kInfinity);
  }
  // The padding gives a largest score even where there is no key.
  const Tensor largest = amax(constant_pad(scores.detach(), {0, 1}, -kInfinity), -1, true);
  const Tensor shift = where(largest == -kInfinity, 0.0, largest);
  const Tensor exponentials = exp(scores - shift);
  const Tensor total = sum(exponentials, -1, true);
  const Tensor inverse = 1 / where(total == 0, 1.0, total);
  Tensor kept = literal_like(1, scores);
  if (settings.dropout > 0) {
    const Tensor uniform = call(prim::Random{scores.shape(), float32}, in.back());
    kept = where(uniform < settings.dropout, 0.0, kept / (1 - settings.dropout));
  }
  return {exponentials * inverse, kept, cat({shift, inverse.detach()}, -1)};
}

struct Decompositions {
  std::span<const Tensor> in;

  template <class P>
    requires(!CompositePrimitive<P>)
  Tensors operator()(const P& /*p*/) const {
    fail<Error>("internal: {} has no decomposition", P::kName);
  }

  Tensors operator()(const prim::Softmax& p) const {
    const Tensor shifted = in[0] - amax(in[0].detach(), p.axis, true);
    const Tensor exponentials = exp(shifted);
    if (!p.is_log) return {exponentials / sum(exponentials, p.axis, true)};
    // The largest term's 1 stays out of the sum, where it would swallow small ones.
    const Tensor ones = (shifted == 0).to(shifted.dtype());
    return {shifted -
            log1p(sum(exponentials - ones, p.axis, true) + (sum(ones, p.axis, true) - 1))};
  }

  Tensors operator()(const prim::SoftmaxGrad& p) const {
    const Tensor& gradient = in[0];
    const Tensor& y = in[1];
    return {p.is_log ? gradient - exp(y) * sum(gradient, p.axis, true)
                     : y * (gradient - sum(gradient * y, p.axis, true))};
  }

  Tensors operator()(const prim::Blend& p) const {
    const Tensor taps =
        unflatten(index_select(in[0], p.axis, in[1].flatten()), p.axis, in[1].shape());
    return {sum(taps * along_taps(in[2], p.axis, taps.dim()), p.axis)};
  }

  Tensors operator()(const prim::BlendGrad& p) const {
    const Tensor terms = in[0].unsqueeze(p.axis) * along_taps(in[2], p.axis, in[0].dim() + 1);
    const Tensor places = along_taps(in[1], p.axis, terms.dim()).expand(terms.shape());
    Shape shape = in[0].shape();
    shape[p.axis] = p.size;
    return {scatter_add(zeros(shape, options_of(terms)), p.axis, places.flatten(p.axis, p.axis + 1),
                        terms.flatten(p.axis, p.axis + 1))};
  }

  /// Sorts the sources by their place, and combines each with those before it that share the place,
  /// doubling the reach on each pass. The last of a run then holds its total, and wins the scatter.
  Tensors operator()(const prim::ScatterFold& p) const {
    const auto combine = p.fold == prim::Fold::Prod  ? mul
                         : p.fold == prim::Fold::Max ? maximum
                                                     : minimum;
    const auto [places, order] = sort(without_repeats(in[1], p.axis), p.axis);
    Tensor totals = gather(in[2], p.axis, order.expand(in[2].shape()));
    for (int64_t reach = 1; reach < totals.size(p.axis); reach *= 2) {
      const auto earlier = [&](const Tensor& x) { return x.slice(p.axis, 0, -reach); };
      const Tensor later = totals.slice(p.axis, reach);
      const Tensor merged = where(places.slice(p.axis, reach) == earlier(places),
                                  combine(earlier(totals), later), later);
      totals = cat({totals.slice(p.axis, 0, reach), merged}, p.axis);
    }
    const Tensor targets = places.expand(totals.shape());
    return {scatter(in[0], p.axis, targets, combine(gather(in[0], p.axis, targets), totals))};
  }

  Tensors operator()(const prim::CrossEntropy& p) const {
    const Tensor is_ignored = in[1] == p.ignore_index;
    const Tensor classes = where(is_ignored, 0, in[1]).unsqueeze(1);
    return {where(is_ignored, 0.0, -gather(log_softmax(in[0]), 1, classes).squeeze(1))};
  }

  Tensors operator()(const prim::CrossEntropyGrad& p) const {
    const Tensor classes = in[1].unsqueeze(1);
    const Tensor is_class = arange(in[0].size(1), in[0].device()) == classes;
    return {where(classes == p.ignore_index, 0.0,
                  (softmax(in[0]) - is_class.to(in[0].dtype())) * in[2].unsqueeze(1))};
  }

  Tensors operator()(const prim::Normalize& p) const {
    const Tensor values = normalize_rows(in[0], p.is_centered, p.eps).values;
    return {in.size() == 3   ? addcmul(in[2], values, in[1])
            : in.size() == 2 ? values * in[1]
                             : values};
  }

  Tensors operator()(const prim::NormalizeGrad& p) const {
    const auto [values, inverse_deviation] = normalize_rows(in[1], p.is_centered, p.eps);
    const Tensor gradient = in.size() == 3 ? in[0] * in[2] : in[0];
    const Tensor projected = gradient - values * mean(gradient * values, -1, true);
    return {(p.is_centered ? projected - mean(gradient, -1, true) : projected) * inverse_deviation,
            values};
  }

  Tensors operator()(const prim::Attention& p) const {
    const AttentionWeights weights = attention_weights(p.settings, in);
    return {matmul(weights.probabilities * weights.kept, in[2]), weights.statistics};
  }

  Tensors operator()(const prim::AttentionGrad& p) const {
    const Tensor& gradient = in[0];
    const auto [probabilities, kept, statistics] = attention_weights(p.settings, in.subspan(3));
    const Tensor of_probabilities = matmul(gradient, transposed(in[5])) * kept;
    const Tensor of_scores = probabilities *
                             (of_probabilities - sum(of_probabilities * probabilities, -1, true)) *
                             p.settings.scale;
    return {matmul(of_scores, in[4]), matmul(transposed(of_scores), in[3]),
            matmul(transposed(probabilities * kept), gradient)};
  }
};

}  // namespace

std::vector<Tensor> decompose(const Primitive& composite, std::span<const Tensor> inputs) {
  return std::visit(Decompositions{inputs}, composite);
}

}  // namespace tensel
