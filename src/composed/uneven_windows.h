#pragma once

#include <span>
#include <utility>
#include <vector>

#include "primitives/primitive.h"
#include "tensel/function_ref.h"
#include "tensel/tensor.h"

namespace tensel::composed {

/// Windows along one spatial axis of an image [N, C, spatial...], none of them empty.
struct UnevenWindows {
  /// `bounds(i)` gives where window i begins and ends.
  UnevenWindows(int64_t count, FunctionRef<std::pair<int64_t, int64_t>(int64_t)> bounds);

  std::vector<int64_t> starts;
  std::vector<int64_t> lengths;
};

// Each takes the windows of every spatial axis.

Tensor window_sums(const Tensor& image, std::span<const UnevenWindows> axes);
/// The same for sliding windows, whose padding counts as zeros.
Tensor window_sums(const Tensor& image, const prim::Window& window);
/// The gradient goes to the first of equal values alone.
Tensor window_maxima(const Tensor& image, std::span<const UnevenWindows> axes);

}  // namespace tensel::composed
