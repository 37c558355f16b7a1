#include <bit>
#include <string>
#include <utility>

#include "composed/common.h"
#include "tensel/tracing.h"

namespace tensel {

using namespace composed;

namespace {

/// `x`, once `condition` is found to hold everywhere; otherwise a ValueError. In a trace, the
/// check is an operation that `x` depends on, so a plan makes it on every run.
Tensor provided(const Tensor& condition, std::string message, const Tensor& x) {
  if (!is_tracing() && current_observer() == nullptr) {
    if (!all(condition).item<bool>()) throw ValueError(message);
    return x;
  }
  const auto check = [message = std::move(message)](auto holds) {
    if (holds == 0) throw ValueError(message);
    return holds;
  };
  return announced(x * map(all(condition).to(x.dtype()), check), "identity", x);
}

/// For each of `draws` [..., S], how many of the ascending `bounds` [..., C] are not above it: a
/// binary search of all draws at once.
Tensor count_not_above(const Tensor& bounds, const Tensor& draws) {
  const int64_t size = bounds.size(-1);
  Tensor count = zeros(draws.shape(), {int64, draws.device()});
  for (auto step = std::bit_floor(static_cast<uint64_t>(size)); step > 0; step /= 2) {
    const Tensor candidate = minimum(count + step, size);
    count = where(gather(bounds, -1, candidate - 1) <= draws, candidate, count);
  }
  return count;
}

}  // namespace

Tensor multinomial(const Tensor& weights, int64_t num_samples, bool replacement) {
  require_floating("multinomial", weights);
  require<ShapeError>((weights.dim() == 1 || weights.dim() == 2) && weights.size(-1) > 0,
                      "multinomial: weights must be [C] or [N, C] with C > 0, got {}",
                      weights.shape());
  require<ValueError>(num_samples > 0, "multinomial: num_samples must be positive, got {}",
                      num_samples);
  require<ValueError>(replacement || num_samples <= weights.size(-1),
                      "multinomial: cannot draw {} of {} classes without replacement", num_samples,
                      weights.size(-1));
  Tensor mass = weights.detach().to(float64);
  mass = provided((mass >= 0) & isfinite(mass),
                  "multinomial: weights must be finite and not negative", mass);
  const int64_t needed = replacement ? 1 : num_samples;
  mass = provided(sum(mass > 0, -1) >= needed,
                  fmt::format("multinomial: each row needs at least {} positive weights", needed),
                  mass / amax(mass, -1, true));
  if (!replacement) {
    // The order in which exponential clocks of these rates ring.
    return topk(mass / -log(rand(mass.shape(), options_of(mass))), num_samples).indices;
  }
  const Tensor totals = cumsum(mass, -1);
  Shape shape = mass.shape();
  shape.back() = num_samples;
  return count_not_above(totals / totals.slice(-1, -1), rand(shape, options_of(mass)));
}

Tensor bernoulli(const Tensor& probabilities) {
  require_floating("bernoulli", probabilities);
  const Tensor p = widened(probabilities.detach());
  const Tensor checked =
      provided((p >= 0) & (p <= 1), "bernoulli: probabilities must be in [0, 1]", p);
  return (rand(p.shape(), options_of(p)) < checked).to(probabilities.dtype());
}

}  // namespace tensel
