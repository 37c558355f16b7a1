#include "ops/table.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <random>

#include "support/expect.h"
#include "support/simd_targets.h"
#include "tensel/compile.h"

namespace tensel::test {
namespace {

const Table& whole_table() {
  static const Table table = [] {
    Table cases;
    for (const auto add : {add_elementwise_cases, add_reduction_cases, add_view_cases,
                           add_movement_cases, add_product_cases, add_convolution_cases,
                           add_normalization_cases, add_loss_cases, add_sequence_cases}) {
      add(cases);
    }
    std::map<std::string, int> seen;
    for (Case& c : cases) c.name += "_" + std::to_string(seen[c.name]++);
    return cases;
  }();
  return table;
}

Array draw(const Input& input, uint64_t seed) {
  if (!input.listed.empty()) return {input.shape, input.listed};
  std::mt19937_64 engine(seed);
  return generate(input.shape, [&](Index) {
    const double unit = static_cast<double>(engine() >> 11) * 0x1p-53;
    const double value = input.low + unit * (input.high - input.low);
    return is_floating_point(input.dtype) ? value : std::floor(value);
  });
}

Tensor to_tensor(const Array& array, DType dtype) {
  return tensor(array.values, array.shape, dtype);
}

/// Multiples of 1/16 that are not 0, which every dtype holds exactly.
Tensor probe_like(const Tensor& like, uint64_t seed) {
  const Array steps = draw(integers(like.shape(), -8, 8), seed);
  return to_tensor(each(steps, [](double k) { return (2 * k + 1) / 16; }), like.dtype());
}

bool is_real(const Tensor& x) { return is_floating_point(x.dtype()); }

Tensors with_reals(Tensors tensors, FunctionRef<Tensor(const Tensor&)> change) {
  for (Tensor& x : tensors) {
    if (is_real(x)) x = change(x);
  }
  return tensors;
}

Tensors as_dtype(const Tensors& tensors, DType dtype) {
  return with_reals(tensors, [&](const Tensor& x) { return x.to(dtype); });
}

Tensors as_leaves(const Tensors& tensors) {
  return with_reals(tensors, [](const Tensor& x) { return x.detach().requires_grad_(); });
}

/// One upstream gradient for each output.
Tensors probes_for(const Tensors& outputs, uint64_t seed = 100) {
  Tensors probes;
  for (const Tensor& y : outputs) probes.push_back(is_real(y) ? probe_like(y, seed++) : y);
  return probes;
}

/// One for each input: zeros for an input that nothing differentiable depends on.
Tensors gradients(const Tensors& outputs, const Tensors& inputs, const Tensors& upstream,
                  bool create_graph = false) {
  GradOptions options{.create_graph = create_graph, .allow_unused = true};
  Tensors roots;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i].requires_grad()) continue;
    roots.push_back(outputs[i]);
    options.grad_outputs.push_back(upstream[i]);
  }
  Tensors result;
  for (const Tensor& x : inputs) result.push_back(zeros(x.shape(), x.dtype()));
  Tensors leaves = inputs;
  std::erase_if(leaves, [](const Tensor& x) { return !x.requires_grad(); });
  if (roots.empty()) return result;
  const Tensors found = grad(roots, leaves, options);
  for (size_t i = 0, next = 0; i < inputs.size(); ++i) {
    if (inputs[i].requires_grad() && found[next++].defined()) result[i] = found[next - 1];
  }
  return result;
}

/// The outputs, followed by the gradients if any input requires one.
Tensors evaluate(const Operation& operation, const Tensors& inputs) {
  Tensors results = operation(inputs);
  if (std::ranges::any_of(inputs, &Tensor::requires_grad)) {
    const Tensors more = gradients(results, inputs, probes_for(results));
    results.insert(results.end(), more.begin(), more.end());
  }
  return results;
}

/// A few roundings of the dtype, at the scale of the largest value or of the inputs. The errors of
/// `terms` rounded values that are summed grow as their square root, however much they cancel.
Tolerance tolerance_for(DType dtype, const Values& expected, int64_t terms = 1) {
  if (!is_floating_point(dtype)) return {};
  const double unit = dtype == float64   ? 1e-12
                      : dtype == float32 ? 3e-6
                      : dtype == float16 ? 3e-3
                                         : 2.4e-2;
  double scale = std::sqrt(terms);
  for (const double value : expected) {
    if (std::isfinite(value)) scale = std::max(scale, std::abs(value));
  }
  return {.atol = unit * scale};
}

