#include <cmath>

#include "ops/table.h"

namespace tensel::test {
namespace {

Array reduced(const Array& losses, Reduction reduction) {
  if (reduction == Reduction::None) return losses;
  return fold(losses, {}, false, reduction == Reduction::Sum ? total : average);
}

#define OF_XY(...) [](double x, double y) -> double { return __VA_ARGS__; }

double huber(double d, double delta) {
  return std::abs(d) < delta ? d * d / 2 : delta * (std::abs(d) - delta / 2);
}

double binary(double p, double y, double positive_weight = 1) {
  return -positive_weight * y * std::log(p) - (1 - y) * std::log(1 - p);
}

void add_elementwise_losses(Table& table, const Shape& shape, Reduction r) {
  const Input any = reals(shape);
  const Input chance = reals(shape, 0.1, 0.9);
  const auto add = [&](const char* name, const Input& input, const Input& target,
                       Operation operation, double (*loss)(double, double)) {
    table.push_back(
        {name, {input, target}, std::move(operation), REF(reduced(each(x[0], x[1], loss), r))});
  };
  add("mse_loss", any, any, OP(mse_loss(x[0], x[1], r)), OF_XY((x - y) * (x - y)));
  add("l1_loss", any, any, OP(l1_loss(x[0], x[1], r)), OF_XY(std::abs(x - y)));
  add("huber_loss", any, any, OP(huber_loss(x[0], x[1], r, 1.5)), OF_XY(huber(x - y, 1.5)));
  add("smooth_l1_loss", any, any, OP(smooth_l1_loss(x[0], x[1], r, 0.5)),
      OF_XY(huber(x - y, 0.5) / 0.5));
  add("kl_div", any, chance, OP(kl_div(x[0], x[1], r)), OF_XY(y * (std::log(y) - x)));
  add("kl_div_log", any, any, OP(kl_div(x[0], x[1], r, true)), OF_XY(std::exp(y) * (y - x)));
  add("binary_cross_entropy", chance, chance,
      OP(binary_cross_entropy(x[0], x[1], {.reduction = r})), OF_XY(binary(x, y)));
  add("binary_cross_entropy_with_logits", any, chance,
      OP(binary_cross_entropy_with_logits(x[0], x[1], {.reduction = r})),
      OF_XY(binary(logistic(x), y)));
}

void add_weighted_losses(Table& table) {
  const Shape shape{3, 5};
  const Input chance = reals(shape, 0.1, 0.9);
  const Input weight = reals({5}, 0.5, 2);
  table.push_back(
      {"kl_div_batch_mean",
       {reals(shape), chance},
       OP(kl_div(x[0], x[1], Reduction::BatchMean)),
       REF(reduced(each(x[0], x[1], OF_XY(y * (std::log(y) - x) / 3)), Reduction::Sum))});
  table.push_back(
      {"binary_cross_entropy_weighted",
       {chance, chance, weight},
       OP(binary_cross_entropy(x[0], x[1], {.weight = x[2]})),
       REF(reduced(generate(shape, AT(x[2][i] * binary(x[0][i], x[1][i]))), Reduction::Mean))});
  table.push_back(
      {"binary_cross_entropy_with_logits_weighted",
       {reals(shape), chance, reals({3, 1}), weight},
       OP(binary_cross_entropy_with_logits(x[0], x[1], {.weight = x[2], .pos_weight = x[3]})),
       REF(reduced(generate(shape, AT(x[2][i] * binary(logistic(x[0][i]), x[1][i], x[3][i]))),
                   Reduction::Mean))});
}

struct Classification {
  Shape shape;
  Reduction reduction = Reduction::Mean;
  bool weighted = false;
  double smoothing = 0;
  int64_t ignore_index = -100;

  size_t class_dim() const { return shape.size() == 1 ? 0 : 1; }
  int64_t classes() const { return shape[class_dim()]; }
  Shape samples() const {
    Shape result = shape;
    result.erase(class_dim());
    return result;
  }

