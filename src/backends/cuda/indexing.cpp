// Gather and Scatter.

#include "backends/cuda/kernels.h"

namespace tensel::cuda {
namespace {

/// Defines `index(i)`, and what checks it.
Source checking_source(std::string_view algorithm, const Operand& index, const Space& space,
                       const FaultSite& site) {
  Source source("indexing.cuh", algorithm);
  source.reader("index", index, space);
  source.size("limit", site.size);
  source.reporter("reject", site);
  return source;
}

/// Defines `name(i, place)`: the address of the element of `array` that has the coordinates of the
/// i-th index, but for `place` along the axis.
void print_indexed(Source& source, std::string_view name, const Operand& array, int64_t axis,
                   const Shape& index_shape, const Dims& order) {
  Layout lines{array.layout.dtype, index_shape, array.layout.strides};
  const int64_t pitch = std::exchange(lines.strides[axis], 0);
  const std::string offset = source.offset(lines, order, "i");
  const std::string along = source.scaled("place", pitch);
  source.print("auto* {}(Index i, Index place) const {{ return {} + ({} + {}); }}", name,
               source.pointer(array), offset, along);
}

/// Reads each index once, however it is broadcast.
void emit_index_check(Stages& stages, Operand index, const FaultSite& site) {
  for (size_t axis = 0; axis < index.layout.rank(); ++axis) {
    if (index.layout.strides[axis] == 0) index.layout.shape[axis] = 1;
  }
  stages.add(checking_source("check_indices", index, {{memory_order(index.layout)}}, site)
                 .finish_for_each(index.layout.numel()));
}

}  // namespace

void emit(const prim::Gather& primitive, const Job& job) {
  const Layout& result = job.out[0].layout;
  const Space space = Space::vectorized(result.shape, {memory_order(result)}, 0);
  Source source = checking_source("gather", job.in[1], space,
                                  {FaultSite::Kind::Index, primitive.operation, primitive.axis,
                                   job.in[0].layout.shape[primitive.axis]});
  source.alias("T", type_name(result.dtype));
  source.constant("kWraps", primitive.wraps);
  print_indexed(source, "indexed", job.in[0], primitive.axis, result.shape, space.groups[0]);
  source.writer("store", job.out[0], space);
  job.stages.add(source.finish_for_each(result.numel(), space.lanes));
}

void emit(const prim::Scatter& primitive, const Job& job) {
  const Operand& result = job.out[0];
  const Operand& index = job.in[1];
  const Shape& shape = index.layout.shape;
  const FaultSite site{FaultSite::Kind::Index, "scatter", primitive.axis,
                       result.layout.shape[primitive.axis]};
  // In place, a bad index must be found before anything is written.
  if (shape.product() > 0) emit_index_check(job.stages, index, site);
  Source copy("indexing.cuh", "copy_unless_in_place");
  const Space whole = Space::vectorized(result.layout.shape, {memory_order(result.layout)}, 0);
  copy.reader("source", job.in[0], whole);
  copy.writer("store", result, whole);
  const std::string from = copy.pointer(job.in[0]);
  copy.print("bool is_in_place() const {{ return {} == {}; }}", from, copy.pointer(result));
  job.stages.add(copy.finish_for_each(result.layout.numel(), whole.lanes));

  // In any order of the axes, a later place along one of them has a larger number.
  const Space space{{memory_order(std::array{job.in[2].layout, index.layout})}};
  std::optional<Operand> winners;
  const auto emit_pass = [&](std::string_view pass) {
    Source source = checking_source("scatter", index, space, site);
    source.constant("kPass", fmt::format("Pass::{}", pass));
    source.reader("source", job.in[2], space);
    print_indexed(source, "indexed", result, primitive.axis, shape, space.groups[0]);
    if (winners) print_indexed(source, "winner", *winners, primitive.axis, shape, space.groups[0]);
    job.stages.add(source.finish_for_each(shape.product()));
  };
  if (primitive.accumulate) return emit_pass("Add");
  if (shape[primitive.axis] == 1) return emit_pass("Replace");
  winners = job.stages.temporary(dense_layout(uint64, result.layout.shape, space.groups[0]));
  for (const std::string_view pass : {"Clear", "Elect", "ReplaceIfElected"}) emit_pass(pass);
}

}  // namespace tensel::cuda
