// Gather and the scatters.

#include <cmath>
#include <cstring>

#include "backends/cpu/elementwise.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/lines.h"
#include "core/check.h"
#include "core/element.h"

namespace tensel::cpu {
namespace {

struct IndexCheck {
  std::string_view operation;
  int64_t axis;
  int64_t size;
  bool wraps = false;

  int64_t operator()(int64_t index) const {
    if (static_cast<uint64_t>(index) >= static_cast<uint64_t>(size)) [[unlikely]]
      return wrap(index);
    return index;
  }
  [[gnu::noinline]] int64_t wrap(int64_t index) const {
    if (wraps && index < 0 && index >= -size) return index + size;
    fail<IndexError>("{}: index {} is out of range for dim {} of size {}", operation, index, axis,
                     size);
  }
};

template <class F>
KernelPointer with_index_type(DType dtype, const F& function) {
  return dtype == int32 ? function(int32_t{}) : function(int64_t{});
}

template <class T, class Index>
KernelPointer gather_kernel(const prim::Gather& gather, const KernelRequest& request) {
  // The lines run along the innermost dimension of the result, with the source seen as if every
  // index were 0.
  Layout source = request.inputs[0];
  const IndexCheck checked{gather.operation, gather.axis, source.shape[gather.axis], gather.wraps};
  const int64_t pitch = std::exchange(source.strides[gather.axis], 0);
  source.shape = request.inputs[1].shape;
  std::vector<Layout> layouts{request.outputs[0], request.inputs[1], source};
  const Dims order = memory_order(layouts[0]);
  for (Layout& layout : layouts) layout = permuted(layout, order);
  if (collapse(layouts, 0, order.size()) == 0) {
    for (Layout& layout : layouts) layout = {layout.dtype, {1}, {0}};
  }
  const int64_t length = layouts[0].shape.back();
  const bool copies_lines = layouts[1].strides.back() == 0 && layouts[2].strides.back() == 1;
  const Lines lines(layouts, static_cast<int64_t>(layouts[0].rank()) - 1,
                    5 + (copies_lines ? 0.1 : 0.7) * static_cast<double>(length),
                    copies_lines ? Lines::kMaxBundle : 1, copies_lines);

  return make_kernel([=](const Launch& launch) {
    lines.for_each([&](const Lines::Bundle& line, int /*thread*/) {
      T* out = launch.output<T>(0) + line.offsets[0];
      const Index* indices = launch.input<Index>(1) + line.offsets[1];
      const T* from = launch.input<T>(0) + line.offsets[2];
      const IndexCheck in_range = checked;
      if (copies_lines) {
        const std::array steps{lines.across(0), lines.across(1), lines.across(2)};
        for (int64_t i = 0, end = line.width, scale = pitch, count = length; i < end; ++i) {
          std::memcpy(out + i * steps[0],
                      from + i * steps[2] + in_range(indices[i * steps[1]]) * scale,
                      count * sizeof(T));
        }
        return;
      }
      const int64_t index_step = lines.along(1);
      const int64_t source_step = lines.along(2);
      if (index_step == 1 && source_step == 0 && pitch == 1) {
        for (int64_t i = 0, end = length; i < end; ++i) out[i] = from[in_range(indices[i])];
        return;
      }
      for (int64_t i = 0, end = length, scale = pitch; i < end; ++i)
        out[i] = from[i * source_step + in_range(indices[i * index_step]) * scale];
    });
  });
}

/// Threads take different lines along the axis, and each line is walked in order, so repeated
/// indices give the same result at any thread count.
template <class T, class Index, class Combine>
KernelPointer scatter_kernel(int64_t axis, const KernelRequest& request, Combine combine) {
  const Layout& result = request.outputs[0];
  const IndexCheck checked{"scatter", axis, result.shape[axis]};
  const int64_t length = request.inputs[1].shape[axis];
  const Lines lines({result, request.inputs[1], request.inputs[2]}, axis,
                    static_cast<double>(length), Lines::kMaxBundle);

  Layout distinct = permuted(request.inputs[1], memory_order(request.inputs[1]));
  for (size_t dim = 0; dim < distinct.rank(); ++dim) {
    if (distinct.strides[dim] == 0) distinct.shape[dim] = std::min<int64_t>(distinct.shape[dim], 1);
  }
  if (collapse(std::span(&distinct, 1), 0, distinct.rank()) == 0)
    distinct = {distinct.dtype, {1}, {0}};

  return make_kernel(
      [=, start = ElementwiseKernel(request.inputs[0], result)](const Launch& launch) {
        // In place, a bad index must be found before anything is written.
        if (launch.inputs[0] == launch.outputs[0]) {
          for (int64_t i = 0; i < distinct.numel(); i += distinct.shape.back()) {
            const Index* line = launch.input<Index>(1) + offset_of(distinct, distinct.rank(), i);
            for (int64_t j = 0; j < distinct.shape.back(); ++j)
              checked(line[j * distinct.strides.back()]);
          }
        } else {
          start.copy(launch.inputs[0], launch.outputs[0]);
        }
        lines.for_each([&](const Lines::Bundle& bundle, int /*thread*/) {
          T* out = launch.output<T>(0) + bundle.offsets[0];
          const IndexCheck in_range = checked;
          const int64_t pitch = lines.along(0);
          const int64_t width = bundle.width;
          const std::array<int64_t, 3> steps{lines.across(0), lines.across(1), lines.across(2)};
          const bool moves_rows = steps == std::array<int64_t, 3>{1, 0, 1};
          if (width == 1) {
            const Index* index = launch.input<Index>(1) + bundle.offsets[1];
            const T* source = launch.input<T>(2) + bundle.offsets[2];
            const int64_t index_step = lines.along(1);
            const int64_t source_step = lines.along(2);
            for (int64_t i = 0, end = length; i < end; ++i) {
              T& place = out[in_range(index[i * index_step]) * pitch];
              place = combine(place, source[i * source_step]);
            }
            return;
          }
          for (int64_t i = 0; i < length; ++i) {
            const Index* indices = launch.input<Index>(1) + bundle.offsets[1] + i * lines.along(1);
            const T* source = launch.input<T>(2) + bundle.offsets[2] + i * lines.along(2);
            if (moves_rows) {
              T* row = out + in_range(indices[0]) * pitch;
              for (int64_t j = 0; j < width; ++j) row[j] = combine(row[j], source[j]);
              continue;
            }
            for (int64_t j = 0; j < width; ++j) {
              T& place = out[in_range(indices[j * steps[1]]) * pitch + j * steps[0]];
              place = combine(place, source[j * steps[2]]);
            }
          }
        });
      });
}

}  // namespace

KernelPointer prepare(const prim::Gather& primitive, const KernelRequest& request) {
  return with_index_type(request.inputs[1].dtype, [&]<class Index>(Index) {
    return with_element_size(element_size(request.inputs[0].dtype), [&]<class T>(T) {
      return gather_kernel<T, Index>(primitive, request);
    });
  });
}

KernelPointer prepare(const prim::Scatter& primitive, const KernelRequest& request) {
  const DType dtype = request.inputs[0].dtype;
  return with_index_type(request.inputs[1].dtype, [&]<class Index>(Index) {
    const auto adding = [&]<class T>(T) {
      return scatter_kernel<T, Index>(primitive.axis, request, std::plus<T>());
    };
    const auto replacing = [&]<class T>(T) {
      return scatter_kernel<T, Index>(primitive.axis, request,
                                      [](T /*old*/, T value) { return value; });
    };
    if (!primitive.accumulate) return with_element_size(element_size(dtype), replacing);
    if (dtype == bool_)
      return scatter_kernel<uint8_t, Index>(primitive.axis, request, std::bit_or<uint8_t>());
    return is_floating_point(dtype) ? with_float_type(dtype, adding)
                                    : with_element_size(element_size(dtype), adding);
  });
}

KernelPointer prepare(const prim::ScatterFold& primitive, const KernelRequest& request) {
  const auto combine = [fold = primitive.fold](float old, float value) {
    if (fold == prim::Fold::Prod) return old * value;
    const float extreme = fold == prim::Fold::Max ? std::max(old, value) : std::min(old, value);
    return std::isnan(value) ? value : extreme;
  };
  return scatter_kernel<float, int64_t>(primitive.axis, request, combine);
}

}  // namespace tensel::cpu
