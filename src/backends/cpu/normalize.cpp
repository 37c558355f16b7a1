#include "backends/cpu/row_kernel.h"

namespace tensel::cpu {
namespace {

/// Bundles of rows along the last axis, which stay in L1 through all the passes over them.
Lines bundled_rows(const std::vector<Layout>& layouts) {
  constexpr int64_t kBundleElements = 1024;
  const int64_t n = layouts[0].shape.back();
  return {layouts, static_cast<int64_t>(layouts[0].rank()) - 1, 15 + 0.4 * static_cast<double>(n),
          std::clamp<int64_t>(kBundleElements / n, 1, kMaxNormalizedRows), true};
}

template <class T>
Rows<T> rows_of(T* data, size_t operand, const Lines& lines, const Lines::Bundle& bundle) {
  return {data + bundle.offsets[operand], lines.across(operand)};
}

template <class T>
const T* optional_input(const Launch& launch, size_t index) {
  return index < launch.inputs.size() ? launch.input<T>(index) : nullptr;
}

}  // namespace

KernelPointer prepare(const prim::Normalize& primitive, const KernelRequest& request) {
  const Layout& x = request.inputs[0];
  const Lines lines = bundled_rows({x, request.outputs[0]});
  return bundle_kernel(
      x.dtype, lines,
      [=, n = x.shape.back()]<class T>(const RowLoops<T>& loops, const Launch& launch,
                                       const Lines::Bundle& bundle) {
        loops.normalize(
            {rows_of(launch.input<T>(0), 0, lines, bundle), optional_input<T>(launch, 1),
             optional_input<T>(launch, 2), primitive.is_centered, primitive.eps, bundle.width, n},
            rows_of(launch.output<T>(0), 1, lines, bundle));
      });
}

KernelPointer prepare(const prim::NormalizeGrad& primitive, const KernelRequest& request) {
  const Layout& x = request.inputs[1];
  const Lines lines = bundled_rows({request.inputs[0], x, request.outputs[0], request.outputs[1]});
  return bundle_kernel(
      x.dtype, lines,
      [=, n = x.shape.back()]<class T>(const RowLoops<T>& loops, const Launch& launch,
                                       const Lines::Bundle& bundle) {
        loops.normalize_grad(
            {rows_of(launch.input<T>(1), 1, lines, bundle), optional_input<T>(launch, 2), nullptr,
             primitive.is_centered, primitive.eps, bundle.width, n},
            rows_of(launch.input<T>(0), 0, lines, bundle),
            rows_of(launch.output<T>(0), 2, lines, bundle),
            rows_of(launch.output<T>(1), 3, lines, bundle));
      });
}

}  // namespace tensel::cpu
