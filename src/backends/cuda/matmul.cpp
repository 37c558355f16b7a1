#include <algorithm>

#include "backends/cuda/blas.h"
#include "backends/cuda/kernels.h"
#include "backends/cuda/product.h"

namespace tensel::cuda {
namespace {

bool is_for_blas(const Product& product) {
  const ProductSize size = product.size();
  if (!is_floating_point(size.dtype)) return false;
  if (const std::optional<bool> forced = forced_product().uses_library) return *forced;
  if (std::min({size.rows, size.columns, size.depth}) < 32) return false;
  return size.flops() >= (uses_tf32(size.dtype) || size.dtype == float64 ? 1e8 : 4e9);
}

}  // namespace

void emit(const prim::MatMul& /*primitive*/, const Job& job) {
  const int64_t rank = std::ssize(job.in[0].layout.shape);
  const Dims batch = row_major_order(rank - 2);
  const Dims first{rank - 2};
  const Dims last{rank - 1};
  const Product product{Factor::strided(job.in[0], {batch, first, last}),
                        Factor::strided(job.in[1], {batch, last, first}),
                        job.in[0].layout.shape.back(),
                        job.epilogue(),
                        {batch, first, last}};
  if (is_for_blas(product) && emit_blas_matmul(job.stages, job.in[0], job.in[1], product.epilogue))
    return;
  emit_product(job.stages, product);
}

}  // namespace tensel::cuda
