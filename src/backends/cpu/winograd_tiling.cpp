#include <algorithm>
#include <cstring>

#include "backends/cpu/winograd.h"

namespace tensel::cpu {

int64_t WinogradTiling::choose_side(const Correlation& correlation, const WeightMatrices& weight,
                                    const Layout& image, double fixed_cycles) {
  constexpr int64_t kFewestChannels = 16;
  const auto is_plain = [](const Sweep& sweep) {
    return sweep.step == 1 && sweep.result_step == 1 && sweep.taps.size() == 3 &&
           sweep.taps[2].shift - sweep.taps[0].shift == 2;
  };
  if (image.dtype != float32 || correlation.size() != 2 ||
      !std::ranges::all_of(correlation, is_plain) || weight.groups != 1 ||
      std::min(weight.rows, weight.columns) < kFewestChannels || image.numel() == 0) {
    return 0;
  }
  const auto pairs = static_cast<double>(weight.rows * weight.columns);
  const auto channels = static_cast<double>(weight.rows + weight.columns);
  constexpr double kCyclesPerProduct = 1.0 / 14;
  constexpr double kCyclesPerTransformedValue = 0.7;
  double best = 9 * pairs *
                (static_cast<double>(image.shape[0] * correlation[0].count * correlation[1].count) *
                     kCyclesPerProduct +
                 fixed_cycles / 2);
  int64_t best_side = 0;
  for (const int64_t m : {2, 4}) {
    const WinogradTiling tiling(m, correlation, image.shape[0]);
    const double per_tile = pairs * kCyclesPerProduct + channels * kCyclesPerTransformedValue;
    const double cycles = static_cast<double>(tiling.points()) *
                          (static_cast<double>(tiling.count) * per_tile + pairs * fixed_cycles);
    if (cycles >= best) continue;
    best = cycles;
    best_side = m;
  }
  return best_side;
}

WinogradTiling::WinogradTiling(int64_t m, const Correlation& correlation, int64_t batch)
    : side(m),
      height(correlation[0].count),
      width(correlation[1].count),
      down(ceil_div(height, m)),
      across(ceil_div(width, m)),
      count(batch * down * across),
      row_shift(correlation[0].taps[0].shift),
      column_shift(correlation[1].taps[0].shift),
      transforms(winograd_transforms(m)) {}

SquareReader::SquareReader(const Layout& image, ScratchPlan& scratch)
    : shape_(image.shape), image_(image, {}, scratch) {}

void SquareReader::transform(WinogradTransforms::Transform transform, const float* image,
                             int64_t channels, WinogradTiling::Corner corner, int64_t size,
                             Grid to) const {
  const Dims& strides = image_.strides();

  const auto cell = [&](int64_t i, int64_t j) {
    return image + corner.image * strides[0] + (corner.row + i) * strides[2] +
           (corner.column + j) * strides[3];
  };
  const int64_t first_row = std::max<int64_t>(-corner.row, 0);
  const int64_t first_column = std::max<int64_t>(-corner.column, 0);
  const int64_t end_row = std::min(size, shape_[2] - corner.row);
  const int64_t end_column = std::min(size, shape_[3] - corner.column);
  if (first_row == 0 && first_column == 0 && end_row == size && end_column == size) {
    return transform({const_cast<float*>(cell(0, 0)), strides[2], strides[3]}, to, channels);
  }
  constexpr int64_t kChannelsAtOnce = 32;
  alignas(64) std::array<float, 6 * 6 * kChannelsAtOnce> square{};
  for (int64_t first = 0; first < channels; first += kChannelsAtOnce, to.data += kChannelsAtOnce) {
    const int64_t count = std::min(kChannelsAtOnce, channels - first);
    for (int64_t i = first_row; i < end_row; ++i) {
      for (int64_t j = first_column; j < end_column; ++j) {
        float* place = &square[(i * size + j) * kChannelsAtOnce];
        count == kChannelsAtOnce
            ? std::memcpy(place, cell(i, j) + first, sizeof(float) * kChannelsAtOnce)
            : std::memcpy(place, cell(i, j) + first, sizeof(float) * count);
      }
    }
    transform({square.data(), size * kChannelsAtOnce, kChannelsAtOnce}, to, count);
  }
}

}  // namespace tensel::cpu
