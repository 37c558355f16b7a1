// Holds the vector maths to the bounds in docs/accuracy.md, against the C library in long double.

#include <bit>
#include <numbers>
#include <random>

#include "backends/cpu/simd/random_bits.h"
#include "core/element.h"
#include "support/expect.h"
#include "support/simd_targets.h"
#include "tensel/tensel.h"

namespace tensel::test {
namespace {

using Real = long double;

struct Function {
  const char* name;
  Tensor (*apply)(const Tensor&);
  Real (*exact)(Real);
  double ulps;
  /// Where the result is about exp(-u), the rounding of u is magnified by u.
  Real (*magnification)(Real) = nullptr;
};

Real logistic(Real x) { return 1 / (1 + expl(-x)); }
Real gated(Real x, Real gate) { return gate == 0 ? 0 : x * gate; }
Real gelu_cubic(Real x) {
  return sqrtl(8 / std::numbers::pi_v<Real>) * (x + 0.044715L * x * x * x);
}

const Function kFunctions[] = {
    {"exp", exp, expl, 2},
    {"expm1", expm1, expm1l, 3},
    {"log", log, logl, 2},
    {"log2", log2, log2l, 3},
    {"log10", log10, log10l, 3},
    {"log1p", log1p, log1pl, 2},
    {"exp2", exp2, exp2l, 1},
    {"sqrt", sqrt, sqrtl, 0.5},
    {"rsqrt", rsqrt, [](Real x) { return 1 / sqrtl(x); }, 2},
    {"sin", sin, sinl, 4},
    {"cos", cos, cosl, 4},
    {"tan", tan, tanl, 6},
    {"asin", asin, asinl, 4},
    {"acos", acos, acosl, 4},
    {"atan", atan, atanl, 4},
    {"sinh", sinh, sinhl, 4},
    {"cosh", cosh, coshl, 4},
    {"tanh", tanh, tanhl, 4},
    {"asinh", asinh, asinhl, 4},
    {"acosh", acosh, acoshl, 4},
    {"atanh", atanh, atanhl, 4},
    {"erf", erf, erfl, 2},
    {"erfc", erfc, erfcl, 8},
    {"sigmoid", sigmoid, logistic, 4},
    {"silu", silu, [](Real x) { return gated(x, logistic(x)); }, 4},
    {"gelu", [](const Tensor& x) { return gelu(x); },
     [](Real x) { return gated(x, erfcl(-x / sqrtl(2)) / 2); }, 8},
    {"gelu_tanh", [](const Tensor& x) { return gelu(x, GeluApproximation::Tanh); },
     [](Real x) { return gated(x, logistic(gelu_cubic(x))); }, 4,
     [](Real x) { return std::max<Real>(1, -gelu_cubic(x)); }},
    {"pow", [](const Tensor& x) { return pow(x, 7.0); }, [](Real x) { return powl(x, 7); }, 1},
    {"pow_fraction", [](const Tensor& x) { return pow(x, -1.25); },
     [](Real x) { return powl(x, -1.25); }, 1},
};

/// Every binade, the ranges where functions bend or overflow, the zeros of sine and cosine, and the
/// special values.
template <class T>
std::vector<T> sample_points() {
  using Limits = std::numeric_limits<T>;
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  std::vector<T> points{0,
                        1,
                        Limits::infinity(),
                        Limits::quiet_NaN(),
                        Limits::max(),
                        Limits::min(),
                        Limits::denorm_min(),
                        1 - Limits::epsilon(),
                        1 + Limits::epsilon()};
  std::mt19937_64 random(1);
  for (int i = 0; i < 3000; ++i) {
    points.push_back(std::bit_cast<T>(static_cast<Bits>(random())));
    for (const double range : {1.5, 12.0, sizeof(T) == 4 ? 110.0 : 750.0})
      points.push_back(static_cast<T>(std::uniform_real_distribution(0.0, range)(random)));
    points.push_back(
        static_cast<T>(std::numbers::pi_v<Real> / 2 * (i * 7) * (1 + ldexpl(1, -(i % 50)))));
  }
  for (size_t i = 0, count = points.size(); i < count; ++i) points.push_back(-points[i]);
  return points;
}

template <class T>
double error_in_ulps(T actual, Real exact) {
  const auto rounded = static_cast<T>(exact);
  if (actual == rounded || (std::isnan(actual) && std::isnan(rounded))) return 0;
  if (!std::isfinite(actual) || !std::isfinite(rounded)) return INFINITY;
  using Limits = std::numeric_limits<T>;
  return static_cast<double>(
      fabsl(actual - exact) /
      std::max<Real>(ldexpl(Limits::epsilon(), std::max(ilogbl(exact), -20000)),
                     Limits::denorm_min()));
}

template <class T>
void check_functions() {
  const std::vector<T> points = sample_points<T>();
  const Tensor x = tensor(points);
  for (const Function& function : kFunctions) {
    std::vector<Real> exact;
    for (const T point : points) exact.push_back(function.exact(point));
    // In a product with a subnormal gate, the gate's lost digits show.
    const bool is_gated = std::string_view(function.name).find("lu") != std::string_view::npos;
    on_every_simd_target([&] {
      const std::vector<T> actual = function.apply(x).template to_vector<T>();
      double worst = 0;
      T where = 0;
      for (size_t i = 0; i < points.size(); ++i) {
        if (is_gated && fabsl(actual[i] - exact[i]) < std::numeric_limits<T>::min()) continue;
        const double error = error_in_ulps(actual[i], exact[i]) /
                             static_cast<double>(function.magnification != nullptr
                                                     ? function.magnification(points[i])
                                                     : 1);
        if (error <= worst) continue;
        worst = error;
        where = points[i];
      }
      EXPECT_LE(worst, function.ulps) << function.name << " at " << std::setprecision(17) << where;
    });
  }
}

TEST(Accuracy, Float32) { check_functions<float>(); }
TEST(Accuracy, Float64) { check_functions<double>(); }

TEST(Accuracy, Float32DivisionsAndAnglesMatchTheCLibrary) {
  const std::vector<float> points = sample_points<float>();
  std::vector<float> a;
  std::vector<float> b;
  for (size_t i = 0; i < points.size(); ++i) {
    // Each special value, a random one, and a near multiple, whose quotient is almost whole.
    for (const float other : {points[i % 9], -points[i % 7], points[i * 7919 % points.size()],
                              points[i] / static_cast<float>(i % 1000 + 1)}) {
      a.insert(a.end(), {points[i], other});
      b.insert(b.end(), {other, points[i]});
    }
  }
  const Tensor x = tensor(a);
  const Tensor y = tensor(b);
  on_every_simd_target([&] {
    const auto rests = fmod(x, y).to_vector<float>();
    const auto remainders = remainder(x, y).to_vector<float>();
    const auto quotients = floor_divide(x, y).to_vector<float>();
    const auto angles = atan2(x, y).to_vector<float>();
    for (size_t i = 0; i < a.size(); ++i) {
      const float rest = std::fmod(a[i], b[i]);
      const bool crosses = rest != 0 && (rest < 0) != (b[i] < 0);
      ASSERT_EQ(error_in_ulps(rests[i], rest), 0) << a[i] << ", " << b[i];
      ASSERT_TRUE(std::isnan(rest) || std::signbit(rests[i]) == std::signbit(rest));
      ASSERT_EQ(error_in_ulps(remainders[i], crosses ? rest + b[i] : rest), 0);
      const Real whole = roundl((Real{a[i]} - rest) / b[i]) - (crosses ? 1 : 0);
      ASSERT_TRUE(!(fabsl(whole) < 0x1p23) || quotients[i] == whole) << a[i] << ", " << b[i];
      ASSERT_LE(error_in_ulps(angles[i], atan2l(a[i], b[i])), 1) << a[i] << ", " << b[i];
    }
  });
}

TEST(Accuracy, VectorConversionsMatchScalarOnes) {
  const std::vector<float> points = sample_points<float>();
  std::vector<float> values = points;
  // Runs that all fit an int32, and ties between two float16 values.
  for (int i = -5000; i < 5000; ++i) values.push_back(static_cast<float>(i) * 1.5F);
  const Tensor x = tensor(values);
  on_every_simd_target([&] {
    const auto halves = x.to(float16).to(float32).to_vector<float>();
    for (size_t i = 0; i < values.size(); ++i)
      ASSERT_EQ(error_in_ulps(halves[i], Float16::from(values[i]).widen()), 0) << values[i];
    for (const DType dtype : {uint8, int8, int32, int64})
      EXPECT_TRUE(equal(x.to(dtype), x.to(float64).to(dtype))) << to_string(dtype);
  });
}

TEST(Accuracy, LogSoftmaxKeepsATinyLogProbability) {
  for (const int64_t n : {3, 100}) {
    const Tensor x = full({n, 4}, -25.0);
    x[1].fill_(0);
    const double expected = -static_cast<double>(n - 1) * std::exp(-25.0);
    for (const Tensor& rows : {x.t().contiguous(), x.t(), x.slice(1, 0, {}, 2).t()}) {
      EXPECT_TRUE(has_values(log_softmax(rows)[0][1], {expected}, {.rtol = 1e-5}));
      EXPECT_TRUE(has_values(cross_entropy(rows, ones({rows.size(0)}, int64)), {-expected},
                             {.rtol = 1e-5}));
    }
  }
}

TEST(Accuracy, LongSumsAlongEachAxis) {
  const Tensor x = full({1 << 22, 3}, 0.1F);
  const double expected = double{0.1F} * (1 << 22);
  EXPECT_TRUE(has_values(x.sum(0), {expected, expected, expected}, {.rtol = 1e-6}));
  EXPECT_TRUE(
      has_values(x.t().contiguous().sum(1), {expected, expected, expected}, {.rtol = 1e-6}));
}

TEST(Accuracy, PowersOfTenHaveWholeLogarithms) {
  for (const auto& [dtype, reach] : {std::pair(float32, 37), {float64, 307}}) {
    std::vector<double> powers;
    for (int exponent = -reach; exponent <= reach; ++exponent)
      powers.push_back(std::stod("1e" + std::to_string(exponent)));
    on_every_simd_target([&] {
      EXPECT_TRUE(equal(log10(tensor(powers, dtype)), arange(-reach, reach + 1, 1, dtype)));
    });
  }
}

// The known answer for a zero key and counter is from the Random123 library of D. E. Shaw Research.
TEST(Random, ThreefryGivesThePublishedWords) {
  on_every_simd_target([] {
    std::array<uint32_t, cpu::kRandomBlock> words{};
    cpu::find_random_loop()({0, 0}, 0, words.data());
    EXPECT_EQ(words[0], 0x6B200159);
    EXPECT_EQ(words[cpu::kRandomBlock / 2], 0x99BA4EFE);
    cpu::find_random_loop()({UINT32_MAX, UINT32_MAX}, UINT64_MAX - 63, words.data());
    EXPECT_EQ(words[63], 0x1CB996FC);
    EXPECT_EQ(words[127], 0xBB002BE7);
  });
}

TEST(Random, StreamsAreTheSameOnEveryTarget) {
  manual_seed(3);
  const Tensor expected = rand({1000});
  on_every_simd_target([&] {
    manual_seed(3);
    EXPECT_TRUE(matches(rand({1000}), expected));
  });
}

}  // namespace
}  // namespace tensel::test
