#include "ops/random.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "core/check.h"
#include "core/element.h"
#include "ops/apply.h"
#include "ops/tracer.h"
#include "tensel/ops/creation.h"
#include "tensel/ops/elementwise.h"
#include "tensel/ops/generator.h"
#include "tensel/ops/random.h"

namespace tensel {
namespace {

std::atomic<int64_t> process_seed = 0;
std::atomic<int64_t> process_counter = 0;
constinit thread_local const GeneratorScope* innermost_generator = nullptr;

void require_state(std::string_view operation, const Tensor& state) {
  require<ValueError>(state.dtype() == int64 && state.shape() == Shape{2},
                      "{}: the state must be int64 of shape [2], got {} of shape {}", operation,
                      state.dtype(), state.shape());
}

/// The generator under a trace: that of a scope inside it, or else the trace's own.
Tensor traced_state(Tracer& tracer, int64_t draws, bool is_set, Device device = {}) {
  if (const Tensor* scoped = GeneratorScope::state_under(&tracer)) return *scoped;
  TracedGenerator& generator = tracer.generator();
  if (!generator.state.defined()) {
    generator.state = make_tensor(contiguous_layout(int64, {2}),
                                  tracer.add_placeholder(device.backend(), sizeof(RandomState)));
  }
  generator.draws += draws;
  generator.is_set = generator.is_set || is_set;
  return generator.state;
}

/// The memory of a scope's state, which is about to change. Null if there is no scope.
int64_t* scoped_state() {
  const Tensor* state = GeneratorScope::state_under(nullptr);
  if (state == nullptr) return nullptr;
  state->impl()->storage->mark_written();
  return reinterpret_cast<int64_t*>(state->impl()->data());
}

Tensor tensor_of(const RandomState& state) {
  return copy_from_host(state.data(), state.size(), int64, {2});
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

GeneratorScope::GeneratorScope(const Tensor& state)
    : tracer_(current_tracer()), outer_(innermost_generator) {
  require_state("GeneratorScope", state);
  require<ValueError>(state.is_contiguous() && state.is_writable() && state.device() == Device(),
                      "GeneratorScope: the state must be contiguous, writable and on the CPU");
  if (tracer_ == nullptr) require_value(*impl_of(state).storage);
  state_ = state.detach();
  innermost_generator = this;
}

GeneratorScope::~GeneratorScope() { innermost_generator = outer_; }

const Tensor* GeneratorScope::state_under(const Tracer* tracer) {
  const GeneratorScope* scope = innermost_generator;
  while (scope != nullptr && scope->tracer_ != tracer) scope = scope->outer_;
  return scope != nullptr ? &scope->state_ : nullptr;
}

RandomState reserve_draws(int64_t count) {
  int64_t* scoped = scoped_state();
  if (scoped == nullptr) return {process_seed, process_counter.fetch_add(count)};
  const auto advanced = static_cast<uint64_t>(scoped[1]) + static_cast<uint64_t>(count);
  return {scoped[0], std::exchange(scoped[1], static_cast<int64_t>(advanced))};
}

void set_random_state(const RandomState& state) {
  if (int64_t* scoped = scoped_state()) {
    std::ranges::copy(state, scoped);
  } else {
    process_seed = state[0];
    process_counter = state[1];
  }
}

Tensor next_random_key(Device device) {
  Tracer* tracer = current_tracer();
  if (tracer == nullptr) return tensor_of(reserve_draws(1)).to(device);
  const Tensor state = traced_state(*tracer, 1, false, device);
  Tensor key = state.clone();
  state.narrow(0, 1, 1).add_(1);
  return key.to(device);
}

void manual_seed(uint64_t seed) { set_rng_state(tensor_of({static_cast<int64_t>(seed), 0})); }

Tensor get_rng_state() {
  Tracer* tracer = current_tracer();
  return tracer != nullptr ? traced_state(*tracer, 0, false).clone() : tensor_of(reserve_draws(0));
}

void set_rng_state(const Tensor& state) {
  require_state("set_rng_state", state);
  if (Tracer* tracer = current_tracer()) {
    traced_state(*tracer, 0, true).copy_(state);
    return;
  }
  RandomState values{};
  state.copy_to_host(values.data(), int64);
  set_random_state(values);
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
  return place(call(prim::Random{shape, compute_dtype(dtype), prim::Distribution::Normal},
                    next_random_key()),
               dtype, options);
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

Tensor randperm(int64_t n) {
  return call(prim::Random{{n}, int64, prim::Distribution::Permutation}, next_random_key());
}

}  // namespace tensel
