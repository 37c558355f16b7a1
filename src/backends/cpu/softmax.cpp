// Softmax and cross-entropy. Long rows are vectorised along the row, and short or strided ones
// across neighbouring rows.

#include <algorithm>

#include "backends/cpu/block.h"
#include "backends/cpu/program_loop.h"
#include "backends/cpu/row_kernel.h"
#include "core/check.h"

namespace tensel::cpu {
namespace {

constexpr int64_t kLongestShortRow = 48;
constexpr int64_t kShortRowsAtOnce = 64;

/// A bundle of short rows as its transpose.
template <class T>
struct ShortRows {
  ShortRows(const T* x, int64_t row_step, int64_t rows, int64_t n) {
    copy_block(block_of(values.data(), kShortRowsAtOnce), block_of(x, 1, row_step), n, rows,
               sizeof(T));
  }
  /// Their softmax.
  ShortRows(const RowLoops<T>& loops, const T* x, int64_t row_step, int64_t rows, int64_t n,
            bool is_log)
      : ShortRows(x, row_step, rows, n) {
    loops.softmax_columns(values.data(), kShortRowsAtOnce, is_log, values.data(), kShortRowsAtOnce,
                          n, rows);
  }

  T& at(int64_t row, int64_t column) { return values[column * kShortRowsAtOnce + row]; }
  void write(T* y, int64_t row_step, int64_t rows, int64_t n) const {
    copy_block(block_of(y, row_step), block_of(values.data(), 1, kShortRowsAtOnce), rows, n,
               sizeof(T));
  }