  /// `x` holds the input, the target and the class weights.
  Array loss(const Array& log_probabilities, const Arrays& x) const {
    const bool soft = x[1].shape == shape;
    const auto weight = [&](int64_t c) { return weighted ? x[2][{c}] : 1; };
    double count = 0;
    const Array losses = generate(samples(), [&](Index sample) {
      if (!soft && x[1].integer(sample) == ignore_index) return 0.0;
      count += soft ? 1 : weight(x[1].integer(sample));
      return sum_over({classes()}, [&](Index c) {
        Dims i = sample;
        i.insert(class_dim(), c[0]);
        const double target = soft ? x[1][i] : static_cast<double>(x[1].integer(sample) == c[0]);
        const double smoothed =
            target * (1 - smoothing) + smoothing / static_cast<double>(classes());
        return -weight(c[0]) * smoothed * log_probabilities[i];
      });
    });
    if (reduction != Reduction::Mean) return reduced(losses, reduction);
    return {{}, {total(losses.values) / count}};
  }

  Array loss_of_logits(const Arrays& x) const {
    const Dims dims{static_cast<int64_t>(class_dim())};
    return loss(each(x[0], fold(x[0], dims, true, log_sum_exp), std::minus<double>()), x);
  }

  CrossEntropyOptions options(const Tensors& x) const {
    return {weighted ? x[2] : Tensor(), ignore_index, reduction, smoothing};
  }
};

void add_classification_losses(Table& table) {
  const Classification rows[] = {
      {{5, 37}},
      {{7}},
      {{0, 3}, Reduction::Sum},
      {{6, 3}, Reduction::Mean, false, 0, 1},
      {{6, 3}, Reduction::Mean, true, 0.25, 1},
      {{2, 3, 2, 4}, Reduction::None, true},
      {{2, 3, 4}, Reduction::Sum, false, 0.25},
  };
  for (const Classification& c : rows) {
    const Input weight = reals({c.classes()}, 0.5, 2);
    const Input chances = reals(c.shape, 0.1, 0.9);
    const bool ignores = c.ignore_index >= 0;
    const Input indices = ignores ? listed({6}, {0, 1, 2, 2, 1, 0})
                                  : integers(c.samples(), 0, static_cast<double>(c.classes()));
    for (const Input& target : ignores ? std::vector{indices} : std::vector{indices, chances}) {
      table.push_back({"cross_entropy",
                       {reals(c.shape), target, weight},
                       OP(cross_entropy(x[0], x[1], c.options(x))),
                       REF(c.loss_of_logits(x))});
      table.push_back({"cross_entropy_from_probabilities",
                       {chances, target, weight},
                       OP(cross_entropy_from_probabilities(x[0], x[1], c.options(x))),
                       REF(c.loss(each(x[0], [](double p) { return std::log(p); }), x))});
    }
    if (c.smoothing > 0) continue;
    table.push_back({"nll_loss",
                     {reals(c.shape), indices, weight},
                     OP(nll_loss(x[0], x[1], {c.options(x).weight, c.ignore_index, c.reduction})),
                     REF(c.loss(x[0], x))});
  }
  const Classification by_row{.shape = {4, 19}, .reduction = Reduction::None};
  table.push_back({"cross_entropy_rows",
                   {reals(by_row.shape), listed({4}, {18, -100, 0, 7}, int32)},
                   OP(cross_entropy_rows(x[0], x[1])),
                   REF(by_row.loss_of_logits(x))});
}

}  // namespace

void add_loss_cases(Table& table) {
  add_elementwise_losses(table, {3, 37}, Reduction::Mean);
  add_elementwise_losses(table, {2, 3}, Reduction::None);
  add_elementwise_losses(table, {0, 3}, Reduction::Sum);
  add_elementwise_losses(table, {}, Reduction::Sum);
  add_weighted_losses(table);
  add_classification_losses(table);
}

}  // namespace tensel::test
