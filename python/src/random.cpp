#include <tensel/autodiff.h>
#include <tensel/ops.h>
#include <tensel/tracing.h>

#include "bindings.h"

namespace tensel::python {
namespace {

#define TENSEL_RANDOM_KEYWORDS "generator=None, " TENSEL_FACTORY_KEYWORDS

template <Tensor (*sample)(const Shape&, const TensorOptions&)>
Tensor drawn(const Shape& shape, const OptionalGenerator& generator, OptionalDType dtype, Cpu,
             bool requires_grad) {
  return as_leaf(draw(generator, [&] { return sample(shape, options_for(dtype)); }), requires_grad);
}

template <Tensor (*sample)(const Tensor&, const TensorOptions&)>
Tensor drawn_like(const Tensor& x, const OptionalGenerator& generator, OptionalDType dtype, Cpu,
                  bool requires_grad) {
  return as_leaf(draw(generator, [&] { return sample(x, options_for(dtype)); }), requires_grad);
}

Tensor random_integers(int64_t low, int64_t high, const Shape& shape,
                       const OptionalGenerator& generator, OptionalDType dtype, Cpu,
                       bool requires_grad) {
  return as_leaf(draw(generator, [&] { return randint(low, high, shape, options_for(dtype)); }),
                 requires_grad);
}

Tensor normal(const Operand& mean, const Operand& deviation, const OptionalGenerator& generator) {
  if (!mean.tensor.defined() && !deviation.tensor.defined()) {
    throw TypeError("normal: needs a size when both mean and std are numbers");
  }
  const NoGrad no_grad;
  const Tensor both = add(mean, deviation);
  return addcmul(mean, draw(generator, [&] { return randn_like(both); }), deviation);
}

/// A negative seed counts from 2^64, as in PyTorch.
void set_seed(Scalar seed) { manual_seed(seed.to<uint64_t>()); }

/// Runs `action` with `generator` in place of the process's.
void with_state_of(const Generator& generator, FunctionRef<void()> action) {
  const GeneratorScope scope(generator.state);
  action();
}

void bind_generator(nb::module_& module) {
  nb::class_<Generator> type(module, "Generator", "A stream of random numbers of its own.");
  type.def(
      "__init__",
      [](Generator* self, nb::handle device) {
        known.device_type(device);
        const Untraced untraced;
        new (self) Generator{get_rng_state()};
        with_state_of(*self, [] { manual_seed(0); });
      },
      nb::arg("device") = "cpu",
      nb::sig("def __init__(self, device: _device | str = 'cpu') -> None"));
  type.def("__setstate__",
           [](Generator* self, const Tensor& state) { new (self) Generator{state}; });
  define_in(type, {
                      {"manual_seed(self, seed: _int) -> Generator",
                       [](nb::handle self, Scalar seed) {
                         with_state_of(nb::cast<const Generator&>(self), [&] { set_seed(seed); });
                         return nb::borrow(self);
                       },
                       "Restarts the stream from `seed`, and returns the generator."},
                      {"get_state|__getstate__(self)",
                       [](const Generator& self) { return self.state.clone(); },
                       "A copy of the seed and the counter."},
                      {"set_state(self, new_state) -> None",
                       [](const Generator& self, const Tensor& state) {
                         with_state_of(self, [&] { set_rng_state(state); });
                       },
                       "Continues from a state that `get_state` gave."},
                  });
}

}  // namespace

Tensor draw(const OptionalGenerator& generator, FunctionRef<Tensor()> sample) {
  if (!generator) return sample();
  Tensor result;
  with_state_of(*generator, [&] { result = sample(); });
  return result;
}

void bind_random(nb::module_& module) {
  bind_generator(module);
  define(
      kFunction,
      {
          {"manual_seed(seed: _int) -> None", set_seed, "Restarts the random numbers from `seed`."},
          {"get_rng_state()", get_rng_state, "A copy of the seed and the counter."},
          {"set_rng_state(new_state) -> None", set_rng_state,
           "Continues from a state that `get_rng_state` gave."},
          {"rand(*size, " TENSEL_RANDOM_KEYWORDS, drawn<rand>, "Uniform values in [0, 1)."},
          {"randn(*size, " TENSEL_RANDOM_KEYWORDS, drawn<randn>, "Standard normal values."},
          {"rand_like(input, *, " TENSEL_RANDOM_KEYWORDS, drawn_like<rand_like>,
           "`rand` in the shape and dtype of `input`."},
          {"randn_like(input, *, " TENSEL_RANDOM_KEYWORDS, drawn_like<randn_like>,
           "`randn` in the shape and dtype of `input`."},
          {"randint(low, high, size, *, " TENSEL_RANDOM_KEYWORDS, random_integers,
           "Uniform integers in [low, high)."},
          {"randint(high, size, *, " TENSEL_RANDOM_KEYWORDS,
           [](int64_t high, const Shape& shape, const OptionalGenerator& generator,
              OptionalDType dtype, Cpu cpu, bool requires_grad) {
             return random_integers(0, high, shape, generator, dtype, cpu, requires_grad);
           },
           "Uniform integers in [0, high)."},
          {"randperm(n, *, generator=None, dtype=None, device=None)",
           [](int64_t n, const OptionalGenerator& generator, OptionalDType dtype, Cpu) {
             return converted(draw(generator, [&] { return randperm(n); }), dtype);
           },
           "A random order of 0 to n - 1."},
          {"normal(mean, std, size, *, " TENSEL_RANDOM_KEYWORDS,
           [](double mean, double deviation, const Shape& shape, const OptionalGenerator& generator,
              OptionalDType dtype, Cpu, bool requires_grad) {
             const Tensor x = empty(shape, options_for(dtype));
             return as_leaf(draw(generator, [&] { return x.normal_(mean, deviation); }),
                            requires_grad);
           },
           "Normal values."},
          {"normal(mean, std=1.0, *, generator=None)", normal,
           "A normal value for each mean and deviation. It is not differentiable."},
      });
  define(kFunction | kMethod,
         {
             {"multinomial(input, num_samples, replacement=False, *, generator=None)",
              [](const Tensor& x, int64_t count, bool replacement,
                 const OptionalGenerator& generator) {
                return draw(generator, [&] { return multinomial(x, count, replacement); });
              },
              "Draws indices from each row of weights."},
             {"bernoulli(input, *, generator=None)",
              [](const Tensor& x, const OptionalGenerator& generator) {
                return draw(generator, [&] { return bernoulli(x); });
              },
              "1 with each given probability, and otherwise 0."},
         });
  define(
      kMethod,
      {
          {"uniform_(input, from_=0.0, to=1.0, *, generator=None)",
           [](const Tensor& x, double low, double high, const OptionalGenerator& generator) {
             return draw(generator, [&] { return x.uniform_(low, high); });
           },
           "Fills the tensor with uniform values in [from_, to)."},
          {"normal_(input, mean=0.0, std=1.0, *, generator=None)",
           [](const Tensor& x, double mean, double deviation, const OptionalGenerator& generator) {
             return draw(generator, [&] { return x.normal_(mean, deviation); });
           },
           "Fills the tensor with normal values."},
          {"bernoulli_(input, p=0.5, *, generator=None)",
           [](const Tensor& x, const Operand& p, const OptionalGenerator& generator) {
             const Tensor chances = p.tensor.defined() ? p.tensor : full({}, p.scalar, float32);
             return x.copy_(draw(generator, [&] { return bernoulli(chances.expand(x.shape())); }));
           },
           "Sets each element to 1 with probability `p`, and otherwise to 0."},
          {"random_(input, from_, to=None, *, generator=None)",
           [](const Tensor& x, int64_t first, OptionalInt end, const OptionalGenerator& generator) {
             return x.copy_(draw(generator, [&] {
               return randint(end ? first : 0, end.value_or(first), x.shape(), x.dtype());
             }));
           },
           "Fills the tensor with integers in [from_, to), or with one bound in [0, from_)."},
      });
}

}  // namespace tensel::python
