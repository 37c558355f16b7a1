// The kernels that work along one axis in order: argmax, running sums and sorting.

#include <algorithm>
#include <bit>
#include <cmath>

#include "backends/cpu/kernels.h"
#include "backends/cpu/lines.h"
#include "backends/cpu/program_loop.h"
#include "backends/cpu/simd/folds.h"
#include "backends/cpu/simd/rows.h"

namespace tensel::cpu {
namespace {

using prim::Fold;

template <class F>
KernelPointer with_wide_type(DType dtype, const F& function) {
  if (dtype == float32) return function(float{});
  if (dtype == float64) return function(double{});
  return dtype == int64 ? function(int64_t{}) : function(uint64_t{});
}

template <class T>
bool is_nan(T value) {
  if constexpr (std::is_floating_point_v<T>) return std::isnan(value);
  return false;
}

/// Gives the place of the extreme of adjacent elements.
template <class T>
auto extreme_finder(Fold fold) {
  if constexpr (std::is_floating_point_v<T>) {
    return fold == Fold::Max ? row_loops<T>().argmax : row_loops<T>().argmin;
  } else {
    return [extreme_of = find_fold_loops(fold, dtype_of<T>()).along](const T* x, int64_t n) {
      T extreme = x[0];
      extreme_of(x, 0, 1, n, &extreme, 0);
      return std::find(x, x + n, extreme) - x;
    };
  }
}

template <class T>
KernelPointer adjacent_arg_reduce(Fold fold, const Lines& lines, int64_t length) {
  return make_kernel([=, find = extreme_finder<T>(fold)](const Launch& launch) {
    lines.for_each([&](const Lines::Bundle& line, int /*thread*/) {
      launch.output<int64_t>(0)[line.offsets[1]] =
          find(launch.input<T>(0) + line.offsets[0], length);
    });
  });
}

template <class T>
using Place = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;

/// The places are as wide as the values and there is no branch, so adjacent lines go in vectors.
template <class T, Fold kFold>
void track_extremes(const T* x, int64_t x_step, int64_t rows, int64_t step, int64_t width,
                    T* __restrict best, Place<T>* __restrict places) {
  for (Place<T> row = 1; row <= rows; ++row) {
    for (int64_t j = 0; j < width; ++j) {
      const T value = x[(row - 1) * x_step + j * step];
      const T old = best[j];
      const Place<T> place = places[j];
      const bool stays = (kFold == Fold::Max ? value <= old : value >= old) || is_nan(old);
      best[j] = stays ? old : value;
      places[j] = stays ? place : row;
    }
  }
}

template <class T>
KernelPointer bundled_arg_reduce(Fold fold, const Lines& lines, int64_t length) {
  const auto track =
      fold == Fold::Max ? track_extremes<T, Fold::Max> : track_extremes<T, Fold::Min>;
  return make_kernel([=](const Launch& launch) {
    lines.for_each([&](const Lines::Bundle& bundle, int /*thread*/) {
      const T* x = launch.input<T>(0) + bundle.offsets[0];
      int64_t* indices = launch.output<int64_t>(0) + bundle.offsets[1];
      std::array<T, Lines::kMaxBundle> best;
      std::array<Place<T>, Lines::kMaxBundle> places;
      for (int64_t j = 0; j < bundle.width; ++j) best[j] = x[j * lines.across(0)];
      // In runs whose places fit, and count from 1.
      constexpr int64_t kRun = 1 << 30;
      for (int64_t first = 0; first < length; first += kRun) {
        std::fill_n(places.begin(), bundle.width, first == 0 ? 1 : 0);
        track(x + first * lines.along(0), lines.along(0), std::min(kRun, length - first),
              lines.across(0), bundle.width, best.data(), places.data());
        for (int64_t j = 0; j < bundle.width; ++j) {
          if (places[j] > 0) indices[j * lines.across(1)] = first + places[j] - 1;
        }
      }
    });
  });
}

/// Long runs of each row suit the prefetcher.
constexpr int64_t kWidestRunningFold = 2048;

template <class T, class Combine>
KernelPointer running_fold(const Lines& lines, int64_t length, int neutral, Combine combine) {
  using Total = std::conditional_t<std::is_floating_point_v<T>, double, uint64_t>;
  void (*add_row)(const T*, Total*, T*, int64_t) = nullptr;
  if constexpr (std::is_floating_point_v<T> && std::is_same_v<Combine, std::plus<>>) {
    if (lines.across(0) == 1 && lines.across(1) == 1) add_row = row_loops<T>().accumulate;
  }
  return make_kernel([=](const Launch& launch) {
    lines.for_each([&](const Lines::Bundle& bundle, int /*thread*/) {
      const T* x = launch.input<T>(0) + bundle.offsets[0];
      T* y = launch.output<T>(0) + bundle.offsets[1];
      // Copies, which a store to `y` cannot change.
      const int64_t count = length, width = bundle.width;
      const int64_t x_along = lines.along(0), y_along = lines.along(1);
      const int64_t x_across = lines.across(0), y_across = lines.across(1);
      const auto advance = [&](Total& total, T value) {
        return static_cast<T>(total = combine(total, static_cast<Total>(value)));
      };
      if (width == 1) {
        auto total = static_cast<Total>(neutral);
        for (int64_t i = 0; i < count; ++i) y[i * y_along] = advance(total, x[i * x_along]);
        return;
      }
      std::array<Total, kWidestRunningFold> totals;
      std::fill_n(totals.begin(), width, static_cast<Total>(neutral));
      for (int64_t i = 0; i < count; ++i, x += x_along, y += y_along) {
        if (add_row != nullptr && width >= kGranule) {
          add_row(x, totals.data(), y, width);
        } else {
          for (int64_t j = 0; j < width; ++j) y[j * y_across] = advance(totals[j], x[j * x_across]);
        }
      }
    });
  });
}

/// An integer that orders as `value` does, with NaN last and both zeros equal.
template <class T>
uint64_t sort_key(T value) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  if constexpr (std::is_floating_point_v<T>) {
    const auto bits = std::bit_cast<uint64_t>(static_cast<double>(value) + 0.0);
    return std::isnan(value) ? UINT64_MAX : (bits & kSign) != 0 ? ~bits : bits | kSign;
  } else {
    return static_cast<uint64_t>(value) ^ (std::is_signed_v<T> ? kSign : 0);
  }
}

struct Keyed {
  uint64_t key;
  int64_t index;
  auto operator<=>(const Keyed&) const = default;
};

/// Stable. It sorts by as many of the highest bits that differ as should tell the items apart, a
/// byte at a time, and then by the lower bits wherever they did not.
void radix_sort(Keyed* const items, Keyed* const spare, int64_t length) {
  constexpr int64_t kFewItems = 40;
  if (length < kFewItems) return std::sort(items, items + length);
  uint64_t differing = 0;
  for (int64_t i = 0; i < length; ++i) differing |= items[i].key ^ items[0].key;
  // The exponent of a float tells little apart.
  const int wanted = round_up(static_cast<int>(std::bit_width<uint64_t>(length)) + 8, 8);
  const int lowest =
      std::max(std::countr_zero(differing), static_cast<int>(std::bit_width(differing)) - wanted);
  Keyed* from = items;
  Keyed* to = spare;
  for (int shift = lowest; shift < 64; shift += 8) {
    if ((differing >> shift & 0xFF) == 0) continue;
    std::array<int64_t, 256> starts{};
    for (int64_t i = 0; i < length; ++i) ++starts[from[i].key >> shift & 0xFF];
    int64_t total = 0;
    for (int64_t& start : starts) total += std::exchange(start, total);
    for (int64_t i = 0; i < length; ++i) to[starts[from[i].key >> shift & 0xFF]++] = from[i];
    std::swap(from, to);
  }
  if (from != items) std::copy_n(from, length, items);
  if (lowest == std::countr_zero(differing)) return;
  for (int64_t first = 0, end = 1; first < length; first = end++) {
    while (end < length && (items[end].key ^ items[first].key) >> lowest == 0) ++end;
    if (end - first > 1) radix_sort(items + first, spare, end - first);
  }
}

/// Collects elements among which are the first `count` in order, and returns how many. Once it has
/// that many, it passes over all that do not beat the last of them.
template <class T>
int64_t collect_first(const T* x, int64_t step, int64_t length, int64_t count, bool descending,
                      Keyed* items) {
  const uint64_t flip = descending ? UINT64_MAX : 0;
  const int64_t room = count * 16 < length ? std::max<int64_t>(2 * count, 8) : length;
  int64_t taken = 0;
  int64_t i = 0;
  for (; i < std::min(room, length); ++i) items[taken++] = {sort_key(x[i * step]) ^ flip, i};
  while (i < length) {
    std::nth_element(items, items + count - 1, items + taken);
    taken = count;
    const T last = x[items[count - 1].index * step];
    for (; i < length && taken < room; ++i) {
      const T value = x[i * step];
      if (descending ? value <= last : value >= last) continue;
      items[taken++] = {sort_key(value) ^ flip, i};
    }
  }
  return taken;
}

}  // namespace

