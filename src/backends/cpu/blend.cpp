#include <algorithm>

#include "backends/cpu/kernels.h"
#include "backends/cpu/partition.h"
#include "backends/cpu/simd/blends.h"
#include "core/element.h"

namespace tensel::cpu {
namespace {

/// A Blend's input as [outer][size][inner], and its result as [outer][count][inner].
struct BlendSizes {
  BlendSizes(const Layout& blended, const Layout& table, int64_t axis, int64_t length)
      : size(length), taps(table.shape[0]), count(table.shape[1]) {
    bool is_inside = false;
    for (const int64_t dim : memory_order(blended)) {
      if (dim != axis) (is_inside ? inner : outer) *= blended.shape[dim];
      is_inside = is_inside || dim == axis;
    }
  }

  double nanoseconds_per_line() const {
    return static_cast<double>(taps) * (0.5 + 0.08 * static_cast<double>(inner));
  }

  int64_t size;
  int64_t taps;
  int64_t count;
  int64_t outer = 1;
  int64_t inner = 1;
};

}  // namespace

KernelPointer prepare(const prim::Blend& primitive, const KernelRequest& request) {
  const Layout& input = request.inputs[0];
  const BlendSizes s(input, request.inputs[1], primitive.axis, input.shape[primitive.axis]);
  const Partition lines(s.outer * s.count, s.nanoseconds_per_line());
  return with_float_type(input.dtype, [&]<class T>(T) {
    return make_kernel([=, blend = blend_loops<T>().blend](const Launch& launch) {
      lines.run([&](int64_t begin, int64_t end, int /*thread*/) {
        for_each_rectangle(
            begin, end, s.count, [&](int64_t outer, int64_t matrices, int64_t j, int64_t count) {
              blend({launch.input<T>(0) + outer * s.size * s.inner,
                     launch.output<T>(0) + (outer * s.count + j) * s.inner, matrices,
                     s.size * s.inner, s.count * s.inner, s.inner, s.inner,
                     launch.input<int64_t>(1) + j, launch.input<T>(2) + j, count, s.taps, s.count});
            });
      });
    });
  });
}

// Threads take different matrices or inner positions, so each sum has one order.
KernelPointer prepare(const prim::BlendGrad& primitive, const KernelRequest& request) {
  constexpr int64_t kNarrowestShare = 128;
  const BlendSizes s(request.inputs[0], request.inputs[1], primitive.axis, primitive.size);
  const Partition columns(
      s.outer * s.inner,
      s.nanoseconds_per_line() * static_cast<double>(s.count) / static_cast<double>(s.inner),
      s.outer >= 8 ? s.inner : kNarrowestShare);
  return with_float_type(request.inputs[0].dtype, [&]<class T>(T) {
    return make_kernel([=, spread = blend_loops<T>().spread](const Launch& launch) {
      const auto spread_part = [&](int64_t outer, int64_t matrices, int64_t i, int64_t width) {
        T* to = launch.output<T>(0) + outer * s.size * s.inner + i;
        const int64_t runs = width == s.inner ? 1 : s.size;
        for (int64_t run = 0; run < runs; ++run)
          std::fill_n(to + run * s.inner, matrices * s.size * width / runs, 0);
        spread({launch.input<T>(0) + outer * s.count * s.inner + i, to, matrices, s.count * s.inner,
                s.size * s.inner, width, s.inner, launch.input<int64_t>(1), launch.input<T>(2),
                s.count, s.taps, s.count});
      };
      // A few matrices at a time, whose zeros are still in the cache when they are added to.
      const int64_t step = s.inner * (s.inner < 16 ? 16 : 1);
      columns.run([&](int64_t begin, int64_t end, int /*thread*/) {
        for (int64_t next = 0; begin < end; begin = next) {
          next = std::min(end, (begin / step + 1) * step);
          for_each_rectangle(begin, next, s.inner, spread_part);
        }
      });
    });
  });
}

}  // namespace tensel::cpu
