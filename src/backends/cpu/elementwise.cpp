#include "backends/cpu/elementwise.h"

#include <algorithm>
#include <cstdlib>

#include "backends/cpu/kernels.h"

namespace tensel::cpu {

/// The layouts in the order of the loops.
struct ElementwiseKernel::Arranged {
  std::vector<Layout> layouts;
  bool has_transposed_operand = false;

  explicit Arranged(std::vector<Layout> operands) : layouts(std::move(operands)) {
    reorder(memory_order(layouts.back()));
    if (collapse(layouts, 0, layouts[0].rank()) == 0) {
      for (Layout& layout : layouts) layout = {layout.dtype, {1}, {1}};
    }
    // The dimension along which a transposed operand is adjacent becomes the rows of the tiles.
    const size_t last = layouts[0].rank() - 1;
    for (const Layout& layout : layouts) {
      const auto adjacent = std::ranges::find(layout.strides, 1) - layout.strides.begin();
      if (std::abs(layout.strides[last]) <= 1 || static_cast<size_t>(adjacent) >= last) continue;
      make_rows_of(adjacent);
      has_transposed_operand = true;
      return;
    }
    if (last >= 2) lengthen_rows(last);
  }

  /// Each matrix costs a call, so where they are small, the longest dimension becomes their rows.
  void lengthen_rows(size_t last) {
    const Shape& shape = layouts[0].shape;
    const int64_t elements = shape[last - 1] * shape[last];
    const bool fills_lines = shape[last] * layouts.back().element_bytes() >= 128;
    if (shape[last - 1] >= kGranule || elements >= (fills_lines ? 1024 : 64)) return;
    make_rows_of(std::max_element(shape.begin(), shape.end() - 1) - shape.begin());
  }

  void make_rows_of(int64_t dim) {
    Dims order = row_major_order(layouts[0].rank());
    order.erase(dim);
    order.insert(order.size() - 1, dim);
    reorder(order);
  }

  void reorder(const Dims& order) {
    for (Layout& layout : layouts) layout = permuted(layout, order);
  }
};

ElementwiseKernel::ElementwiseKernel(const Program& program, std::vector<Layout> layouts)
    : ElementwiseKernel(program, Arranged(std::move(layouts))) {}

ElementwiseKernel::ElementwiseKernel(const Program& program, const Arranged& arranged)
    : loop_(program, arranged.layouts), columns_(arranged.layouts[0].shape.back()) {
  constexpr int64_t kLongRow = 4096;
  const int64_t grain = arranged.has_transposed_operand ? columns_ * kGranule
                        : columns_ < kLongRow           ? columns_
                                                        : 4 * kGranule;
  partition_ = Partition(arranged.layouts[0].numel(), loop_.nanoseconds_per_element(),
                         std::max<int64_t>(grain, 1));
}

void ElementwiseKernel::run(const Operands& operands) const {
  partition_.run([&](int64_t begin, int64_t end, int /*thread*/) {
    for_each_rectangle(begin, end, columns_,
                       [&](int64_t row, int64_t rows, int64_t column, int64_t columns) {
                         loop_.run(operands, row, rows, column, columns);
                       });
  });
}

void ElementwiseKernel::copy(const void* from, void* to) const {
  run(Operands{static_cast<std::byte*>(const_cast<void*>(from)), static_cast<std::byte*>(to)});
}

KernelPointer prepare(const prim::Elementwise& primitive, const KernelRequest& request) {
  std::vector<DType> inputs;
  for (const Layout& input : request.inputs) inputs.push_back(input.dtype);
  return std::make_unique<ElementwiseKernel>(
      single_instruction(primitive.op, primitive.dtype, inputs), operand_layouts(request));
}

KernelPointer prepare(const prim::Map& primitive, const KernelRequest& request) {
  return make_kernel(
      [function = primitive.function, layout = request.inputs[0]](const Launch& launch) {
        function->value(layout.dtype, launch.inputs[0], launch.outputs[0], layout.numel());
      });
}

KernelPointer prepare(const prim::HostCall& primitive, const KernelRequest& /*request*/) {
  return make_kernel(
      [function = primitive.function](const Launch& launch) { (*function)(launch.outputs[0]); });
}

}  // namespace tensel::cpu
