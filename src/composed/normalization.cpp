#include "composed/common.h"
#include "ops/tape.h"

namespace tensel {

using namespace composed;

namespace {

struct Moments {
  Tensor mean;
  /// Biased.
  Tensor variance;
};

/// The elements that share a statistic. Statistics are kept for each channel even where a group of
/// channels shares them, so that every pass over the input runs along all channels at once.
struct Population {
  Population(const Tensor& x, bool spans_batch, int64_t channels_in_group = 1)
      : shape(Shape::filled(x.dim(), 1)), group_size(channels_in_group) {
    shape[1] = x.size(1);
    if (!spans_batch) shape[0] = x.size(0);
    count = x.shape().slice(2, x.dim()).product() * (spans_batch ? x.size(0) : group_size);
  }

  /// The mean, given each channel's sum.
  Tensor mean_of(const Tensor& sums) const {
    if (group_size <= 1) return sums / count;
    const Tensor groups = sums.reshape({shape.product() / group_size, group_size});
    return (sum(groups, 1, true) / count).expand(groups.shape()).reshape(shape);
  }

  /// [N or 1, C, 1...].
  Shape shape;
  int64_t group_size;
  int64_t count;
};

/// Two passes, because `mean(x^2) - mean(x)^2` cancels.
Moments moments_of(const Tensor& x, const Population& population) {
  const Shape& shape = population.shape;
  const Tensor center =
      population.mean_of(fused_over(x, [&] { return sum_to_size(widened(x), shape); }));
  const Tensor squares = fused_over(x, [&] { return sum_to_size(square(x - center), shape); });
  return {center, population.mean_of(squares)};
}

/// A scale and a shift that broadcast to the input. Either may be undefined.
struct Affine {
  Tensor weight;
  Tensor bias;
};

Tensor standardize(const Tensor& x, const Moments& moments, const Affine& affine, double eps) {
  Tensor scale = rsqrt(moments.variance + eps);
  if (affine.weight.defined()) scale = scale * affine.weight;
  return fused_over(x, [&] {
    const Tensor centered = x - moments.mean;
    return (affine.bias.defined() ? addcmul(affine.bias, centered, scale) : centered * scale)
        .to(x.dtype());
  });
}

/// The gradients for x, weight and bias, from two sums over the input and one more pass.
Tensors standardize_gradients(const BackwardContext& context, const Population& population,
                              double eps) {
  const Tensor& upstream = context.grad_outputs[0];
  const Tensor& x = context.saved[0];
  const Tensor& weight = context.saved[1];
  // The saved moments have no history, which a higher derivative needs.
  const Moments moments =
      is_grad_enabled() ? moments_of(x, population) : Moments{context.saved[2], context.saved[3]};
  const Tensor inverse_std = rsqrt(moments.variance + eps);
  const Tensor total =
      fused_over(x, [&] { return sum_to_size(widened(upstream), population.shape); });
  const Tensor correlation = inverse_std * fused_over(x, [&] {
                               return sum_to_size(upstream * (x - moments.mean), population.shape);
                             });

  Tensors gradients(3);
  if (context.needs_input_grad[0]) {
    const Tensor scale = weight * inverse_std;
    const Tensor shift = -population.mean_of(total * scale);
    const Tensor slope = -population.mean_of(correlation * scale) * inverse_std;
    gradients[0] = fused_over(x, [&] {
      const Tensor direct = addcmul(shift, upstream, scale);
      return addcmul(direct, x - moments.mean, slope).to(x.dtype());
    });
  }
  if (context.needs_input_grad[1]) gradients[1] = sum_to_size(correlation, weight.shape());
  if (context.needs_input_grad[2]) gradients[2] = sum_to_size(total, weight.shape());
  return gradients;
}

struct Standardized {
  Tensor result;
  Moments moments;
};

/// Standardises `x` by its own moments.
Standardized standardize_over(const char* operation, const Tensor& x, const Population& population,
                              const Affine& affine, double eps) {
  Tensor weight = affine.weight;
  if (!weight.defined()) {
    weight = affine.bias.defined() ? ones_like(affine.bias)
                                   : ones({}, {working_dtype(x.dtype()), x.device()});
  }
  const Tensor bias = affine.bias.defined() ? affine.bias : zeros_like(weight);
  Moments moments;
  const auto forward = [&] {
    moments = moments_of(x, population);
    return ForwardResult{{standardize(x, moments, affine, eps)},
                         {x, weight, moments.mean, moments.variance}};
  };
  const auto backward = [population, eps](const BackwardContext& context) {
    return standardize_gradients(context, population, eps);
  };
  const Tensors outputs = custom_op(operation, {x, weight, bias}, forward, backward);
  return {outputs[0], moments};
}

/// The same where each population is a run of `length` adjacent elements, which has a kernel.
Tensor standardize_rows(const Tensor& input, int64_t length, const Affine& affine, double eps) {
  return planned(
      [](const Tensor& x, int64_t size, const Tensor& weight, const Tensor& bias, double epsilon) {
        const Tensor y =
            layer_norm(widened(x).reshape({-1, size}), size, {}, {}, epsilon).reshape(x.shape());
        if (weight.defined() && bias.defined()) return addcmul(bias, y, weight).to(x.dtype());
        return (weight.defined() ? y * weight : bias.defined() ? y + bias : y).to(x.dtype());
      },
      input, length, affine.weight, affine.bias, eps);
}

void check_input(std::string_view operation, const Tensor& x, int64_t least_rank, double eps) {
  require_floating(operation, x);
  require<ShapeError>(x.dim() >= least_rank, "{}: needs rank {} or more, got shape {}", operation,
                      least_rank, x.shape());
  require<ValueError>(eps >= 0, "{}: eps must not be negative, got {}", operation, eps);
}

/// A [C] tensor, checked, in the working dtype, and viewed so that it broadcasts to `x`.
Tensor per_channel(std::string_view operation, std::string_view name, const Tensor& values,
                   const Tensor& x) {
  if (!values.defined()) return {};
  require_floating(operation, values);
  require_shape(operation, name, values, {x.size(1)});
  return along(values.to(working_dtype(x.dtype())), 1, x.dim());
}

Affine channel_affine(std::string_view operation, const Tensor& x, const Tensor& weight,
                      const Tensor& bias) {
  return {per_channel(operation, "the weight", weight, x),
          per_channel(operation, "the bias", bias, x)};
}

/// Batch and instance normalisation, which differ only in their population.
Tensor channel_norm(const char* operation, const Tensor& x, const Population& population,
                    const Moments& running, const BatchNormOptions& options) {
  const Affine affine = channel_affine(operation, x, options.weight, options.bias);
  const Moments stored{per_channel(operation, "running_mean", running.mean, x),
                       per_channel(operation, "running_var", running.variance, x)};
  const bool tracked = running.mean.defined();
  require<ValueError>(tracked == running.variance.defined(),
                      "{}: running_mean and running_var must be given together", operation);
  const auto named = [&](const Tensor& result) {
    return announced(result, operation, x, options.weight, options.bias, running.mean,
                     running.variance, options.eps, options.training);
  };
  if (!options.training) {
    require<ValueError>(tracked, "{}: needs running_mean and running_var outside training",
                        operation);
    return named(standardize(x, stored, affine, options.eps));
  }

  const int64_t count = population.count;
  require<ValueError>(count != 1,
                      "{}: training needs more than one value for each statistic, got shape {}",
                      operation, x.shape());
  const auto [result, moments] = standardize_over(operation, x, population, affine, options.eps);
  if (tracked && x.numel() > 0) {
    const NoGrad no_recording;
    const auto update = [&](const Tensor& average, const Tensor& statistic) {
      const Tensor value = mean(statistic, 0).reshape(average.shape());
      average.copy_(moving_average(widened(average), value, options.momentum));
    };
    update(running.mean, moments.mean);
    update(running.variance,
           moments.variance * (static_cast<double>(count) / static_cast<double>(count - 1)));
  }
  return named(result);
}

}  // namespace

Tensor batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                  const BatchNormOptions& options) {
  check_input("batch_norm", x, 2, options.eps);
  return channel_norm("batch_norm", x, Population(x, true), {running_mean, running_var}, options);
}

