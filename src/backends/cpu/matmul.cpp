#include <algorithm>

#include "backends/cpu/byte_matmul.h"
#include "backends/cpu/elementwise.h"
#include "backends/cpu/gemm.h"
#include "backends/cpu/kernels.h"

namespace tensel::cpu {
namespace {

Layout batch_layout(const Layout& matrices) {
  const size_t rank = matrices.rank() - 2;
  return {matrices.dtype, matrices.shape.slice(0, rank), matrices.strides.slice(0, rank)};
}

Layout transposed(Layout matrices) {
  const size_t last = matrices.rank() - 1;
  std::swap(matrices.shape[last - 1], matrices.shape[last]);
  std::swap(matrices.strides[last - 1], matrices.strides[last]);
  return matrices;
}

GemmShape shape_of(const Layout& a, const Layout& b) {
  const size_t last = a.rank() - 1;
  GemmShape shape;
  shape.a_batch = batch_layout(a);
  shape.b_batch = batch_layout(b);
  shape.a_rows = {a.dtype, {a.shape[last - 1]}, {a.strides[last - 1]}};
  shape.segment_length = a.shape[last];
  shape.a_step = a.strides[last];
  shape.columns = b.shape[last];
  shape.b_row_step = b.strides[last - 1];
  shape.b_column_step = shape.columns == 1 ? 1 : b.strides[last];
  return shape;
}

/// Of A B, its transpose B' A', and A B with B packed ahead, the one that should be fastest.
template <class T>
GemmShape choose_shape(const KernelRequest& request) {
  const TileGeometry tile = geometry_of(tiles<T>());
  const Layout& b = request.inputs[1];
  GemmShape direct = shape_of(request.inputs[0], b);
  direct.is_b_stable = (request.stable_inputs & 2) != 0;
  const bool can_pack = direct.is_b_stable && b.numel() > 0 && is_uniform(direct.b_batch);
  if (can_pack && direct.columns >= tile.lanes) {
    GemmShape packed = direct;
    packed.is_b_packed = true;
    // For one row, long dot products stream B as well as panels would, and need no second copy.
    if (!direct.suits_dot_products() || direct.rows() > 1 || direct.depth() <= 256) direct = packed;
  }
  // Whole packed panels waste nothing, and only they are fetched ahead when they come from memory.
  if (direct.is_b_packed && direct.columns >= tile.panel_width) return direct;
  GemmShape turned = shape_of(transposed(b), transposed(request.inputs[0]));
  turned.is_transposed = true;
  return estimate_cycles(turned, tile) < estimate_cycles(direct, tile) ? turned : direct;
}

template <class T>
class MatMulKernel final : public Kernel {
 public:
  explicit MatMulKernel(const KernelRequest& request)
      : shape_(choose_shape<T>(request)),
        tiles_(tiles<T>()),
        gemm_(shape_, epilogue_of(request), operand_layouts(request, 2)) {}

  size_t scratch_bytes() const override { return gemm_.scratch_bytes(); }

  void run(const Launch& launch) const override {
    const size_t a = shape_.is_transposed ? 1 : 0;
    gemm_.run(launch.input<T>(a), launch.input<T>(1 - a), operands_of(launch, 2), launch.scratch);
  }

  std::optional<Packing> packing() const override {
    if (!shape_.is_b_packed) return std::nullopt;
    const size_t bytes = sizeof(T) * shape_.depth() * round_up(shape_.columns, tiles_.panel_width);
    return Packing{1,
                   bytes,
                   {sizeof(T), tiles_.panel_width, shape_.depth(), shape_.columns,
                    shape_.b_row_step, shape_.b_column_step}};
  }

  void pack(const std::byte* input, std::byte* packed) const override {
    const int64_t depth = shape_.depth();
    Partition(shape_.columns, 0.3 * static_cast<double>(depth), tiles_.panel_width)
        .run([&](int64_t begin, int64_t end, int /*thread*/) {
          tiles_.pack(reinterpret_cast<const T*>(input) + begin * shape_.b_column_step,
                      shape_.b_row_step, shape_.b_column_step, depth, end - begin,
                      reinterpret_cast<T*>(packed) + begin * depth, depth * tiles_.panel_width);
        });
  }

