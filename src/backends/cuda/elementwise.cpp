#include "backends/cuda/kernels.h"

namespace tensel::cuda {

void emit_region(Stages& stages, const Region& region) {
  constexpr int kThreads = 256;
  const Space space = Space::vectorized(region.shape(), {region.order()}, 0);
  const int vectors = space.lanes == 1 ? region.vectors_in_flight(4) : 1;
  const int64_t count = region.shape().product();
  Source source("elementwise.cuh", "elementwise");
  source.constant("kLanes", space.lanes);
  source.constant("kVectors", vectors);
  source.size("count", count);
  print_region(source, region, space);
  stages.add(source.finish({ceil_div<int64_t>(count / space.lanes, kThreads * vectors), kThreads}));
}

void emit_region_on(Stages& stages, const Operand& first, Region region) {
  region.loads.insert(region.loads.begin(), first);
  emit_region(stages, region);
}

void emit_copy(Stages& stages, const Operand& from, const Operand& to) {
  emit_region_on(stages, from, Region::storing(from.layout.dtype, to));
}

Operand in_order(Stages& stages, const Operand& operand, const Dims& order) {
  const Layout wanted = dense_layout(operand.layout.dtype, operand.layout.shape, order);
  if (same_placement(operand.layout, wanted)) return operand.seen_as(wanted);
  const Operand copy = stages.temporary(wanted);
  emit_copy(stages, operand, copy);
  return copy;
}

void emit(const prim::Elementwise& primitive, const Job& job) {
  std::vector<DType> dtypes;
  for (const Operand& input : job.in) dtypes.push_back(input.layout.dtype);
  emit_region(job.stages,
              {single_instruction(primitive.op, primitive.dtype, dtypes), job.in, job.out});
}

}  // namespace tensel::cuda
