// The weight gradient of a convolution: a product whose depth runs over all windows.

#include <algorithm>

#include "backends/cpu/correlation.h"
#include "backends/cpu/elementwise.h"
#include "backends/cpu/gemm.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/padded_image.h"
#include "backends/cpu/simd/windows.h"
#include "backends/cpu/weight_taps.h"
#include "backends/cpu/winograd.h"
#include "core/element.h"

namespace tensel::cpu {
namespace {

/// Both operands channels-last, the input with its padding.
struct Images {
  Correlation correlation;
  ScratchPlan scratch;
  PaddedImage x;
  PaddedImage y;
  /// Of the windows in `x`.
  Layout starts;

  Images(const prim::Window& window, const KernelRequest& request)
      : correlation(forward_correlation(window)),
        x(request.inputs[0], footprint_of({correlation}), scratch),
        y(request.inputs[1], {}, scratch),
        starts(window_starts(correlation, request.inputs[0].dtype, request.inputs[0].shape[0],
                             x.strides())) {}
};

/// Each piece of the lines sums into its own [column][tap][source channel], and the pieces are
/// added in order. For a column, each source channel meets that result of its group.
template <class T>
KernelPointer channelwise_kernel(Images images, const WeightMatrices& weight,
                                 const KernelRequest& request) {
  std::vector<WindowTap> taps;
  for (const int64_t offset :
       tap_offsets(images.correlation, &Sweep::Tap::shift, images.x.strides()))
    taps.push_back({offset, 0, std::ssize(taps)});
  const int64_t channels = request.inputs[0].shape[1];
  const int64_t length = images.starts.shape.back();
  const int64_t lines = images.starts.numel() / length;
  const int64_t area = std::ssize(taps);
  const int64_t size = weight.columns * area * channels;
  const int64_t pieces =
      std::clamp<int64_t>(lines * length / 512, 1, std::clamp<int64_t>(lines, 1, 128));
  const size_t sums_at = images.scratch.add(sizeof(T) * pieces * size);
  const Partition partition(
      pieces, 0.04 * static_cast<double>(size * length * lines) / static_cast<double>(pieces));
  const size_t spread_bytes =
      weight.is_depthwise() ? 0 : round_up<size_t>(sizeof(T) * length * channels, 128);
  const size_t spread_at = images.scratch.add(spread_bytes * partition.threads());
  const Shape shape{weight.groups, weight.columns, weight.rows, area};
  const ElementwiseKernel arrange(
      {dtype_of<T>(), shape, {weight.rows, area * channels, 1, channels}},
      contiguous_layout(dtype_of<T>(), shape));

  const auto run = [=, loops = window_loops<T>()](const Launch& launch) {
    const auto* x = reinterpret_cast<const T*>(images.x.prepare(launch.inputs[0], launch.scratch));
    const auto* y = reinterpret_cast<const T*>(images.y.prepare(launch.inputs[1], launch.scratch));
    auto* sums = reinterpret_cast<T*>(launch.scratch + sums_at);
    const Layout& starts = images.starts;
    const auto add_line = [&](int64_t line, T* totals, T* spread) {
      for (int64_t column = 0; column < weight.columns; ++column) {
        const T* results = y + line * length * weight.groups * weight.columns + column;
        if (spread_bytes > 0) {
          copy_block(block_of(spread, weight.rows), block_of(results, weight.columns, 0),
                     length * weight.groups, weight.rows, sizeof(T));
        }
        loops.depthwise_weight_grad({x + offset_of(starts, starts.rank() - 1, line),
                                     starts.strides.back(), length, taps, channels},
                                    spread_bytes > 0 ? spread : results,
                                    totals + column * area * channels);
      }
    };
    partition.run([&](int64_t begin, int64_t end, int thread) {
      auto* spread = reinterpret_cast<T*>(launch.scratch + spread_at + thread * spread_bytes);
      for (int64_t piece = begin; piece < end; ++piece) {
        std::fill_n(sums + piece * size, size, T{0});
        for (int64_t line = lines * piece / pieces; line < lines * (piece + 1) / pieces; ++line)
          add_line(line, sums + piece * size, spread);
      }
    });
    for (int64_t piece = 1; piece < pieces; ++piece) {
      for (int64_t i = 0; i < size; ++i) sums[i] += sums[piece * size + i];
    }
    arrange.copy(sums, launch.outputs[0]);
  };
  return make_kernel(run, images.scratch.bytes());
}

/// From [tap][input][output] to a weight of one group.
template <class T>
void move_taps_inside(const T* products, T* weight, int64_t area, int64_t inputs, int64_t outputs) {
  const auto move_blocks = [&](int64_t begin, int64_t end, int /*thread*/) {
    for (int64_t output = begin; output < end; output += kTapColumns) {
      const int64_t columns = std::min(kTapColumns, end - output);
      const auto fill = [&](int64_t input, T* to) {
        copy_block(block_of(to, kTapColumns),
                   block_of(products + input * outputs + output, inputs * outputs), area, columns,
                   sizeof(T));
      };
      write_taps(weight + output * inputs * area, inputs * area, area, inputs, columns, fill);
    }
  };
  Partition(outputs, 0.4 * static_cast<double>(inputs * area), kTapColumns).run(move_blocks);
}

/// For each group, rows are [taps..., input channel], and columns are the output channels.
template <class T>
KernelPointer product_kernel(Images images, const prim::ConvWeightGrad& conv,
                             const KernelRequest& request) {
  const Layout& weight = request.outputs[0];
  const int64_t inputs = weight.shape[1];
  const int64_t outputs = weight.shape[0] / conv.groups;
  const Dims& strides = images.x.strides();

  GemmShape shape;
  shape.a_batch = {weight.dtype, {conv.groups}, {inputs}};
  shape.b_batch = {weight.dtype, {conv.groups}, {outputs}};
  shape.a_rows = {weight.dtype, conv.window.kernel, {}};
  Layout result{weight.dtype, {conv.groups}, {outputs * weight.strides[0]}};
  int64_t corner = 0;
  for (size_t axis = 0; axis < conv.window.kernel.size(); ++axis) {
    shape.a_rows.strides.push_back(conv.window.dilation[axis] * strides[axis + 2]);
    corner -= conv.window.before[axis] * strides[axis + 2];
  }
  shape.a_rows.shape.push_back(inputs);
  shape.a_rows.strides.push_back(1);
  result.shape.append(shape.a_rows.shape);
  result.shape.push_back(outputs);
  result.strides.append(weight.strides.slice(2, weight.rank()));
  result.strides.append({weight.strides[1], weight.strides[0]});

  Layout starts = images.starts;
  if (collapse(std::span(&starts, 1), 0, starts.rank()) == 0) starts = {starts.dtype, {1}, {1}};
  shape.segment_length = starts.shape.back();
  shape.a_step = starts.strides.back();
  shape.segments.clear();
  for (int64_t line = 0; line * shape.segment_length < starts.numel(); ++line)
    shape.segments.push_back(corner + offset_of(starts, starts.rank() - 1, line));
  shape.columns = outputs;
  shape.b_row_step = weight.shape[0];
  shape.b_column_step = 1;

  // The product's own epilogue would write a large weight an element to a cache line.
  constexpr int64_t kLargeWeight = 1 << 15;
  const int64_t area = conv.window.kernel.product();
  const bool is_staged =
      conv.groups == 1 && area > 1 && area <= kMostWrittenTaps && weight.numel() >= kLargeWeight;
  const size_t products_at = images.scratch.add(is_staged ? sizeof(T) * weight.numel() : 0);
  if (is_staged) result = contiguous_layout(weight.dtype, result.shape);

  const Gemm<T> gemm(std::move(shape), copy_program(weight.dtype), {result});
  const size_t own_bytes = round_up<size_t>(gemm.scratch_bytes(), 128);
  const auto run = [=](const Launch& launch) {
    const auto* x =
        reinterpret_cast<const T*>(images.x.prepare(launch.inputs[0], launch.scratch + own_bytes));
    const auto* y =
        reinterpret_cast<const T*>(images.y.prepare(launch.inputs[1], launch.scratch + own_bytes));
    std::byte* products = is_staged ? launch.scratch + own_bytes + products_at : launch.outputs[0];
    gemm.run(x, y, Operands{products}, launch.scratch);
    if (is_staged)
      move_taps_inside(reinterpret_cast<const T*>(products), launch.output<T>(0), area, inputs,
                       outputs);
  };
  return make_kernel(run, own_bytes + images.scratch.bytes());
}

}  // namespace

KernelPointer prepare(const prim::ConvWeightGrad& primitive, const KernelRequest& request) {
  if (KernelPointer kernel = prepare_winograd_weight_grad(primitive, request)) return kernel;
  const Images images(primitive.window, request);
  const WeightMatrices weight(request.outputs[0], primitive.groups, false);
  return with_float_type(request.outputs[0].dtype, [&]<class T>(T) {
    return weight.is_channelwise() ? channelwise_kernel<T>(images, weight, request)
                                   : product_kernel<T>(images, primitive, request);
  });
}

}  // namespace tensel::cpu
