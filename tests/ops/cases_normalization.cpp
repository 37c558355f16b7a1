#include <cmath>

#include "ops/table.h"

namespace tensel::test {
namespace {

/// Large enough that a wrong use of it shows, and that constant inputs stay well conditioned.
constexpr double kEps = 0.125;

Array standardized(const Array& a, const Array& center, const Array& variance) {
  return each(a, center, variance,
              [](double v, double m, double s) { return (v - m) / std::sqrt(s + kEps); });
}

Array standardized(const Array& a, const Dims& dims) {
  return standardized(a, fold(a, dims, true, average), fold(a, dims, true, spread));
}

Array affine(const Array& a, const Array& weight, const Array& bias = {{}, {0}}) {
  return each(a, weight, bias, [](double v, double w, double b) { return v * w + b; });
}

/// A [C] array that broadcasts to [N, C, spatial...].
Array channels(const Array& values, const Array& like) {
  return {with(Dims::filled(like.shape.size() - 1, 1), 0, values.shape[0]), values.values};
}

Array channel_affine(const Array& a, const Arrays& x) {
  return affine(a, channels(x[1], a), channels(x[2], a));
}

Array rms_normalized(const Array& a) {
  return standardized(a, {{}, {0}},
                      fold(each(a, a, std::multiplies<double>()), {1}, true, average));
}

Array group_normalized(const Array& a, int64_t groups) {
  const Shape grouped{a.shape[0], groups, a.shape.slice(1, a.shape.size()).product() / groups};
  return {a.shape, standardized({grouped, a.values}, {2}).values};
}

double unbiased(const Values& v) {
  return spread(v) * static_cast<double>(v.size()) / static_cast<double>(v.size() - 1);
}

/// A running statistic after one step with momentum 0.25. `statistic` is [N or 1, C, 1...].
Array moved(const Array& running, const Array& statistic) {
  const int64_t count = running.shape[0];
  const Array per_channel =
      fold({{statistic.shape[0], count}, statistic.values}, {0}, false, average);
  return each(running, per_channel, [](double r, double s) { return 0.75 * r + 0.25 * s; });
}

void add_running_statistics(Table& table) {
  const std::vector<Input> inputs = {reals({3, 5, 7}), reals({5}), reals({5}, 0.5, 2)};
  for (const bool by_batch : {true, false}) {
    const auto operation = [=](const Tensors& x) {
      const Tensor center = x[1].clone();
      const Tensor variance = x[2].clone();
      const Tensor y = by_batch ? batch_norm(x[0], center, variance,
                                             {.training = true, .momentum = 0.25, .eps = kEps})
                                : instance_norm(x[0], {.running_mean = center,
                                                       .running_var = variance,
                                                       .momentum = 0.25,
                                                       .eps = kEps});
      return Tensors{y, center, variance};
    };
    const Dims dims = by_batch ? Dims{0, 2} : Dims{2};
    table.push_back(
        {"running_statistics", inputs, operation,
         REF(Arrays{standardized(x[0], dims), moved(x[1], fold(x[0], dims, true, average)),
                    moved(x[2], fold(x[0], dims, true, unbiased))}),
         Limit::NoGradient});
  }
}

}  // namespace

void add_normalization_cases(Table& table) {
  const Input row = reals({37});
  for (const Input& rows : {reals({3, 37}), reals({0, 37})}) {
    table.push_back({"layer_norm",
                     {rows, row, row},
                     OP(layer_norm(x[0], 37, x[1], x[2], kEps)),
                     REF(affine(standardized(x[0], {1}), x[1], x[2]))});
    table.push_back({"rms_norm",
                     {rows, row},
                     OP(rms_norm(x[0], 37, x[1], kEps)),
                     REF(affine(rms_normalized(x[0]), x[1]))});
  }
  table.push_back({"layer_norm",
                   {reals({2, 3, 5})},
                   OP(layer_norm(x[0], {3, 5}, {}, {}, kEps)),
                   REF(standardized(x[0], {1, 2}))});
  table.push_back({"layer_norm",
                   {reals({3, 37}), row},
                   OP(layer_norm(x[0], 37, {}, x[1], kEps)),
                   REF(affine(standardized(x[0], {1}), {{}, {1}}, x[1]))});
  table.push_back(
      {"rms_norm", {reals({3, 37})}, OP(rms_norm(x[0], 37, {}, kEps)), REF(rms_normalized(x[0]))});

  const Input six = reals({6});
  const std::pair<Shape, Dims> batches[] = {{{5, 6}, {0}}, {{2, 6, 3, 5}, {0, 2, 3}}};
  for (const auto& batch : batches) {
    const Input input = reals(batch.first);
    table.push_back({"batch_norm",
                     {input, six, six},
                     OP(batch_norm(x[0], {}, {},
                                   {.weight = x[1], .bias = x[2], .training = true, .eps = kEps})),
                     REF(channel_affine(standardized(x[0], batch.second), x))});
    table.push_back(
        {"batch_norm_eval",
         {input, six, six, six, reals({6}, 0.5, 2)},
         OP(batch_norm(x[0], x[3], x[4], {.weight = x[1], .bias = x[2], .eps = kEps})),
         REF(channel_affine(standardized(x[0], channels(x[3], x[0]), channels(x[4], x[0])), x))});
    table.push_back({"group_norm",
                     {input, six, six},
                     OP(group_norm(x[0], 2, x[1], x[2], kEps)),
                     REF(channel_affine(group_normalized(x[0], 2), x))});
  }
  table.push_back({"group_norm",
                   {reals({2, 6, 5})},
                   OP(group_norm(x[0], 3, {}, {}, kEps)),
                   REF(group_normalized(x[0], 3))});
  table.push_back({"group_norm", {reals({0, 6, 5})}, OP(group_norm(x[0], 3)), REF(x[0])});
  table.push_back({"instance_norm",
                   {reals({2, 6, 3, 5}), six, six},
                   OP(instance_norm(x[0], {.weight = x[1], .bias = x[2], .eps = kEps})),
                   REF(channel_affine(standardized(x[0], {2, 3}), x))});
  // So large that the composition is fused.
  table.push_back(
      {"batch_norm_large",
       {reals({2, 6, 1400}), six, six},
       OP(batch_norm(x[0], {}, {}, {.weight = x[1], .bias = x[2], .training = true, .eps = kEps})),
       REF(channel_affine(standardized(x[0], {0, 2}), x))});
  add_running_statistics(table);
}

}  // namespace tensel::test