  alignas(64) std::array<T, kLongestShortRow * kShortRowsAtOnce> values;
};

Lines short_rows(const std::vector<Layout>& layouts, int64_t axis) {
  return {layouts, axis, 2 + static_cast<double>(layouts[0].shape[axis]), kShortRowsAtOnce, true};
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

/// False for a row that is ignored.
bool counts(int64_t target, int64_t classes, int64_t ignore_index) {
  if (target == ignore_index) return false;
  if (target < 0 || target >= classes)
    fail<IndexError>("cross_entropy: a class must be in [0, {}), got {}", classes, target);
  return true;
}

}  // namespace

KernelPointer prepare(const prim::Softmax& primitive, const KernelRequest& request) {
  const std::vector<Layout> layouts = operand_layouts(request);
  const Layout& input = layouts[0];
  const int64_t n = input.shape[primitive.axis];
  const bool is_log = primitive.is_log;
  if (input.strides[primitive.axis] != 1 && n > 1) {
    const Lines lines(layouts, primitive.axis, 0.6 * static_cast<double>(n), kMaxSoftmaxColumns);
    return bundle_kernel(
        input.dtype, lines,
        [=]<class T>(const RowLoops<T>& loops, const Launch& launch, const Lines::Bundle& columns) {
          loops.softmax_columns(launch.input<T>(0) + columns.offsets[0], lines.along(0), is_log,
                                launch.output<T>(0) + columns.offsets[1], lines.along(1), n,
                                columns.width);
        });
  }
  if (n <= kLongestShortRow) {
    const Lines lines = short_rows(layouts, primitive.axis);
    return bundle_kernel(
        input.dtype, lines,
        [=]<class T>(const RowLoops<T>& loops, const Launch& launch, const Lines::Bundle& rows) {
          ShortRows<T>(loops, launch.input<T>(0) + rows.offsets[0], lines.across(0), rows.width, n,
                       is_log)
              .write(launch.output<T>(0) + rows.offsets[1], lines.across(1), rows.width, n);
        });
  }
  return row_kernel(
      layouts, primitive.axis,
      [is_log]<class T>(const RowLoops<T>& loops, const Launch& launch, const int64_t* at,
                        int64_t length) {
        const T* x = launch.input<T>(0) + at[0];
        T* y = launch.output<T>(0) + at[1];
        const T largest = loops.largest(x, length);
        if (is_log) {
          loops.affine(x, largest, 1, -loops.log_of_exponentials(x, largest, length), y, length);
        } else {
          loops.affine(y, 0, 1 / loops.exponentials(x, largest, y, length), 0, y, length);
        }
      });
}

KernelPointer prepare(const prim::SoftmaxGrad& primitive, const KernelRequest& request) {
  const Layout& y = request.inputs[1];
  const int64_t n = y.shape[primitive.axis];
  const bool is_log = primitive.is_log;
  if (y.strides[primitive.axis] != 1) {
    const Lines lines({y}, primitive.axis, 0.4 * static_cast<double>(n), kMaxSoftmaxColumns);
    return bundle_kernel(
        y.dtype, lines,
        [=]<class T>(const RowLoops<T>& loops, const Launch& launch, const Lines::Bundle& columns) {
          const int64_t at = columns.offsets[0];
          loops.softmax_grad_columns(launch.input<T>(0) + at, launch.input<T>(1) + at, is_log,
                                     launch.output<T>(0) + at, lines.along(0), n, columns.width);
        });
  }
  constexpr int64_t kLongestTransposedRow = 16;
  if (n <= kLongestTransposedRow) {
    const Lines lines = short_rows(operand_layouts(request), primitive.axis);
    return bundle_kernel(
        y.dtype, lines,
        [=]<class T>(const RowLoops<T>& loops, const Launch& launch, const Lines::Bundle& rows) {
          ShortRows<T> slopes(launch.input<T>(0) + rows.offsets[0], lines.across(0), rows.width, n);
          ShortRows<T> outputs(launch.input<T>(1) + rows.offsets[1], lines.across(1), rows.width,
                               n);
          loops.softmax_grad_columns(slopes.values.data(), outputs.values.data(), is_log,
                                     slopes.values.data(), kShortRowsAtOnce, n, rows.width);
          slopes.write(launch.output<T>(0) + rows.offsets[2], lines.across(2), rows.width, n);
        });
  }
  return row_kernel(operand_layouts(request), primitive.axis,
                    [is_log]<class T>(const RowLoops<T>& loops, const Launch& launch,
                                      const int64_t* at, int64_t length) {
                      loops.softmax_grad(launch.input<T>(0) + at[0], launch.input<T>(1) + at[1],
                                         is_log, launch.output<T>(0) + at[2], length);
                    });
}

KernelPointer prepare(const prim::CrossEntropy& primitive, const KernelRequest& request) {
  const std::vector<Layout> layouts = as_columns(operand_layouts(request));
  const int64_t ignored = primitive.ignore_index;
  if (const int64_t n = layouts[0].shape[1]; n <= kLongestShortRow) {
    const Lines lines = short_rows(layouts, 1);
    return bundle_kernel(
        layouts[0].dtype, lines,
        [=]<class T>(const RowLoops<T>& loops, const Launch& launch, const Lines::Bundle& rows) {
          ShortRows<T> logs(loops, launch.input<T>(0) + rows.offsets[0], lines.across(0),
                            rows.width, n, true);
          for (int64_t row = 0; row < rows.width; ++row) {
            const int64_t target =
                launch.input<int64_t>(1)[rows.offsets[1] + row * lines.across(1)];
            launch.output<T>(0)[rows.offsets[2] + row] =
                counts(target, n, ignored) ? 0 - logs.at(row, target) : 0;
          }
        });
  }
  return row_kernel(layouts, 1,
                    [ignored]<class T>(const RowLoops<T>& loops, const Launch& launch,
                                       const int64_t* at, int64_t n) {
                      const T* logits = launch.input<T>(0) + at[0];
                      const int64_t target = launch.input<int64_t>(1)[at[1]];
                      T& loss = launch.output<T>(0)[at[2]];
                      loss = 0;
                      if (!counts(target, n, ignored)) return;
                      const T largest = loops.largest(logits, n);
                      loss = loops.log_of_exponentials(logits, largest, n) +
                             (largest - logits[target]);
                    });
}

KernelPointer prepare(const prim::CrossEntropyGrad& primitive, const KernelRequest& request) {
  const std::vector<Layout> layouts = as_columns(operand_layouts(request));
  const int64_t ignored = primitive.ignore_index;
  if (const int64_t n = layouts[0].shape[1]; n <= kLongestShortRow) {
    const Lines lines = short_rows(layouts, 1);
    return bundle_kernel(
        layouts[0].dtype, lines,
        [=]<class T>(const RowLoops<T>& loops, const Launch& launch, const Lines::Bundle& rows) {
          ShortRows<T> result(loops, launch.input<T>(0) + rows.offsets[0], lines.across(0),
                              rows.width, n, false);
          for (int64_t row = 0; row < rows.width; ++row) {
            const int64_t target =
                launch.input<int64_t>(1)[rows.offsets[1] + row * lines.across(1)];
            const T gradient = launch.input<T>(2)[rows.offsets[2] + row * lines.across(2)];
            const bool is_counted = counts(target, n, ignored);
            if (is_counted) result.at(row, target) -= 1;
            for (int64_t column = 0; column < n; ++column)
              result.at(row, column) = is_counted ? result.at(row, column) * gradient : 0;
          }
          result.write(launch.output<T>(0) + rows.offsets[3], lines.across(3), rows.width, n);
        });
  }
  return row_kernel(layouts, 1,
                    [ignored]<class T>(const RowLoops<T>& loops, const Launch& launch,
                                       const int64_t* at, int64_t n) {
                      const T* logits = launch.input<T>(0) + at[0];
                      const int64_t target = launch.input<int64_t>(1)[at[1]];
                      const T gradient = launch.input<T>(2)[at[2]];
                      T* result = launch.output<T>(0) + at[3];
                      if (!counts(target, n, ignored)) {
                        std::fill_n(result, n, T{0});
                        return;
                      }
                      const T total =
                          loops.exponentials(logits, loops.largest(logits, n), result, n);
                      const T at_target = (result[target] / total - 1) * gradient;
                      loops.affine(result, 0, gradient / total, 0, result, n);
                      result[target] = at_target;
                    });
}

}  // namespace tensel::cpu
