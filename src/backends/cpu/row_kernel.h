#pragma once

#include "backends/cpu/kernels.h"
#include "backends/cpu/lines.h"
#include "backends/cpu/simd/rows.h"
#include "core/element.h"

namespace tensel::cpu {

/// A kernel that calls `body(loops, launch, bundle)` for each bundle of lines.
template <class Body>
KernelPointer bundle_kernel(DType dtype, const Lines& lines, Body body) {
  return with_float_type(dtype, [&]<class T>(T) {
    return make_kernel([=, loops = row_loops<T>()](const Launch& launch) {
      lines.for_each(
          [&](const Lines::Bundle& bundle, int /*thread*/) { body(loops, launch, bundle); });
    });
  });
}

/// A kernel that calls `body(loops, launch, offsets, n)` for each row, with an offset for each
/// layout.
template <class Body>
KernelPointer row_kernel(const std::vector<Layout>& layouts, int64_t axis, Body body) {
  const int64_t n = layouts[0].shape[axis];
  return bundle_kernel(layouts[0].dtype, Lines(layouts, axis, 20 + 0.5 * static_cast<double>(n)),
                       [=](const auto& loops, const Launch& launch, const Lines::Bundle& row) {
                         body(loops, launch, row.offsets.data(), n);
                       });
}

}  // namespace tensel::cpu