Tensor instance_norm(const Tensor& x, const InstanceNormOptions& options) {
  check_input("instance_norm", x, 3, options.eps);
  return channel_norm(
      "instance_norm", x, Population(x, false), {options.running_mean, options.running_var},
      {options.weight, options.bias, options.use_input_stats, options.momentum, options.eps});
}

Tensor group_norm(const Tensor& x, int64_t num_groups, const Tensor& weight, const Tensor& bias,
                  double eps) {
  check_input("group_norm", x, 2, eps);
  require<ValueError>(num_groups > 0, "group_norm: num_groups must be positive, got {}",
                      num_groups);
  require<ShapeError>(x.size(1) % num_groups == 0,
                      "group_norm: {} groups must divide the channels, got shape {}", num_groups,
                      x.shape());
  const Population population(x, false, x.size(1) / num_groups);
  const Affine affine = channel_affine("group_norm", x, weight, bias);
  // The kernel gives each thread whole rows, and would leave more to save for a gradient.
  const bool suits_rows = x.is_contiguous() && x.numel() > 0 && x.size(0) * num_groups >= 8 &&
                          current_observer() == nullptr &&
                          !needs_record(std::array{x, weight, bias});
  const Tensor result = suits_rows
                            ? standardize_rows(x, population.count, affine, eps)
                            : standardize_over("group_norm", x, population, affine, eps).result;
  return announced(result, "group_norm", x, weight, bias, num_groups, eps);
}

Tensor normalize(const Tensor& x, double p, const IntList& dims, double eps) {
  require_floating("normalize", x);
  const Tensor wide = widened(x);
  return (wide / clamp(norm(wide, p, dims, true), eps)).to(x.dtype());
}

Tensor cosine_similarity(const Tensor& a, const Tensor& b, int64_t dim, double eps) {
  require_floating("cosine_similarity", a);
  require_floating("cosine_similarity", b);
  const Shape shape = broadcast_shapes("cosine_similarity", a.shape(), b.shape());
  dim = normalize_dim("cosine_similarity", dim, std::ssize(shape));
  // Only `dim` is broadcast before normalising, so that no norm is taken twice.
  const auto direction = [&](const Tensor& x) {
    Shape own = padded_to_rank(x.shape(), shape.size());
    if (!shape.empty()) own[dim] = shape[dim];
    return normalize(widened(x).expand(own), 2, dim, eps);
  };
  return sum(direction(a) * direction(b), dim).to(result_type(a, b));
}

}  // namespace tensel
