#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/table.h"

namespace tensel::test {
namespace {

#define OVER(...) [](const Tensor& x, const IntList& dims, bool keepdim) { return __VA_ARGS__; }
#define OF_V(...) [](const Values& v) -> double { return __VA_ARGS__; }

double product(const Values& v) {
  return std::accumulate(v.begin(), v.end(), 1.0, std::multiplies());
}
double smallest(const Values& v) { return *std::ranges::min_element(v); }
double zeros_in(const Values& v) { return static_cast<double>(std::ranges::count(v, 0.0)); }
double size_of(const Values& v) { return static_cast<double>(v.size()); }

Values magnitudes(Values v, double power = 1) {
  for (double& value : v) value = std::pow(std::abs(value), power);
  return v;
}

/// What a reduction needs of the values that it reduces.
enum class Needs : uint8_t { Nothing, One, Two };

struct Fold {
  const char* name;
  Tensor (*operation)(const Tensor&, const IntList&, bool);
  double (*reference)(const Values&);
  Needs needs = Needs::Nothing;
  Input input = {};
};

std::vector<Fold> folds() {
  return {
      {"sum", sum, total},
      {"sum", sum, total, Needs::Nothing, integers({}, -100, 100, int8)},
      {"mean", mean, average, Needs::One},
      {"prod", prod, product, Needs::Nothing, reals({}, 0.85, 1.15)},
      {"amax", amax, largest, Needs::One},
      {"amax", amax, largest, Needs::One, integers({}, -100, 100, int32)},
      {"amin", amin, smallest, Needs::One},
      {"any", any, OF_V(zeros_in(v) < size_of(v)), Needs::Nothing, integers({}, 0, 1.1, bool_)},
      {"all", all, OF_V(zeros_in(v) == 0), Needs::Nothing, integers({}, 0, 9)},
      {"var", OVER(var(x, dims, 1, keepdim)), OF_V(spread(v) * size_of(v) / (size_of(v) - 1)),
       Needs::Two},
      {"stddev", OVER(stddev(x, dims, 0, keepdim)), OF_V(std::sqrt(spread(v))), Needs::Two},
      {"logsumexp", logsumexp, log_sum_exp, Needs::One},
      {"norm_0", OVER(norm(relu(x), 0, dims, keepdim)),
       OF_V(std::ranges::count_if(v, [](double e) { return e > 0; }))},
      {"norm_1", OVER(norm(x, 1, dims, keepdim)), OF_V(total(magnitudes(v)))},
      {"norm_2", OVER(norm(x, 2, dims, keepdim)), OF_V(std::sqrt(total(magnitudes(v, 2))))},
      {"norm_3", OVER(norm(x, 3, dims, keepdim)), OF_V(std::cbrt(total(magnitudes(v, 3))))},
      {"norm_minus_1", OVER(norm(x, -1, dims, keepdim)), OF_V(1 / total(magnitudes(v, -1))),
       Needs::One, reals({}, 0.5, 2)},
      {"norm_inf", OVER(norm(x, INFINITY, dims, keepdim)), OF_V(largest(magnitudes(v))),
       Needs::One},
  };
}

void add_folds(Table& table) {
  struct Variant {
    Shape shape;
    Dims dims;
    bool keepdim;
    Needs offers = Needs::Two;
  };
  const Variant variants[] = {{{3, 37}, {}, false},
                              {{3, 37}, {1}, true},
                              {{5, 37}, {0}, false},
                              {{2, 3, 4, 5}, {0, 2}, false},
                              {{}, {}, false, Needs::One},
                              {{0, 3}, {1}, false},
                              {{2, 0}, {1}, false, Needs::Nothing}};
  for (const Variant& v : variants) {
    for (Fold f : folds()) {
      if (f.needs > v.offers) continue;
      f.input.shape = v.shape;
      table.push_back({f.name,
                       {f.input},
                       OP(f.operation(x[0], v.dims, v.keepdim)),
                       REF(fold(x[0], v.dims, v.keepdim, f.reference))});
    }
  }
  table.push_back({"count_nonzero",
                   {integers({3, 37}, 0, 3)},
                   OP(count_nonzero(x[0], -1)),
                   REF(fold(x[0], {1}, false, OF_V(size_of(v) - zeros_in(v))))});
  table.push_back({"sum_to_size",
                   {reals({2, 3, 5})},
                   OP(sum_to_size(x[0], {3, 1})),
                   REF(Array{{3, 1}, fold(x[0], {0, 2}, false, total).values})});
  table.push_back(
      {"argmax_flat",
       {reals({3, 37})},
       OP(Tensors{argmax(x[0]), argmin(x[0])}),
       REF(Arrays{fold(x[0], {}, false, OF_V(std::ranges::max_element(v) - v.begin())),
                  fold(x[0], {}, false, OF_V(std::ranges::min_element(v) - v.begin()))})});
}

/// The first `count` values of each line in order, and where they came from.
Arrays ordered(const Array& a, size_t dim, int64_t count, bool descending) {
  const auto order = [&](const Values& v) {
    Values places(v.size());
    std::iota(places.begin(), places.end(), 0.0);
    std::ranges::sort(places, {}, [&](double place) {
      return std::pair(v[static_cast<size_t>(place)] * (descending ? -1 : 1), place);
    });
    return places;
  };
  const Array indices = lines(a, dim, count, order);
  return {generate(indices.shape, AT(i.empty() ? a[i] : a[with(i, dim, indices.integer(i))])),
          indices};
}

Values running_sums(Values v) {
  std::partial_sum(v.begin(), v.end(), v.begin());
  return v;
}

Values running_products(Values v) {
  std::partial_sum(v.begin(), v.end(), v.begin(), std::multiplies());
  return v;
}

void add_line_cases(Table& table, const Shape& shape, int64_t dim) {
  const int64_t size = shape.empty() ? 1 : shape[dim];
  const auto log_shares = [=](const Array& a) {
    return each(a, fold(a, {dim}, true, log_sum_exp), [](double v, double sum) { return v - sum; });
  };
  table.push_back({"softmax",
                   {reals(shape)},
                   OP(softmax(x[0], dim)),
                   REF(each(log_shares(x[0]), [](double v) { return std::exp(v); }))});
  table.push_back(
      {"log_softmax", {reals(shape)}, OP(log_softmax(x[0], dim)), REF(log_shares(x[0]))});
  table.push_back({"cumprod",
                   {reals(shape, 0.7, 1.3)},
                   OP(cumprod(x[0], dim)),
                   REF(lines(x[0], dim, size, &running_products))});
  table.push_back({"normalize",
                   {reals(shape, 0.2, 2)},
                   OP(normalize(x[0], 2, dim)),
                   REF(each(x[0], fold(x[0], {dim}, true, OF_V(total(magnitudes(v, 2)))),
                            [](double v, double s) { return v / std::sqrt(s); }))});
  // The integers are full of ties.
  for (const Input& input : {reals(shape), integers(shape, 0, 4)}) {
    table.push_back(
        {"cumsum", {input}, OP(cumsum(x[0], dim)), REF(lines(x[0], dim, size, &running_sums))});
    table.push_back(
        {"sort", {input}, OP(both(sort(x[0], dim))), REF(ordered(x[0], dim, size, false))});
    table.push_back(
        {"argsort", {input}, OP(argsort(x[0], dim, true)), REF(ordered(x[0], dim, size, true)[1])});
    if (size == 0) continue;
    const int64_t k = (size + 1) / 2;
    table.push_back(
        {"topk", {input}, OP(both(topk(x[0], k, dim))), REF(ordered(x[0], dim, k, true))});
    table.push_back(
        {"max", {input}, OP(both(max(x[0], dim, true))), REF(ordered(x[0], dim, 1, true))});
    table.push_back(
        {"min", {input}, OP(both(min(x[0], dim, true))), REF(ordered(x[0], dim, 1, false))});
    table.push_back({"argmax",
                     {input},
                     OP(Tensors{argmax(x[0], dim, true), argmin(x[0], dim, true)}),
                     REF(Arrays{ordered(x[0], dim, 1, true)[1], ordered(x[0], dim, 1, false)[1]})});
  }
}

}  // namespace

void add_reduction_cases(Table& table) {
  add_folds(table);
  add_line_cases(table, {3, 37}, 1);
  add_line_cases(table, {2, 5, 19}, 1);
  add_line_cases(table, {}, 0);
  add_line_cases(table, {0, 3}, 1);
  add_line_cases(table, {2, 0}, 1);
  const Input with_zeros = listed({3, 3}, {2, 0, 3, 0, 0, 1.5, 1, 2, -1}, float64);
  table.push_back({"prod_of_zeros", {with_zeros}, OP(prod(x[0], 1)), REF(Array{{3}, {0, 0, -2}})});
  table.push_back({"cumprod_of_zeros",
                   {with_zeros},
                   OP(cumprod(x[0], 1)),
                   REF(lines(x[0], 1, 3, &running_products))});
}

}  // namespace tensel::test
