#include <limits>

#include "composed/common.h"
#include "ops/tape.h"

namespace tensel {

using namespace composed;

namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Tensor reduce(std::string_view operation, const Tensor& losses, Reduction reduction) {
  require<ValueError>(reduction != Reduction::BatchMean,
                      "{}: only kl_div takes the batch-mean reduction", operation);
  if (reduction == Reduction::None) return losses;
  return reduction == Reduction::Sum ? sum(losses) : mean(losses);
}

/// Of the input, the target and any weights.
using Losses = Tensor (*)(const Tensors& operands, const Constants& constants);

/// Checks the shapes, and reduces `losses`, which sees the first two operands in the working dtype.
Tensor elementwise_loss(std::string_view operation, const Tensors& operands, Reduction reduction,
                        Losses losses, const Constants& constants = {}) {
  require_floating(operation, operands[0]);
  require_shape(operation, "the target", operands[1], operands[0].shape());
  return planned(
      [](std::string_view name, Tensors in, Reduction how, Losses function, const Constants& c) {
        const DType dtype = promote_types(in[0].dtype(), in[1].dtype());
        for (Tensor& operand : std::span(in).first(2)) operand = operand.to(working_dtype(dtype));
        return reduce(name, function(in, c), how).to(dtype);
      },
      operation, operands, reduction, losses, constants);
}

Tensor weighted(std::string_view operation, const Tensor& losses, const Tensor& weight) {
  if (!weight.defined()) return losses;
  require_broadcasts(operation, "the weight", weight, losses.shape());
  return losses * weight.to(losses.dtype());
}

Tensor huber(const Tensor& difference, double delta) {
  return pointwise_unary(
      "huber_loss", difference,
      [](const Tensor& d, double limit) {
        const Tensor clamped = clamp(d, -limit, limit);
        return clamped * (d - clamped * 0.5);
      },
      [](const Tensor& upstream, const Tensor& d, double limit) {
        return upstream * clamp(d, -limit, limit);
      },
      delta);
}

/// `logarithm`, but 0 where it is minus infinity and `factor` is 0, so that their product is 0.
Tensor without_zero_times_infinity(const Tensor& factor, const Tensor& logarithm) {
  return where((factor == 0) & (logarithm == -kInfinity), 0, logarithm);
}

/// What the input of a classification loss holds.
enum class Scores : uint8_t { Logits, LogProbabilities, Probabilities };

/// The loss of each sample of `rows` [N, C, ...] against the weighted distribution `mass`.
Tensor distribution_losses(const Tensor& rows, Scores scores, const Tensor& mass) {
  const Tensor logarithms = scores == Scores::Logits
                                ? without_zero_times_infinity(mass, log_softmax(rows, 1))
                                : log(where((mass == 0) & (rows == 0), 1, rows));
  return -sum(mass * logarithms, 1);
}

Tensor soft_target_losses(const Tensor& rows, Scores scores, Tensor mass, const Tensor& weight,
                          double smoothing) {
  if (smoothing > 0) mass = mass * (1 - smoothing) + smoothing / static_cast<double>(rows.size(1));
  if (weight.defined()) mass = mass * along(weight, 1, rows.dim());
  return distribution_losses(rows, scores, mass);
}

struct RowLosses {
  Tensor losses;
  /// How much each row counts in the mean.
  Tensor shares;
};

RowLosses class_index_losses(const Tensor& rows, Scores scores, const Tensor& target,
                             const Tensor& weight, const CrossEntropyOptions& options) {
  const Tensor counted = target != options.ignore_index;
  const auto classes = [&] { return where(counted, target, 0); };
  RowLosses result{.losses = {}, .shares = counted.to(rows.dtype())};
  if (scores == Scores::Logits) {
    result.losses = cross_entropy_rows(rows, target, options.ignore_index);
  } else {
    const Tensor chosen = gather(rows, 1, classes().unsqueeze(1)).squeeze(1);
    result.losses = scores == Scores::Probabilities ? 0 - log(where(counted, chosen, 1))
                                                    : where(counted, -chosen, 0);
  }
  if (weight.defined()) {
    result.shares = where(counted, index_select(weight, 0, classes()), 0);
    result.losses = result.losses * result.shares;
  }
  if (const double smoothing = options.label_smoothing; smoothing > 0) {
    Tensor mass = counted.unsqueeze(1).to(rows.dtype());
    if (weight.defined()) mass = mass * weight;
    const Tensor spread = distribution_losses(rows, scores, mass);
    result.losses =
        result.losses * (1 - smoothing) + spread * (smoothing / static_cast<double>(rows.size(1)));
  }
  return result;
}

Tensor compose_classification_loss(std::string_view operation, const Tensor& input, Scores scores,
                                   const Tensor& target, const CrossEntropyOptions& options) {
  require_floating(operation, input);
  require<ShapeError>(input.dim() >= 1, "{}: the input needs a dimension of classes, got shape {}",
                      operation, input.shape());
  require<ValueError>(options.label_smoothing >= 0 && options.label_smoothing <= 1,
                      "{}: label_smoothing must be in [0, 1], got {}", operation,
                      options.label_smoothing);
  const bool soft = is_floating_point(target.dtype()) && scores != Scores::LogProbabilities;
  require<TypeError>(soft || is_integer(target.dtype()),
                     "{}: class indices must be integers, got {}", operation, target.dtype());

  const int64_t class_dim = input.dim() == 1 ? 0 : 1;
  const int64_t classes = input.size(class_dim);
  Shape samples = input.shape();
  samples.erase(class_dim);
  const DType dtype = soft ? promote_types(input.dtype(), target.dtype()) : input.dtype();
  const DType working = working_dtype(dtype);
  const auto as_rows = [&](const Tensor& x) {
    const Tensor wide = x.to(working);
    if (x.dim() == 2) return wide;
    return movedim(wide, class_dim, -1).reshape({samples.product(), classes});
  };
  Tensor weight;
  if (options.weight.defined()) {
    require_shape(operation, "the weight", options.weight, {classes});
    weight = options.weight.to(working);
  }

  RowLosses rows;
  if (soft) {
    require_shape(operation, "a floating-point target", target, input.shape());
    require<ValueError>(options.ignore_index < 0,
                        "{}: ignore_index needs class indices as the target, got {} with {}",
                        operation, options.ignore_index, target.dtype());
    const auto batched = [&](const Tensor& x) { return x.dim() == 1 ? as_rows(x) : x.to(working); };
    rows.losses = soft_target_losses(batched(input), scores, batched(target), weight,
                                     options.label_smoothing);
  } else {
    require_shape(operation, "a target of class indices", target, samples);
    const Tensor indices = target.dim() == 1 ? target : target.reshape({samples.product()});
    rows = class_index_losses(as_rows(input), scores, indices.to(int64), weight, options);
  }

  if (options.reduction == Reduction::None) return rows.losses.reshape(samples).to(dtype);
  if (options.reduction == Reduction::Mean && !soft) {
    return (sum(rows.losses) / sum(rows.shares)).to(dtype);
  }
  return reduce(operation, rows.losses, options.reduction).to(dtype);
}

Tensor classification_loss(std::string_view operation, const Tensor& input, Scores scores,
                           const Tensor& target, const CrossEntropyOptions& options) {
  // With no plan to keep, only several passes over the input repay fusing.
  const bool is_one_pass = is_integer(target.dtype()) && options.label_smoothing == 0;
  if (is_one_pass && needs_record(std::span(&input, 1)))
    return compose_classification_loss(operation, input, scores, target, options);
  return planned(
      [](std::string_view name, const Tensor& x, Scores kind, const Tensor& y,
         const auto&... fields) {
        return compose_classification_loss(name, x, kind, y, {fields...});
      },
      operation, input, scores, target, options.weight, options.ignore_index, options.reduction,
      options.label_smoothing);
}

Tensor bounded_log(const Tensor& p) { return maximum(log(p), -100); }
Tensor bounded_log_complement(const Tensor& p) { return maximum(log1p(-p), -100); }

Tensor binary_losses(const Tensor& probabilities, const Tensor& target) {
  return Pointwise{"binary_cross_entropy",
                   [](const Tensors& in, const Constants&) {
                     return (in[1] - 1) * bounded_log_complement(in[0]) -
                            in[1] * bounded_log(in[0]);
                   },
                   [](const Tensor& upstream, const Tensors& in, size_t which, const Constants&) {
                     const Tensor& p = in[0];
                     if (which == 0) return upstream * (p - in[1]) / maximum(p * (1 - p), 1e-12);
                     return upstream * (bounded_log_complement(p) - bounded_log(p));
                   }}({probabilities, target});
}

/// `positive * softplus(-x) + negative * softplus(x)`. No term cancels another, so the loss and the
/// gradient of a confident right answer keep their precision.
Tensor binary_logit_losses(const Tensor& logits, const Tensor& positive, const Tensor& negative) {
  return Pointwise{"binary_cross_entropy_with_logits",
                   [](const Tensors& in, const Constants&) {
                     const Tensor& x = in[0];
                     return (in[1] + in[2]) * softplus_excess(x) + where(x < 0, -in[1], in[2]) * x;
                   },
                   [](const Tensor& upstream, const Tensors& in, size_t which, const Constants&) {
                     const Tensor& x = in[0];
                     if (which == 0) return upstream * (in[2] * sigmoid(x) - in[1] * sigmoid(-x));
                     return upstream * -logsigmoid(which == 1 ? x : -x);
                   }}({logits, positive, negative});
}

}  // namespace

