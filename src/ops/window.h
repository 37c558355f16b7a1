#pragma once

#include <string_view>
#include <vector>

#include "primitives/primitive.h"
#include "tensel/tensor.h"

// What convolution and pooling share.

namespace tensel {

/// `values` with an entry, of at least `minimum`, for each of `rank` spatial dimensions.
Dims spatial_option(std::string_view operation, std::string_view option, const Dims& values,
                    size_t rank, int64_t minimum);

/// `x` as [N, C, spatial...] in its compute dtype.
Tensor batched_image(std::string_view operation, const Tensor& x, size_t rank);
/// Undoes `batched_image` on a result.
Tensor like_input(const Tensor& result, const Tensor& x);

Shape spatial_shape(const Tensor& image);

/// The largest element of each window, and its int32 position in the flattened image.
std::vector<Tensor> pool_maxima(const Tensor& image, const prim::Window& window);

/// How far a dilated kernel reaches along an axis.
inline int64_t reach(const prim::Window& window, size_t axis) {
  return (window.kernel[axis] - 1) * window.dilation[axis] + 1;
}

/// Sets `window.output` from the other fields. With `ceil_mode`, a last window that overhangs the
/// padding counts if it starts inside the input.
void fit_output(std::string_view operation, prim::Window& window, const Dims& after,
                bool ceil_mode);

}  // namespace tensel