void expect_same(const Tensors& actual, const Tensors& expected, DType real_dtype) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    SCOPED_TRACE("result " + std::to_string(i));
    const Values values = expected[i].to_vector<double>();
    EXPECT_EQ(actual[i].shape(), expected[i].shape());
    EXPECT_EQ(actual[i].dtype(), is_real(expected[i]) ? real_dtype : expected[i].dtype());
    // The gradient of a broadcast input sums terms that were each rounded to 16 bits.
    const bool narrow = element_size(real_dtype) == 2;
    const int64_t terms =
        narrow ? expected[0].numel() / std::max<int64_t>(expected[i].numel(), 1) : 1;
    const Tolerance tolerance =
        tolerance_for(actual[i].dtype(), values, std::max<int64_t>(terms, 1));
    EXPECT_TRUE(has_values(actual[i], values, tolerance));
  }
}

double inner_product(const Tensor& a, const Tensor& b) {
  const Values left = a.to_vector<double>();
  const Values right = b.to_vector<double>();
  double result = 0;
  for (size_t i = 0; i < left.size(); ++i) result += left[i] * right.at(i);
  return result;
}

/// Compares each input's gradient with central differences along two random directions.
void expect_gradient_by_differences(const Operation& operation, const Tensors& point) {
  constexpr double kStep = 1e-6;
  const Tensors inputs = as_leaves(point);
  const Tensors outputs = operation(inputs);
  const Tensors upstream = probes_for(outputs);
  const Tensors analytic = gradients(outputs, inputs, upstream);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!is_real(inputs[i])) continue;
    ASSERT_EQ(analytic[i].shape(), inputs[i].shape());
    for (const uint64_t seed : {200, 300}) {
      const Tensor direction = to_tensor(draw(reals(inputs[i].shape(), -1, 1), seed + i), float64);
      const auto weighted_sum_at = [&](double step) {
        Tensors moved = point;
        moved[i] = point[i] + direction * step;
        const Tensors results = operation(as_leaves(moved));
        double result = 0;
        for (size_t k = 0; k < results.size(); ++k) {
          if (is_real(results[k])) result += inner_product(results[k], upstream[k]);
        }
        return result;
      };
      const double numeric = (weighted_sum_at(kStep) - weighted_sum_at(-kStep)) / (2 * kStep);
      EXPECT_NEAR(inner_product(analytic[i], direction), numeric, 1e-6 * (1 + std::abs(numeric)))
          << "input " << i;
    }
  }
}

struct Layout {
  const char* name;
  /// Given a tensor that has dimensions and elements.
  Tensor (*apply)(const Tensor&);
};

const Layout kLayouts[] = {
    {"column-major",
     [](const Tensor& x) {
       Dims order;
       for (int64_t dim = x.dim() - 1; dim >= 0; --dim) order.push_back(dim);
       return x.permute(order).contiguous().permute(order);
     }},
    {"channels-last",
     [](const Tensor& x) {
       return x.dim() < 3 ? x : movedim(movedim(x, 1, -1).contiguous(), -1, 1);
     }},
    {"stepped", [](const Tensor& x) { return stack({ones_like(x), x}, -1).select(-1, 1); }},
    {"padded rows",
     [](const Tensor& x) { return constant_pad(x, {1, 2}, 1).narrow(-1, 1, x.size(-1)); }},
    {"negative",
     [](const Tensor& x) {
       const auto reversed = [](Tensor view) {
         for (int64_t dim = 0; dim < view.dim(); ++dim) view = view.slice(dim, {}, {}, -1);
         return view;
       };
       return reversed(reversed(x).contiguous());
     }},
    {"broadcast first", [](const Tensor& x) { return x.narrow(0, 0, 1).expand(x.shape()); }},
    {"broadcast last", [](const Tensor& x) { return x.narrow(-1, 0, 1).expand(x.shape()); }},
};

class EveryOperation : public ::testing::TestWithParam<size_t> {
 protected:
  Arrays arrays(uint64_t seed = 0) const {
    Arrays result;
    for (const Input& input : case_.inputs) result.push_back(draw(input, seed++));
    return result;
  }

  /// Without history.
  Tensors inputs(DType real_dtype, uint64_t seed = 0) const {
    Tensors result;
    for (const Array& array : arrays(seed)) {
      const DType dtype = case_.inputs[result.size()].dtype;
      result.push_back(to_tensor(array, dtype == float64 ? real_dtype : dtype));
    }
    return result;
  }

  /// Listed inputs are not broadcast, which would change their values.
  Tensors inputs_in(const Layout& layout, DType real_dtype, uint64_t seed = 0) const {
    Tensors result = inputs(real_dtype, seed);
    const bool broadcasts = std::string_view(layout.name).starts_with("broadcast");
    for (size_t i = 0; i < result.size(); ++i) {
      if (broadcasts && !case_.inputs[i].listed.empty()) continue;
      if (result[i].dim() > 0 && result[i].numel() > 0) result[i] = layout.apply(result[i]);
    }
    return result;
  }

  Tensors differentiable(const Tensors& tensors) const {
    return case_.limit == Limit::NoGradient ? tensors : as_leaves(tensors);
  }

  Tensors run(const Tensors& tensors) const {
    return evaluate(case_.operation, differentiable(tensors));
  }

