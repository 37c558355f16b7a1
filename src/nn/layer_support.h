#pragma once

#include <cmath>
#include <string>
#include <string_view>

#include "core/check.h"
#include "tensel/nn/init.h"
#include "tensel/nn/module.h"
#include "tensel/ops/creation.h"

namespace tensel::nn {

inline void require_at_least(std::string_view layer, std::string_view name, int64_t value,
                             int64_t least) {
  require<ValueError>(value >= least, "{}: {} must be at least {}, got {}", layer, name, least,
                      value);
}

inline void require_probability(std::string_view layer, std::string_view name, double value) {
  require<ValueError>(value >= 0 && value <= 1, "{}: {} must be in [0, 1], got {}", layer, name,
                      value);
}

inline void require_not_negative(std::string_view layer, std::string_view name, double value) {
  require<ValueError>(value >= 0, "{}: {} must not be negative, got {}", layer, name, value);
}

/// A flag as Python prints it.
inline std::string_view flag(bool value) { return value ? "True" : "False"; }

/// Adds `initial` as a parameter that is learned, or "none" if it is undefined.
inline void add_parameter(const Module& module, std::string name, const Tensor& initial) {
  module.set_parameter(std::move(name), initial.defined() ? initial.requires_grad_() : initial);
}

/// PyTorch's default for weights and biases: uniform within 1 / sqrt(fan).
inline Tensor default_uniform(const Shape& shape, int64_t fan) {
  const double bound = fan > 0 ? 1 / std::sqrt(static_cast<double>(fan)) : 0;
  return init::uniform_(empty(shape), -bound, bound);
}

/// Adds a "weight" of the layout [out, in, kernel...], and a "bias" if one is `wanted`.
inline void add_weight_and_bias(const Module& module, const Shape& weight_shape, int64_t bias_size,
                                bool wanted) {
  const int64_t fan_in =
      checked_numel(module.type_name(), weight_shape.slice(1, weight_shape.size()));
  add_parameter(module, "weight", default_uniform(weight_shape, fan_in));
  add_parameter(module, "bias", wanted ? default_uniform({bias_size}, fan_in) : Tensor());
}

/// A layer that only calls `function(x)`.
template <class F>
Layer stateless(std::string type_name, std::string settings, F function) {
  return {std::move(type_name), std::move(settings),
          [function](const Module&, const Tensor& x) { return function(x); }};
}

/// One value of at least `least` for each of `rank` spatial dimensions, from one or that many.
inline Dims per_dimension(std::string_view layer, std::string_view name, const IntList& values,
                          size_t rank, int64_t least) {
  require<ValueError>(values.size() == 1 || values.size() == rank,
                      "{}: {} must have one value, or one for each of {} dimensions, got {}", layer,
                      name, rank, values);
  for (const int64_t value : values) require_at_least(layer, name, value, least);
  return values.size() == rank ? Dims(values) : Dims::filled(rank, values[0]);
}

}  // namespace tensel::nn