 private:
  GemmShape shape_;
  Tiles<T> tiles_;
  Gemm<T> gemm_;
};

/// Tasks pack a transposed A once for each block of columns, so with many blocks one copy is
/// cheaper.
bool repays_transposing(const Layout& a, const Layout& b) {
  const size_t last = a.rank() - 1;
  constexpr int64_t kWideBytes = 2048;
  return a.strides[last] > 1 && std::min(a.shape[last], a.shape[last - 1]) >= 128 &&
         b.shape[last] * b.element_bytes() >= kWideBytes && b.shape[last] >= a.shape[last - 1] &&
         !may_overlap_itself(a);
}

KernelPointer after_transposing(const KernelRequest& request) {
  std::vector<Layout> inputs(request.inputs.begin(), request.inputs.end());
  inputs[0] = contiguous_layout(inputs[0].dtype, inputs[0].shape);
  const std::shared_ptr<const Kernel> product = make_float_kernel<MatMulKernel>(
      inputs[0].dtype, KernelRequest{request.primitive, inputs, request.outputs});
  const size_t copy_at = round_up<size_t>(product->scratch_bytes(), 128);
  const auto run = [=, transpose =
                           ElementwiseKernel(request.inputs[0], inputs[0])](const Launch& launch) {
    transpose.copy(launch.inputs[0], launch.scratch + copy_at);
    std::array<const std::byte*, Program::kMaxOperands + 2> pointers;
    std::ranges::copy(launch.inputs, pointers.begin());
    pointers[0] = launch.scratch + copy_at;
    product->run({std::span(pointers).first(launch.inputs.size()), launch.outputs, launch.scratch});
  };
  return make_kernel(run, copy_at + extent(inputs[0]).size());
}

/// Integer products are rare, and wrap around.
KernelPointer integer_matmul(const KernelRequest& request) {
  const Layout result = request.outputs[0];
  const Layout a = request.inputs[0];
  const GemmShape shape = shape_of(a, request.inputs[1]);
  const Partition rows(shape.batches() * shape.rows(),
                       0.5 * static_cast<double>(shape.columns * shape.depth()));
  return make_kernel([=](const Launch& launch) {
    rows.run([&](int64_t begin, int64_t end, int /*thread*/) {
      for (int64_t row = begin; row < end; ++row) {
        uint64_t* out = launch.output<uint64_t>(0) + offset_of(result, result.rank() - 1, row);
        const int64_t step = result.strides.back();
        for (int64_t j = 0; j < shape.columns; ++j) out[j * step] = 0;
        // Empty operands have no address.
        if (shape.segment_length == 0) continue;
        const uint64_t* left = launch.input<uint64_t>(0) + offset_of(a, a.rank() - 1, row);
        const uint64_t* right = launch.input<uint64_t>(1) +
                                offset_of(shape.b_batch, shape.b_batch.rank(), row / shape.rows());
        for (int64_t k = 0; k < shape.segment_length; ++k) {
          const uint64_t factor = left[k * shape.a_step];
          for (int64_t j = 0; j < shape.columns; ++j)
            out[j * step] += factor * right[k * shape.b_row_step + j * shape.b_column_step];
        }
      }
    });
  });
}

}  // namespace

KernelPointer prepare(const prim::MatMul& /*primitive*/, const KernelRequest& request) {
  const DType dtype = request.inputs[0].dtype;
  if (dtype == int16) return prepare_byte_matmul(request);
  if (dtype == int64) return integer_matmul(request);
  if ((request.stable_inputs & 2) == 0 && repays_transposing(request.inputs[0], request.inputs[1]))
    return after_transposing(request);
  return make_float_kernel<MatMulKernel>(dtype, request);
}

}  // namespace tensel::cpu
