// Softmax, cross-entropy and the normalisations, which work on one row at a time.

#include <cmath>

#include "backends/cpu/kernels.h"
#include "backends/cpu/lines.h"
#include "backends/cpu/program_loop.h"
#include "backends/cpu/simd/rows.h"
#include "core/check.h"
#include "core/element.h"

namespace tensel::cpu {
namespace {

/// A kernel that calls `body(loops, launch, offsets, n)` for each row, with an offset for each
/// layout.
template <class Body>
KernelPointer row_kernel(std::vector<Layout> layouts, int64_t axis, Body body) {
  const int64_t n = layouts[0].shape[axis];
  const DType dtype = layouts[0].dtype;
  const Lines lines(std::move(layouts), axis, 20 + 0.5 * static_cast<double>(n));
  return with_float_type(dtype, [&]<class T>(T) {
    return make_kernel([=, loops = row_loops<T>()](const Launch& launch) {
      lines.for_each([&](const Lines::Bundle& row, int /*thread*/) {
        body(loops, launch, row.offsets.data(), n);
      });
    });
  });
}

/// The layouts of a cross-entropy, with a second dimension added to those that hold a value a row.
std::vector<Layout> as_columns(std::vector<Layout> layouts) {
  for (Layout& layout : layouts) {
    if (layout.rank() == 2) continue;
    layout.shape.push_back(1);
    layout.strides.push_back(0);
  }
  return layouts;
}

void check_class(int64_t target, int64_t classes) {
  if (target < 0 || target >= classes)
    fail<IndexError>("cross_entropy: a class must be in [0, {}), got {}", classes, target);
}

template <class T>
const T* optional_input(const Launch& launch, size_t index) {
  return index < launch.inputs.size() ? launch.input<T>(index) : nullptr;
}

int64_t last_axis(const KernelRequest& request) {
  return static_cast<int64_t>(request.inputs[0].rank()) - 1;
}

}  // namespace

KernelPointer prepare(const prim::Softmax& primitive, const KernelRequest& request) {
  return row_kernel(
      operand_layouts(request), primitive.axis,
      [is_log = primitive.is_log]<class T>(const RowLoops<T>& loops, const Launch& launch,
                                           const int64_t* at, int64_t n) {
        const T* x = launch.input<T>(0) + at[0];
        T* y = launch.output<T>(0) + at[1];
        const T largest = loops.largest(x, n);
        const T total = loops.exponentials(x, largest, is_log ? nullptr : y, n);
        is_log ? loops.affine(x, largest, 1, -std::log(total), y, n)
               : loops.affine(y, 0, 1 / total, 0, y, n);
      });
}

KernelPointer prepare(const prim::SoftmaxGrad& primitive, const KernelRequest& request) {
  return row_kernel(
      operand_layouts(request), primitive.axis,
      [is_log = primitive.is_log]<class T>(const RowLoops<T>& loops, const Launch& launch,
                                           const int64_t* at, int64_t n) {
        loops.softmax_grad(launch.input<T>(0) + at[0], launch.input<T>(1) + at[1], is_log,
                           launch.output<T>(0) + at[2], n);
      });
}

KernelPointer prepare(const prim::CrossEntropy& primitive, const KernelRequest& request) {
  return row_kernel(as_columns(operand_layouts(request)), 1,
                    [primitive]<class T>(const RowLoops<T>& loops, const Launch& launch,
                                         const int64_t* at, int64_t n) {
                      const T* logits = launch.input<T>(0) + at[0];
                      const int64_t target = launch.input<int64_t>(1)[at[1]];
                      T& loss = launch.output<T>(0)[at[2]];
                      loss = 0;
                      if (target == primitive.ignore_index) return;
                      check_class(target, n);
                      const T largest = loops.largest(logits, n);
                      loss = std::log(loops.exponentials(logits, largest, nullptr, n)) +
                             (largest - logits[target]);
                    });
}

KernelPointer prepare(const prim::CrossEntropyGrad& primitive, const KernelRequest& request) {
  return row_kernel(as_columns(operand_layouts(request)), 1,
                    [primitive]<class T>(const RowLoops<T>& loops, const Launch& launch,
                                         const int64_t* at, int64_t n) {
                      const T* logits = launch.input<T>(0) + at[0];
                      const int64_t target = launch.input<int64_t>(1)[at[1]];
                      const T gradient = launch.input<T>(2)[at[2]];
                      T* result = launch.output<T>(0) + at[3];
                      if (target == primitive.ignore_index) {
                        std::fill_n(result, n, T{0});
                        return;
                      }
                      check_class(target, n);
                      const T total =
                          loops.exponentials(logits, loops.largest(logits, n), result, n);
                      const T at_target = (result[target] / total - 1) * gradient;
                      loops.affine(result, 0, gradient / total, 0, result, n);
                      result[target] = at_target;
                    });
}

KernelPointer prepare(const prim::Normalize& primitive, const KernelRequest& request) {
  return row_kernel({request.inputs[0], request.outputs[0]}, last_axis(request),
                    [primitive]<class T>(const RowLoops<T>& loops, const Launch& launch,
                                         const int64_t* at, int64_t n) {
                      loops.normalize(launch.input<T>(0) + at[0], optional_input<T>(launch, 1),
                                      optional_input<T>(launch, 2), primitive.is_centered,
                                      primitive.eps, launch.output<T>(0) + at[1], n);
                    });
}

KernelPointer prepare(const prim::NormalizeGrad& primitive, const KernelRequest& request) {
  return row_kernel({request.inputs[0], request.inputs[1], request.outputs[0], request.outputs[1]},
                    last_axis(request),
                    [primitive]<class T>(const RowLoops<T>& loops, const Launch& launch,
                                         const int64_t* at, int64_t n) {
                      loops.normalize_grad(launch.input<T>(0) + at[0], launch.input<T>(1) + at[1],
                                           optional_input<T>(launch, 2), primitive.is_centered,
                                           primitive.eps, launch.output<T>(0) + at[2],
                                           launch.output<T>(1) + at[3], n);
                    });
}

}  // namespace tensel::cpu
