#include <tensel/ops.h>

#include "bindings.h"

namespace tensel::python {
namespace {

#define TENSEL_PAIR " -> ValuesAndIndices"

using Reduce = Tensor (*)(const Tensor&, const IntList&, bool);

template <Reduce reduce>
Tensor over(const Tensor& x, const Axes& dims, bool keepdim) {
  return reduce(x, dims, keepdim);
}

template <Reduce reduce>
Tensor in_dtype(const Tensor& x, const Axes& dims, bool keepdim, OptionalDType dtype) {
  return converted(reduce(converted(x, dtype), dims, keepdim), dtype);
}

/// Unlike other reductions, these read an empty list as no dimension at all.
template <Reduce reduce>
Tensor logical(const Tensor& x, const std::optional<IntList>& dims, bool keepdim) {
  return dims && dims->empty() ? ne(x, 0) : reduce(x, dims.value_or(IntList{}), keepdim);
}

template <Tensor (*scan)(const Tensor&, int64_t)>
Tensor along(const Tensor& x, int64_t dim, OptionalDType dtype) {
  return converted(scan(converted(x, dtype), dim), dtype);
}

using Spread = Tensor (*)(const Tensor&, const IntList&, double, bool);

template <Spread spread>
Tensor corrected(const Tensor& x, const Axes& dims, std::optional<bool> unbiased, bool keepdim,
                 OptionalReal correction) {
  if (unbiased && correction) throw TypeError("give `unbiased` or `correction`, not both");
  return spread(x, dims, correction.value_or(unbiased.value_or(true) ? 1 : 0), keepdim);
}

template <Spread spread>
Tensor unbiased_or_not(const Tensor& x, bool unbiased) {
  return spread(x, {}, unbiased ? 1 : 0, false);
}

Tensor vector_norm(const Tensor& x, double p, const Axes& dims, bool keepdim, OptionalDType dtype) {
  return norm(converted(x, dtype), p, dims, keepdim);
}

void define_extremes() {
  define(kFunction | kMethod,
         {
             {"amax(input, dim=None, keepdim=False)", over<amax>,
              "The largest value. Ties share the gradient."},
             {"amin(input, dim=None, keepdim=False)", over<amin>,
              "The smallest value. Ties share the gradient."},
             {"argmax(input, dim=None, keepdim=False)", argmax,
              "The first index of the largest value; into the flattened tensor with no `dim`."},
             {"argmin(input, dim=None, keepdim=False)", argmin,
              "The first index of the smallest value; into the flattened tensor with no `dim`."},
             {"max(input)", [](const Tensor& x) { return amax(x); }, "The largest element."},
             {"min(input)", [](const Tensor& x) { return amin(x); }, "The smallest element."},
             {"max(input, other)", [](const Tensor& a, const Tensor& b) { return maximum(a, b); },
              "The larger of each pair."},
             {"min(input, other)", [](const Tensor& a, const Tensor& b) { return minimum(a, b); },
              "The smaller of each pair."},
             {"max(input, dim, keepdim=False)" TENSEL_PAIR,
              [](const Tensor& x, int64_t dim, bool keepdim) { return max(x, dim, keepdim); },
              "The largest values along `dim`, and their indices."},
             {"min(input, dim, keepdim=False)" TENSEL_PAIR,
              [](const Tensor& x, int64_t dim, bool keepdim) { return min(x, dim, keepdim); },
              "The smallest values along `dim`, and their indices."},
             {"topk(input, k, dim=-1, largest=True, sorted=True)" TENSEL_PAIR,
              [](const Tensor& x, int64_t k, int64_t dim, bool largest, bool) {
                return topk(x, k, dim, largest);
              },
              "The `k` extreme values along `dim` and their indices, always sorted."},
             {"sort(input, dim=-1, descending=False, *, stable=False)" TENSEL_PAIR,
              [](const Tensor& x, int64_t dim, bool descending, bool) {
                return sort(x, dim, descending);
              },
              "The sorted values and their indices. The sort is always stable."},
             {"argsort(input, dim=-1, descending=False, *, stable=False)",
              [](const Tensor& x, int64_t dim, bool descending, bool) {
                return argsort(x, dim, descending);
              },
              "The indices that `sort` gives."},
         });
}

}  // namespace

void bind_reductions() {
  define_extremes();
  define(
      kFunction | kMethod,
      {
          {"sum(input, dim=None, keepdim=False, *, dtype=None)", in_dtype<sum>,
           "The sum over `dim`, or over all elements. Integers and bool give int64."},
          {"mean(input, dim=None, keepdim=False, *, dtype=None)", in_dtype<mean>, "The mean."},
          {"prod(input, dim=None, keepdim=False, *, dtype=None)", in_dtype<prod>, "The product."},
          {"any(input, dim=None, keepdim=False)", logical<any>, "Whether any element is not zero."},
          {"all(input, dim=None, keepdim=False)", logical<all>, "Whether no element is zero."},
          {"logsumexp(input, dim, keepdim=False)", over<logsumexp>,
           "log(sum(exp(x))), with no overflow."},
          {"count_nonzero(input, dim=None)",
           [](const Tensor& x, const Axes& dims) { return count_nonzero(x, dims); },
           "How many elements are not zero."},
          {"var(input, dim=None, unbiased=None, keepdim=False, *, correction=None)", corrected<var>,
           "The squared deviations' sum over the count less `correction`, which is 1 by default."},
          {"std(input, dim=None, unbiased=None, keepdim=False, *, correction=None)",
           corrected<stddev>, "The square root of `var`."},
          {"var(input, unbiased)", unbiased_or_not<var>, "The same over all elements."},
          {"std(input, unbiased)", unbiased_or_not<stddev>, "The same over all elements."},
          {"norm(input, p=2, dim=None, keepdim=False, *, dtype=None)", vector_norm,
           "The vector p-norm."},
          {"norm(input, p, dim=None, keepdim=False, *, dtype=None)",
           [](const Tensor& x, const std::string& p, const Axes& dims, bool keepdim,
              OptionalDType dtype) {
             to_choice(to_python(p), "norm: a named norm", {"fro"});
             return vector_norm(x, 2, dims, keepdim, dtype);
           },
           "'fro' is the 2-norm."},
      });
  define(
      kFunction | kMethod | kInPlace,
      {
          {"cumsum(input, dim, *, dtype=None)", along<cumsum>, "Running sums along `dim`."},
          {"cumprod(input, dim, *, dtype=None)", along<cumprod>, "Running products along `dim`."},
      });
  define(
      kFunction | kMethod | kFunctional,
      {
          {"softmax(input, dim, dtype=None)", along<softmax>, "exp(x) / sum(exp(x)) along `dim`."},
          {"log_softmax(input, dim, dtype=None)", along<log_softmax>,
           "The logarithm of `softmax`, computed stably."},
      });
  define(kMethod, {{"sum_to_size(input, *size)", sum_to_size,
                    "Sums away what broadcasting `size` to the tensor's shape would add."}});
}

}  // namespace tensel::python
