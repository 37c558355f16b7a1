// The methods of Tensor that spell free functions.

#include "tensel/ops/elementwise.h"
#include "tensel/ops/fused.h"
#include "tensel/ops/matmul.h"
#include "tensel/ops/reduction.h"
#include "tensel/ops/views.h"

namespace tensel {

Tensor Tensor::reshape(const Shape& shape) const { return tensel::reshape(*this, shape); }
Tensor Tensor::view(const Shape& shape) const { return tensel::view(*this, shape); }
Tensor Tensor::flatten(int64_t start_dim, int64_t end_dim) const {
  return tensel::flatten(*this, start_dim, end_dim);
}
Tensor Tensor::squeeze(const IntList& dims) const { return tensel::squeeze(*this, dims); }
Tensor Tensor::unsqueeze(int64_t dim) const { return tensel::unsqueeze(*this, dim); }
Tensor Tensor::permute(const Dims& dims) const { return tensel::permute(*this, dims); }
Tensor Tensor::transpose(int64_t dim0, int64_t dim1) const {
  return tensel::transpose(*this, dim0, dim1);
}
Tensor Tensor::t() const { return tensel::t(*this); }
Tensor Tensor::expand(const Shape& shape) const { return tensel::expand(*this, shape); }
Tensor Tensor::slice(int64_t dim, std::optional<int64_t> start, std::optional<int64_t> end,
                     int64_t step) const {
  return tensel::slice(*this, dim, start, end, step);
}
Tensor Tensor::narrow(int64_t dim, int64_t start, int64_t length) const {
  return tensel::narrow(*this, dim, start, length);
}
Tensor Tensor::select(int64_t dim, int64_t index) const {
  return tensel::select(*this, dim, index);
}
Tensor Tensor::sum(const IntList& dims, bool keepdim) const {
  return tensel::sum(*this, dims, keepdim);
}
Tensor Tensor::mean(const IntList& dims, bool keepdim) const {
  return tensel::mean(*this, dims, keepdim);
}
Tensor Tensor::amax(const IntList& dims, bool keepdim) const {
  return tensel::amax(*this, dims, keepdim);
}
Tensor Tensor::amin(const IntList& dims, bool keepdim) const {
  return tensel::amin(*this, dims, keepdim);
}
Tensor Tensor::argmax(std::optional<int64_t> dim, bool keepdim) const {
  return tensel::argmax(*this, dim, keepdim);
}
Tensor Tensor::argmin(std::optional<int64_t> dim, bool keepdim) const {
  return tensel::argmin(*this, dim, keepdim);
}
Tensor Tensor::matmul(const Tensor& other) const { return tensel::matmul(*this, other); }
Tensor Tensor::abs() const { return tensel::abs(*this); }
Tensor Tensor::sqrt() const { return tensel::sqrt(*this); }
Tensor Tensor::exp() const { return tensel::exp(*this); }
Tensor Tensor::log() const { return tensel::log(*this); }
Tensor Tensor::relu() const { return tensel::relu(*this); }
Tensor Tensor::sigmoid() const { return tensel::sigmoid(*this); }
Tensor Tensor::tanh() const { return tensel::tanh(*this); }
Tensor Tensor::pow(const TensorOrScalar& exponent) const { return tensel::pow(*this, exponent); }

}  // namespace tensel
