#include "onnx/export/formula.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace tensel::onnx::exporter {
namespace {

bool is_whole(double value) { return value == std::floor(value) && std::abs(value) < 0x1p53; }

Series values_of(const Term& term, std::span<const Series> variables) {
  Series values(variables[0].size(), 1);
  for (size_t i = 0; i < values.size(); ++i) {
    for (const size_t variable : term.variables) values[i] *= variables[variable][i];
    values[i] = term.factor * std::floor((values[i] + static_cast<double>(term.shift)) /
                                         static_cast<double>(term.divisor));
  }
  return values;
}

bool gives(const Formula& formula, const Series& target, std::span<const Series> variables,
           double tolerance) {
  Series sums(target.size(), formula.offset);
  for (const Term& term : formula.terms)
    std::ranges::transform(sums, values_of(term, variables), sums.begin(), std::plus{});
  return std::ranges::equal(sums, target, [&](double sum, double wanted) {
    const double value = formula.scale * std::pow(sum, formula.power);
    return std::abs(value - wanted) <= tolerance * std::abs(wanted);
  });
}

/// The products of variables, by rising degree.
std::vector<Term> products(size_t count, size_t most_degree) {
  std::vector<Term> all{{1}};
  for (size_t i = 0; i < all.size() && all[i].variables.size() < most_degree; ++i) {
    for (size_t next = i == 0 ? 0 : all[i].variables.back(); next < count; ++next) {
      all.push_back(all[i]);
      all.back().variables.push_back(next);
    }
  }
  all.erase(all.begin());
  return all;
}

/// The line through the two traces in which the term, whose factor is 1, is least and greatest.
Formula line_through(const Series& target, Term term, std::span<const Series> variables) {
  const Series x = values_of(term, variables);
  const auto low = std::ranges::min_element(x) - x.begin();
  const auto high = std::ranges::max_element(x) - x.begin();
  term.factor = (target[high] - target[low]) / (x[high] - x[low]);
  return {target[low] - term.factor * x[low], {term}};
}

bool fits_exactly(const Formula& formula, const Series& target, std::span<const Series> variables) {
  return is_whole(formula.offset) && std::ranges::all_of(formula.terms, is_whole, &Term::factor) &&
         gives(formula, target, variables, 0);
}

/// `known` plus a line in `unknown`, if that is the target.
std::optional<Formula> fit_rest(const Series& target, const Term& known, const Term& unknown,
                                std::span<const Series> variables) {
  Series rest = target;
  std::ranges::transform(rest, values_of(known, variables), rest.begin(), std::minus{});
  Formula formula = line_through(rest, unknown, variables);
  if (known.factor != 0) formula.terms.push_back(known);
  if (!fits_exactly(formula, target, variables)) return {};
  return formula;
}

}  // namespace

std::optional<Formula> fit_polynomial(const Series& target, std::span<const Series> variables) {
  for (size_t i = 0; i < variables.size(); ++i) {
    if (variables[i] == target) return Formula{0, {{1, {i}}}};
  }
  for (const Term& product : products(variables.size(), 3)) {
    if (auto formula = fit_rest(target, {}, product, variables)) return formula;
  }
  for (size_t first = 0; first < variables.size(); ++first) {
    for (const Term& second : products(variables.size(), 2)) {
      for (const double sign : {1, -1}) {
        if (auto formula = fit_rest(target, {sign, {first}}, second, variables)) return formula;
      }
    }
  }
  return {};
}

std::optional<Formula> fit_staircase(const Series& target, std::span<const Series> variables) {
  constexpr int64_t kLargestDivisor = 512;
  // The likeliest first: rounding down or up, and powers of two.
  for (const bool powers_of_two : {true, false}) {
    for (int64_t divisor = 2; divisor <= kLargestDivisor; ++divisor) {
      if (std::has_single_bit(static_cast<uint64_t>(divisor)) != powers_of_two) continue;
      const int64_t shifts = divisor <= 32 ? divisor : 2;
      for (int64_t i = 0; i < shifts; ++i) {
        for (size_t variable = 0; variable < variables.size(); ++variable) {
          const Term steps{1, {variable}, divisor, (divisor - i) % divisor};
          for (const double slope : {0, 1, -1}) {
            if (auto formula = fit_rest(target, {slope, {variable}}, steps, variables))
              return formula;
          }
        }
      }
    }
  }
  return {};
}

std::optional<Formula> fit_real(const Series& target, std::span<const Series> variables,
                                double tolerance) {
  for (const bool has_offset : {false, true}) {
    for (const Term& product : products(variables.size(), 3)) {
      for (const double power : {1.0, -1.0, 0.5, -0.5}) {
        const double scale = power != 1 && target[0] < 0 ? -1 : 1;
        Series base = target;
        for (double& value : base) value = std::pow(value * scale, 1 / power);
        Formula formula = line_through(base, product, variables);
        formula = {has_offset ? formula.offset : 0, formula.terms, false, power, scale};
        if (gives(formula, target, variables, tolerance)) return formula;
      }
    }
  }
  return {};
}

}  // namespace tensel::onnx::exporter