  void check_values() const {
    const Arrays expected = case_.reference(arrays());
    on_every_simd_target([&] {
      const Tensors actual = case_.operation(inputs(float64));
      ASSERT_EQ(actual.size(), expected.size());
      for (size_t i = 0; i < actual.size(); ++i) {
        const Values& values = expected[i].values;
        EXPECT_EQ(actual[i].shape(), expected[i].shape) << "result " << i;
        EXPECT_TRUE(has_values(actual[i], values, tolerance_for(actual[i].dtype(), values)))
            << "result " << i;
      }
    });
  }

  void check_derivatives() const {
    if (case_.limit == Limit::NoGradient) return;
    Tensors point = inputs(float64);
    expect_gradient_by_differences(case_.operation, point);
    if (case_.limit == Limit::NoSecondDerivative) return;
    SCOPED_TRACE("second derivative");
    // The gradient is itself a function, of the inputs and of the upstream gradients.
    const auto count = std::ssize(point);
    for (const Tensor& probe : probes_for(case_.operation(point), 400)) point.push_back(probe);
    const auto gradient = [&](const Tensors& all) {
      const Tensors x(all.begin(), all.begin() + count);
      return gradients(case_.operation(x), x, {all.begin() + count, all.end()}, true);
    };
    expect_gradient_by_differences(gradient, point);
  }

  void check_narrow_floats() const {
    for (const DType dtype : {float32, float16, bfloat16}) {
      SCOPED_TRACE(std::string(to_string(dtype)));
      const Tensors narrow = inputs(dtype);
      const Tensors expected = run(as_dtype(narrow, float64));
      on_every_simd_target([&] { expect_same(run(narrow), expected, dtype); });
    }
  }

  void check_layouts() const {
    for (const Layout& layout : kLayouts) {
      SCOPED_TRACE(layout.name);
      const Tensors strided = inputs_in(layout, float64);
      Tensors dense;
      for (const Tensor& x : strided) {
        dense.push_back(tensor(x.to_vector<double>(), x.shape(), x.dtype()));
      }
      const Tensors expected = run(dense);
      on_every_simd_target([&] { expect_same(run(strided), expected, float64); });
    }
  }

  /// Each plan runs a second time, on values that it was not traced with.
  void check_plans(bool optimize, DType dtype, FunctionRef<Tensors(uint64_t)> make_inputs) const {
    SCOPED_TRACE(std::string(optimize ? "optimized " : "plain ") + std::string(to_string(dtype)));
    const CompileOptions options{.optimize = optimize};
    const auto forward =
        compile([&](const Tensors& x) -> Tensors { return case_.operation(x); }, options);
    const auto whole =
        compile([&](const Tensors& x) { return evaluate(case_.operation, x); }, options);
    for (const uint64_t seed : {0, 50}) {
      const Tensors x = make_inputs(seed);
      expect_same(forward(x), case_.operation(x), dtype);
      const Tensors expected = run(x);
      {
        SCOPED_TRACE("gradient inside the plan");
        expect_same(whole(differentiable(x)), expected, dtype);
      }
      SCOPED_TRACE("gradient through the plan");
      expect_same(evaluate(forward, differentiable(x)), expected, dtype);
    }
    EXPECT_EQ(whole.trace_count(), 1);
  }

  void check_compiled() const {
    if (case_.limit == Limit::NoTracing) {
      const auto compiled =
          compile([&](const Tensors& x) -> Tensors { return case_.operation(x); });
      EXPECT_THROW(compiled(inputs(float64)), TraceError);
      return;
    }
    const auto dense = [&](bool optimize, DType dtype) {
      check_plans(optimize, dtype, [&](uint64_t seed) { return inputs(dtype, seed); });
    };
    dense(false, float64);
    dense(true, float64);
    dense(true, bfloat16);
    on_every_simd_target([&] { dense(true, float32); });
    for (const Layout& layout : kLayouts) {
      SCOPED_TRACE(layout.name);
      check_plans(true, float64, [&](uint64_t seed) { return inputs_in(layout, float64, seed); });
    }
  }

 private:
  const Case& case_ = whole_table()[GetParam()];
};

TEST_P(EveryOperation, MatchesItsReference) { check_values(); }
TEST_P(EveryOperation, MatchesFiniteDifferences) { check_derivatives(); }
TEST_P(EveryOperation, NarrowFloatsMatchFloat64) { check_narrow_floats(); }
TEST_P(EveryOperation, StridedMatchesContiguous) { check_layouts(); }
TEST_P(EveryOperation, CompiledMatchesEager) { check_compiled(); }

INSTANTIATE_TEST_SUITE_P(Table, EveryOperation, ::testing::Range<size_t>(0, whole_table().size()),
                         [](const auto& row) { return whole_table()[row.param].name; });

}  // namespace
}  // namespace tensel::test