Tensor cross_entropy(const Tensor& logits, const Tensor& target,
                     const CrossEntropyOptions& options) {
  return classification_loss("cross_entropy", logits, Scores::Logits, target, options);
}

Tensor cross_entropy_from_probabilities(const Tensor& probabilities, const Tensor& target,
                                        const CrossEntropyOptions& options) {
  return classification_loss("cross_entropy_from_probabilities", probabilities,
                             Scores::Probabilities, target, options);
}

Tensor nll_loss(const Tensor& input, const Tensor& target, const NllLossOptions& options) {
  return classification_loss("nll_loss", input, Scores::LogProbabilities, target,
                             {options.weight, options.ignore_index, options.reduction});
}

Tensor mse_loss(const Tensor& input, const Tensor& target, Reduction reduction) {
  return elementwise_loss(
      "mse_loss", {input, target}, reduction,
      [](const Tensors& in, const Constants&) { return square(in[0] - in[1]); });
}

Tensor l1_loss(const Tensor& input, const Tensor& target, Reduction reduction) {
  return elementwise_loss("l1_loss", {input, target}, reduction,
                          [](const Tensors& in, const Constants&) { return abs(in[0] - in[1]); });
}

Tensor huber_loss(const Tensor& input, const Tensor& target, Reduction reduction, double delta) {
  require<ValueError>(delta > 0, "huber_loss: delta must be positive, got {}", delta);
  const Losses losses = [](const Tensors& in, const Constants& c) {
    return huber(in[0] - in[1], c[0]);
  };
  return elementwise_loss("huber_loss", {input, target}, reduction, losses, {delta});
}

