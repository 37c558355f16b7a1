// Softmax, cross-entropy and normalisation.

#include <algorithm>
#include <bit>

#include "backends/cuda/gpu.h"
#include "backends/cuda/kernels.h"

namespace tensel::cuda {
namespace {

/// A kernel over the rows of arrays like `model`.
class RowSource : public Source {
 public:
  RowSource(std::string_view algorithm, const Layout& model, int64_t axis)
      : Source("rows.cuh", algorithm),
        space(Space::vectorized(model.shape, {without(memory_order(model), {axis}), {axis}}, 1)),
        length_(model.shape[axis]),
        rows_(model.numel() / length_) {
    alias("T", type_name(model.dtype));
  }

  /// Defines `name(j)`: a vector of in[index], which has one row, or of `absent` if there is none.
  void parameter(std::string_view name, const Operands& in, size_t index, std::string_view absent) {
    if (index < in.size()) return reader(name, in[index], {{Dims{0}}, 0, space.lanes});
    print("auto {}(Index) const {{ return by_lane<{}>([](int) {{ return T({}); }}); }}", name,
          space.lanes, absent);
  }

  /// Defines what `class_of` needs.
  void classes(const Operand& targets, int64_t ignore_index) {
    reader("target", targets, {{Dims{0}}});
    integer("ignored", ignore_index);
    reporter("reject", {.kind = FaultSite::Kind::Class, .size = length_});
  }

  Routine finish_rows() {
    // A warp needs no barrier, so it keeps longer rows where there are enough to fill the GPU.
    const int64_t vectors = length_ / space.lanes;
    const int64_t most_for_warp = rows_ >= 16 * gpu().multiprocessors ? 512 : 128;
    const auto team = static_cast<int>(std::bit_ceil<uint64_t>(
        vectors <= most_for_warp ? std::min<int64_t>(vectors, 32)
                                 : std::clamp<int64_t>(vectors / 4, 128, 1024)));
    const int threads = std::max(team, 128);
    constant("kLanes", space.lanes);
    constant("kTeam", team);
    size("rows", rows_);
    size("length", length_);
    return finish({ceil_div<int64_t>(rows_, threads / team), threads, 32 * sizeof(double)});
  }

  const Space space;

 private:
  int64_t length_;
  int64_t rows_;
};

int64_t last_axis(const Operand& operand) { return std::ssize(operand.layout.shape) - 1; }

}  // namespace

void emit(const prim::Softmax& primitive, const Job& job) {
  RowSource source("softmax", job.out[0].layout, primitive.axis);
  source.constant("kIsLog", primitive.is_log);
  source.reader("x", job.in[0], source.space);
  source.writer("store", job.out[0], source.space);
  job.stages.add(source.finish_rows());
}

void emit(const prim::SoftmaxGrad& primitive, const Job& job) {
  RowSource source("softmax_grad", job.out[0].layout, primitive.axis);
  source.constant("kIsLog", primitive.is_log);
  source.reader("gradient", job.in[0], source.space);
  source.reader("y", job.in[1], source.space);
  source.writer("store", job.out[0], source.space);
  job.stages.add(source.finish_rows());
}

void emit(const prim::CrossEntropy& primitive, const Job& job) {
  RowSource source("cross_entropy", job.in[0].layout, 1);
  source.reader("x", job.in[0], source.space);
  source.reader("logit", job.in[0], source.space.scalar());
  source.classes(job.in[1], primitive.ignore_index);
  source.writer("store_loss", job.out[0], {{Dims{0}}});
  job.stages.add(source.finish_rows());
}

void emit(const prim::CrossEntropyGrad& primitive, const Job& job) {
  RowSource source("cross_entropy_grad", job.in[0].layout, 1);
  source.reader("x", job.in[0], source.space);
  source.classes(job.in[1], primitive.ignore_index);
  source.reader("gradient", job.in[2], {{Dims{0}}});
  source.writer("store", job.out[0], source.space);
  job.stages.add(source.finish_rows());
}

void emit(const prim::Normalize& primitive, const Job& job) {
  RowSource source("normalize", job.out[0].layout, last_axis(job.out[0]));
  source.constant("kIsCentered", primitive.is_centered);
  source.real("eps", primitive.eps);
  source.reader("x", job.in[0], source.space);
  source.parameter("weight", job.in, 1, "1");
  source.parameter("bias", job.in, 2, "-0.0");
  source.writer("store", job.out[0], source.space);
  job.stages.add(source.finish_rows());
}

void emit(const prim::NormalizeGrad& primitive, const Job& job) {
  RowSource source("normalize_grad", job.out[0].layout, last_axis(job.out[0]));
  source.constant("kIsCentered", primitive.is_centered);
  source.real("eps", primitive.eps);
  source.reader("gradient", job.in[0], source.space);
  source.reader("x", job.in[1], source.space);
  source.parameter("weight", job.in, 2, "1");
  source.writer("store", job.out[0], source.space);
  source.writer("store_normalized", job.out[1], source.space);
  job.stages.add(source.finish_rows());
}

}  // namespace tensel::cuda
