// Running sums and sorting.

#include "backends/cuda/kernels.h"

namespace tensel::cuda {
namespace {

/// The lines along the axis, then the places in a line.
Space line_space(const Layout& layout, int64_t axis) {
  return {{without(memory_order(layout), {axis}), {axis}}};
}

}  // namespace

void emit(const prim::Cumulative& primitive, const Job& job) {
  constexpr int kThreads = 256;
  const Layout& input = job.in[0].layout;
  const int64_t length = input.shape[primitive.axis];
  const int64_t lines = input.numel() / length;
  const int team = length >= 2 * kThreads && lines < 32 * length ? kThreads : 1;
  const Space space = line_space(input, primitive.axis);
  Source source("ordering.cuh", "cumulative");
  source.alias("T", type_name(input.dtype));
  source.alias("Fold", fold_name(primitive.fold, input.dtype == float32 ? float64 : input.dtype));
  source.constant("kTeam", team);
  source.size("lines", lines);
  source.size("length", length);
  source.reader("x", job.in[0], space);
  source.writer("store", job.out[0], space);
  job.stages.add(source.finish(
      {ceil_div<int64_t>(lines * team, kThreads), kThreads, kThreads * sizeof(double)}));
}

void emit(const prim::ArgSort& primitive, const Job& job) {
  constexpr int64_t kFirstRun = 128;
  const Layout& input = job.in[0].layout;
  const int64_t length = input.shape[primitive.axis];
  const Space space = line_space(input, primitive.axis);
  Dims order = space.groups[0];
  order.push_back(primitive.axis);
  // Passes write to each in turn.
  Operands runs;
  for (int64_t run = kFirstRun, pass = 0;; run *= 2, ++pass) {
    const bool is_last = run >= length;
    if (!is_last && runs.size() < 2)
      runs.push_back(job.stages.temporary(dense_layout(int64, input.shape, order)));
    Source source("ordering.cuh", "sort_pass");
    source.constant("kDescending", primitive.descending);
    source.constant("kIsFirst", pass == 0);
    source.size("length", length);
    source.size("run", run);
    source.size("wanted", is_last ? primitive.count : length);
    source.reader("x", job.in[0], space);
    if (pass > 0) source.reader("sorted", runs[(pass - 1) % 2], space);
    source.writer("store", is_last ? job.out[0] : runs[pass % 2], space);
    job.stages.add(source.finish_for_each(input.numel()));
    if (is_last) return;
  }
}

}  // namespace tensel::cuda
