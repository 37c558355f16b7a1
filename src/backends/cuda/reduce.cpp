// Reduce and ArgReduce.

#include <algorithm>
#include <bit>

#include "backends/cuda/gpu.h"
#include "backends/cuda/kernels.h"
#include "core/element.h"

namespace tensel::cuda {
namespace {

int power_of_two_for(int64_t count, int most) {
  return static_cast<int>(std::bit_ceil<uint64_t>(std::min<int64_t>(count, most)));
}

/// The kept axes, then the folded ones. Vectors lie along the innermost.
Space reduction_space(const Shape& shape, const Dims& order, const Dims& folded) {
  size_t inner = 0;
  for (const int64_t axis : order) {
    if (shape[axis] > 1) inner = folded.contains(axis) ? 1 : 0;
  }
  const Dims kept = without(order, folded);
  return Space::vectorized(shape, {kept, without(order, kept)}, inner);
}

/// How threads share the terms.
class Division {
 public:
  Division(const Shape& shape, const Space& space, int vectors, bool may_split)
      : space_(space),
        kept_(count_along(shape, space.groups[0])),
        length_(count_along(shape, space.groups[1])),
        vectors_(vectors) {
    const int64_t lines = kept_ / results().lanes;
    const int64_t terms = length_ / (keeps_lanes() ? 1 : space.lanes);
    const int64_t wanted_blocks = 4 * gpu().multiprocessors;
    // Eight threads side by side read a whole cache line.
    along_ = power_of_two_for(ceil_div<int64_t>(terms, 2),
                              kThreads / (keeps_lanes() ? power_of_two_for(lines, 8) : 1));
    while (along_ > (keeps_lanes() ? 1 : 32) && lines * along_ > 4 * wanted_blocks * kThreads)
      along_ /= 2;
    blocks_ = ceil_div<int64_t>(lines, kThreads / along_);
    // A second kernel costs about as much as four rounds of loads.
    const int64_t rounds = terms / along_ / vectors;
    if (may_split && rounds > 4) splits_ = std::min(ceil_div(wanted_blocks, blocks_), rounds);
  }

  int64_t kept() const { return kept_; }
  int64_t splits() const { return splits_; }
  /// The space of the results.
  Space results() const { return {{space_.groups[0]}, 0, keeps_lanes() ? space_.lanes : 1}; }

  /// The source must define Fold, `fetch`, `terms` and `finish`.
  Routine finish(Source& source, size_t value_bytes) const {
    source.constant("kKeptIsInner", keeps_lanes());
    source.constant("kLanes", space_.lanes);
    source.constant("kVectors", vectors_);
    source.constant("kAlong", along_);
    source.constant("kAcross", kThreads / along_);
    source.size("kept", kept_);
    source.size("length", length_);
    source.size("share", round_up<int64_t>(ceil_div(length_, splits_), 32));
    return source.finish({blocks_, kThreads, kThreads * results().lanes * value_bytes, splits_});
  }

 private:
  static constexpr int kThreads = 256;

  bool keeps_lanes() const { return space_.lane_group == 0; }

  Space space_;
  int64_t kept_;
  int64_t length_;
  int vectors_;
  int along_;
  int64_t blocks_;
  int64_t splits_ = 1;
};

/// Defines `terms`, as `values` converted to what is folded.
void print_terms(Source& source, prim::Fold fold, DType dtype, std::string_view values) {
  source.alias("Fold", fold_name(fold, dtype));
  source.print(
      "auto terms(const auto& fetched, Index i, Index j) const {{ return convert_each<{}>({}); }}",
      wide_type_name(dtype), values);
}

}  // namespace

std::string fold_name(prim::Fold fold, DType dtype) {
  constexpr std::string_view kNames[] = {"Sum", "Prod", "Max", "Min"};
  return fmt::format("{}<{}>", kNames[static_cast<size_t>(fold)], wide_type_name(dtype));
}

void emit_fold_of_parts(Stages& stages, const Operand& parts, prim::Fold fold, const Region& region,
                        const Dims& axes) {
  const DType dtype = parts.layout.dtype;
  const Space space = Space::vectorized(parts.layout.shape, {{1}, {0}}, 0);
  Source source("reduce.cuh", "reduce");
  source.reader("fetch", parts, space);
  print_terms(source, fold, dtype, "fetched");
  print_region(source, region, {{axes}, 0, space.lanes});
  source.print(
      "void finish(auto totals, Index i, Index) const {{ evaluate(load(i), "
      "convert_each<{}>(totals), i); }}",
      type_name(dtype));
  stages.add(Division(parts.layout.shape, space, 8, false).finish(source, element_size(dtype)));
}

void emit(const prim::Reduce& primitive, const Job& job) {
  const DType input = job.in[0].layout.dtype;
  const Region region{
      job.program != nullptr ? *job.program : single_instruction(Op::Cast, input, {input}),
      job.in,
      {job.out.begin(), job.out.end() - 1}};
  const Operand& result = job.out.back();
  const DType dtype = compute_dtype(result.layout.dtype);
  const Space space = reduction_space(region.shape(), region.order(), primitive.axes);
  const Division division(region.shape(), space, region.vectors_in_flight(8), true);

  Source source("reduce.cuh", "reduce");
  print_region(source, region, space);
  source.print("Loaded fetch(Index i, Index j) const {{ return load(i, j); }}");
  print_terms(source, primitive.fold, dtype, "evaluate(fetched, i, j)");
  const bool is_split = division.splits() > 1;
  const Operand target =
      is_split
          ? job.stages.temporary(contiguous_layout(dtype, {division.splits(), division.kept()}))
          : result;
  source.writer("store_total", target,
                {{is_split ? Dims{1} : space.groups[0], is_split ? Dims{0} : Dims{}},
                 0,
                 division.results().lanes});
  source.print(
      "void finish(auto totals, Index i, Index j) const {{ store_total(i, j, "
      "convert_each<{}>(totals)); }}",
      type_name(target.layout.dtype));
  job.stages.add(division.finish(source, element_size(dtype)));
  if (is_split) {
    emit_fold_of_parts(job.stages, target, primitive.fold, Region::storing(dtype, result),
                       space.groups[0]);
  }
}

void emit(const prim::ArgReduce& primitive, const Job& job) {
  const Layout& input = job.in[0].layout;
  const Space space = reduction_space(input.shape, memory_order(input), {primitive.axis});
  const Division division(input.shape, space, 4, false);
  Source source("reduce.cuh", "reduce");
  source.alias("Fold", fmt::format("FirstPlace<{}>", fold_name(primitive.fold, input.dtype)));
  source.reader("fetch", job.in[0], space);
  source.print(
      "auto terms(auto values, Index, Index j) const {{ return Fold::number(values, j, {}); }}",
      space.lane_group);
  source.writer("store", job.out[0], division.results());
  source.print(
      "void finish(auto totals, Index i, Index) const {{ store(i, Fold::places(totals)); }}");
  job.stages.add(division.finish(source, 2 * sizeof(int64_t)));
}

}  // namespace tensel::cuda
