// The kernels with no tensor to read: Iota and Random.

#include "backends/cuda/kernels.h"

namespace tensel::cuda {

void emit(const prim::Iota& primitive, const Job& job) {
  Source source("generators.cuh", "iota");
  source.writer("store", job.out[0], {{Dims{0}}});
  job.stages.add(source.finish_for_each(primitive.count));
}

void emit(const prim::Random& primitive, const Job& job) {
  Source source("generators.cuh", "draw_random");
  source.alias("T", type_name(primitive.dtype));
  source.constant("kIsNormal", primitive.is_normal);
  source.reader("key", job.in[0], {{Dims{0}}});
  source.writer("store", job.out[0], {{row_major_order(primitive.shape.size())}});
  job.stages.add(source.finish_for_each(primitive.shape.product()));
}

}  // namespace tensel::cuda
