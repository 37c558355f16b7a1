// The elementwise functions that take several instructions, which are fused for large tensors.

#include <cmath>

#include "composed/common.h"

namespace tensel {

using namespace composed;

namespace {

bool is_bound(const std::optional<TensorOrScalar>& bound) {
  return bound && (bound->tensor() == nullptr || bound->tensor()->defined());
}

}  // namespace

Tensor clamp(const Tensor& x, const std::optional<TensorOrScalar>& min,
             const std::optional<TensorOrScalar>& max) {
  require<ValueError>(is_bound(min) || is_bound(max),
                      "clamp: at least one of min and max must be given");
  // Selects, where minimum and maximum would halve the gradient of a value that lies on a bound.
  const auto limit = [](const Tensor& value, const TensorOrScalar& bound, bool is_lower) {
    const DType dtype = result_type(value, bound);
    if (bound.tensor() == nullptr && is_integer(dtype))
      require_fits("clamp", bound.scalar(), dtype);
    Tensor limited = is_lower ? maximum(value, bound) : minimum(value, bound);
    if (!limited.requires_grad()) return limited;
    const Tensor is_inside = is_lower ? ge(value, bound) : le(value, bound);
    return where(is_inside, value, limited);
  };
  if (!is_bound(max)) return limit(x, *min, true);
  if (!is_bound(min)) return limit(x, *max, false);
  return fused_over(x, [&] { return limit(limit(x, *min, true), *max, false); });
}

Tensor isinf(const Tensor& x) {
  return planned([](const Tensor& values) { return abs(values) == INFINITY; }, x.detach());
}

Tensor isfinite(const Tensor& x) {
  return planned([](const Tensor& values) { return abs(values) < INFINITY; }, x.detach());
}

}  // namespace tensel
