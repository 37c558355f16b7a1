#include "backends/cpu/correlation.h"

#include <algorithm>

namespace tensel::cpu {

Correlation forward_correlation(const prim::Window& window) {
  Correlation correlation;
  for (size_t axis = 0; axis < window.input.size(); ++axis) {
    Sweep sweep{window.output[axis], window.stride[axis], 0, 1, {}};
    for (int64_t index = 0; index < window.kernel[axis]; ++index)
      sweep.taps.push_back({index * window.dilation[axis] - window.before[axis], index});
    correlation.push_back(std::move(sweep));
  }
  return correlation;
}

std::vector<Correlation> transposed_correlations(const prim::Window& window) {
  std::vector<Correlation> correlations(1);
  for (size_t axis = 0; axis < window.input.size(); ++axis) {
    const int64_t stride = window.stride[axis];
    std::vector<Correlation> extended;
    for (int64_t phase = 0; phase < std::min(stride, window.input[axis]); ++phase) {
      Sweep sweep{ceil_div(window.input[axis] - phase, stride), 1, phase, stride, {}};
      for (int64_t index = window.kernel[axis]; index-- > 0;) {
        const int64_t distance = phase + window.before[axis] - index * window.dilation[axis];
        if (distance % stride == 0) sweep.taps.push_back({distance / stride, index});
      }
      for (Correlation correlation : correlations) {
        correlation.push_back(sweep);
        extended.push_back(std::move(correlation));
      }
    }
    correlations = std::move(extended);
  }
  return correlations;
}

Footprint footprint_of(const std::vector<Correlation>& correlations) {
  const size_t rank = correlations.front().size();
  Footprint footprint{Dims::filled(rank, 0), Dims::filled(rank, 0)};
  for (const Correlation& correlation : correlations) {
    for (size_t axis = 0; axis < rank; ++axis) {
      const Sweep& sweep = correlation[axis];
      if (sweep.taps.empty()) continue;
      footprint.first[axis] = std::min(footprint.first[axis], sweep.taps.front().shift);
      footprint.end[axis] = std::max(footprint.end[axis],
                                     (sweep.count - 1) * sweep.step + sweep.taps.back().shift + 1);
    }
  }
  return footprint;
}

std::vector<int64_t> tap_offsets(const Correlation& correlation, int64_t Sweep::Tap::* field,
                                 const Dims& strides) {
  std::vector<int64_t> offsets{0};
  for (size_t axis = 0; axis < correlation.size(); ++axis) {
    std::vector<int64_t> extended;
    for (const int64_t outer : offsets) {
      for (const Sweep::Tap& tap : correlation[axis].taps)
        extended.push_back(outer + tap.*field * strides[axis + 2]);
    }
    offsets = std::move(extended);
  }
  return offsets;
}

Layout window_starts(const Correlation& correlation, DType dtype, int64_t batch,
                     const Dims& strides) {
  Layout starts{dtype, {batch}, {strides[0]}};
  for (size_t axis = 0; axis < correlation.size(); ++axis) {
    starts.shape.push_back(correlation[axis].count);
    starts.strides.push_back(correlation[axis].step * strides[axis + 2]);
  }
  return starts;
}

}  // namespace tensel::cpu