KernelPointer prepare(const prim::ArgReduce& primitive, const KernelRequest& request) {
  const Layout& input = request.inputs[0];
  const int64_t length = input.shape[primitive.axis];
  return with_wide_type(input.dtype, [&]<class T>(T) {
    const auto lines = [&](double per_element, int64_t bundle) {
      return Lines(operand_layouts(request), primitive.axis,
                   5 + per_element * static_cast<double>(length), bundle);
    };
    if (input.strides[primitive.axis] == 1)
      return adjacent_arg_reduce<T>(primitive.fold, lines(0.15, 1), length);
    return bundled_arg_reduce<T>(primitive.fold, lines(0.7, Lines::kMaxBundle), length);
  });
}

KernelPointer prepare(const prim::Cumulative& primitive, const KernelRequest& request) {
  const int64_t length = request.inputs[0].shape[primitive.axis];
  const Lines lines(operand_layouts(request), primitive.axis, static_cast<double>(length),
                    kWidestRunningFold);
  return with_wide_type(request.inputs[0].dtype, [&]<class T>(T) {
    return primitive.fold == Fold::Sum ? running_fold<T>(lines, length, 0, std::plus<>())
                                       : running_fold<T>(lines, length, 1, std::multiplies<>());
  });
}

KernelPointer prepare(const prim::ArgSort& primitive, const KernelRequest& request) {
  const int64_t length = request.inputs[0].shape[primitive.axis];
  const Lines lines(operand_layouts(request), primitive.axis, 10.0 * static_cast<double>(length));
  const size_t scratch_step = round_up<size_t>(2 * length * sizeof(Keyed), 128);
  return with_wide_type(request.inputs[0].dtype, [&]<class T>(T) {
    const auto run = [=, count = primitive.count,
                      descending = primitive.descending](const Launch& launch) {
      lines.for_each([&](const Lines::Bundle& line, int thread) {
        auto* items = reinterpret_cast<Keyed*>(launch.scratch + thread * scratch_step);
        const T* x = launch.input<T>(0) + line.offsets[0];
        const int64_t taken = collect_first(x, lines.along(0), length, count, descending, items);
        // The radix sort needs them in the order of their indices.
        taken == length ? radix_sort(items, items + length, length)
                        : std::sort(items, items + taken);
        for (int64_t i = 0; i < count; ++i)
          launch.output<int64_t>(0)[line.offsets[1] + i * lines.along(1)] = items[i].index;
      });
    };
    return make_kernel(run, scratch_step * lines.threads());
  });
}

}  // namespace tensel::cpu