Tensor smooth_l1_loss(const Tensor& input, const Tensor& target, Reduction reduction, double beta) {
  require<ValueError>(beta >= 0, "smooth_l1_loss: beta must not be negative, got {}", beta);
  const Losses losses = [](const Tensors& in, const Constants& c) {
    if (c[0] == 0) return abs(in[0] - in[1]);
    const Tensor scaled = huber(in[0] - in[1], c[0]);
    return c[0] == 1 ? scaled : scaled / c[0];
  };
  return elementwise_loss("smooth_l1_loss", {input, target}, reduction, losses, {beta});
}

Tensor kl_div(const Tensor& input, const Tensor& target, Reduction reduction, bool log_target) {
  const bool by_batch = reduction == Reduction::BatchMean;
  const auto batch = static_cast<double>(by_batch ? size_along("kl_div", input, 0) : 1);
  const Losses losses = [](const Tensors& in, const Constants& c) {
    const bool is_log = c[0] != 0;
    const Tensor& y = in[1];
    const Tensor mass = is_log ? exp(y) : y;
    const Tensor log_mass = is_log ? where(mass == 0, 0, y) : log(where(y == 0, 1, y));
    const Tensor terms = mass * (log_mass - without_zero_times_infinity(mass, in[0]));
    return c[1] == 1 ? terms : terms / c[1];
  };
  return elementwise_loss("kl_div", {input, target}, by_batch ? Reduction::Sum : reduction, losses,
                          {log_target ? 1.0 : 0.0, batch});
}

Tensor binary_cross_entropy(const Tensor& input, const Tensor& target,
                            const BinaryCrossEntropyOptions& options) {
  static constexpr std::string_view kName = "binary_cross_entropy";
  return elementwise_loss(kName, {input, target, options.weight}, options.reduction,
                          [](const Tensors& in, const Constants&) {
                            return weighted(kName, binary_losses(in[0], in[1]), in[2]);
                          });
}

Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target,
                                        const BinaryCrossEntropyWithLogitsOptions& options) {
  static constexpr std::string_view kName = "binary_cross_entropy_with_logits";
  const Losses losses = [](const Tensors& in, const Constants&) {
    const Tensor positive = weighted(kName, in[1], in[3]);
    return weighted(kName, binary_logit_losses(in[0], positive, 1 - in[1]), in[2]);
  };
  return elementwise_loss(kName, {logits, target, options.weight, options.pos_weight},
                          options.reduction, losses);
}

}  // namespace tensel
