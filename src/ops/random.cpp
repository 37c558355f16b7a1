#include "ops/random.h"

#include <mutex>

#include "core/check.h"
#include "core/element.h"
#include "ops/apply.h"
#include "tensel/ops/creation.h"
#include "tensel/ops/elementwise.h"
#include "tensel/ops/random.h"
#include "tensel/ops/reduction.h"
#include "tensel/tracing.h"

namespace tensel {
namespace {

struct Generator {
  std::array<int64_t, 2> seed_and_counter{};
  Tensor state = from_blob(seed_and_counter.data(), {2});
  Tensor counter = state.detach().narrow(0, 1, 1).detach();
  std::mutex mutex;
};

Generator& generator() {
  static auto* const instance = [] {
    const Untraced untraced;
    return new Generator;
  }();
  return *instance;
}

DType floating_dtype(std::string_view operation, const TensorOptions& options) {
  const DType dtype = options.dtype.value_or(float32);
  require<TypeError>(is_floating_point(dtype), "{}: the dtype must be floating-point, got {}",
                     operation, dtype);
  return dtype;
}

Tensor uniform(const Shape& shape, DType dtype) {
  return call(prim::Random{shape, dtype}, next_random_key());
}

Tensor place(const Tensor& values, DType dtype, const TensorOptions& options) {
  return values.to(dtype).to(options.device.value_or(Device()));
}

TensorOptions options_like(const Tensor& like, const TensorOptions& options) {
  return {options.dtype.value_or(like.dtype()), options.device.value_or(like.device())};
}

}  // namespace

Tensor next_random_key() {
  Generator& source = generator();
  const std::lock_guard lock(source.mutex);
  Tensor key = source.state.clone();
  source.counter.add_(1);
  return key;
}

void manual_seed(uint64_t seed) { set_rng_state(tensor({static_cast<int64_t>(seed), int64_t{0}})); }

Tensor get_rng_state() {
  const std::lock_guard lock(generator().mutex);
  return generator().state.clone();
}

void set_rng_state(const Tensor& state) {
  require<ValueError>(state.dtype() == int64 && state.shape() == Shape{2},
                      "set_rng_state: the state must be int64 of shape [2], got {} of shape {}",
                      state.dtype(), state.shape());
  const std::lock_guard lock(generator().mutex);
  generator().state.copy_(state);
}

Tensor rand(const Shape& shape, const TensorOptions& options) {
  const DType dtype = floating_dtype("rand", options);
  Tensor values = uniform(shape, compute_dtype(dtype));
  if (is_half(dtype)) {
    // Rounding to the narrow type could give 1.
    const double levels = dtype == float16 ? 2048 : 256;
    values = floor(values * levels) / levels;
  }
  return place(values, dtype, options);
}

Tensor randn(const Shape& shape, const TensorOptions& options) {
  const DType dtype = floating_dtype("randn", options);
  return place(call(prim::Random{shape, compute_dtype(dtype), true}, next_random_key()), dtype,
               options);
}

Tensor rand_like(const Tensor& like, const TensorOptions& options) {
  return rand(like.shape(), options_like(like, options));
}
Tensor randn_like(const Tensor& like, const TensorOptions& options) {
  return randn(like.shape(), options_like(like, options));
}

Tensor randint(int64_t low, int64_t high, const Shape& shape, const TensorOptions& options) {
  const uint64_t span = static_cast<uint64_t>(high) - static_cast<uint64_t>(low);
  require<ValueError>(low < high && span <= uint64_t{1} << 53,
                      "randint: [low, high) must hold from 1 to 2^53 values, got [{}, {})", low,
                      high);
  const DType dtype = options.dtype.value_or(int64);
  require<ValueError>(fits(low, dtype) && fits(high - 1, dtype), "randint: {} cannot hold [{}, {})",
                      dtype, low, high);
  return place((uniform(shape, float64) * span).to(int64) + low, dtype, options);
}

Tensor randperm(int64_t n) { return argsort(uniform({n}, float64)); }

}  // namespace tensel
