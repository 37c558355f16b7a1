#include "backends/cpu/simd/tiles.h"

#include <chrono>

#include "backends/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/tiles.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/tail-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensel::cpu::HWY_NAMESPACE {
namespace {

/// Six rows of this many vectors, and one row of B, nearly fill the register file.
constexpr int64_t kPanelVectors = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;

template <class T>
constexpr int64_t kPanelWidth = kPanelVectors * kLanes<T>;

/// Takes the line from other cores' caches at once, where a plain prefetch would only share it.
HWY_INLINE void prefetch_for_writing(const void* address) {
#if HWY_ARCH_X86_64
  asm volatile("prefetchw %0" : : "m"(*static_cast<const char*>(address)));
#else
  __builtin_prefetch(address, 1);
#endif
}

template <class T, int64_t kRows, int64_t kVectors, bool kFetches>
HWY_INLINE void multiply_tile(const Strip<T>& strip, const T* b, int64_t column) {
  T* c = strip.c + column;
  Sums<T, kRows, kVectors> sums;
  const T* a[kRows];
  HWY_UNROLL(6)
  for (int64_t i = 0; i < kRows; ++i) a[i] = strip.a[i];
  if (strip.prefetches_c) {
    for (int64_t i = 0; i < kRows; ++i)
      prefetch_for_writing(c + i * strip.c_row_step + kVectors * kLanes<T> - 1);
  }
  const int64_t a_step = strip.a_step;
  const int64_t b_row_step = strip.b_row_step;
  const int64_t b_panel_step = strip.b_panel_step;
  uintptr_t fetch = reinterpret_cast<uintptr_t>(b) + strip.fetch_offset;
  const int64_t fetch_step = strip.fetch_step;
  int64_t segment = 0;
  do {
    int64_t k = strip.segments[segment];
    const int64_t length = strip.segment_length;
    if (length <= 0) __builtin_unreachable();
    HWY_UNROLL(4)
    for (int64_t done = 0; done != length; ++done) {
      Vec<T> row[kVectors];
      HWY_UNROLL(8)
      for (int64_t j = 0; j < kVectors; ++j)
        row[j] = load(b + j / kPanelVectors * b_panel_step + j % kPanelVectors * kLanes<T>);
      HWY_UNROLL(6)
      for (int64_t i = 0; i < kRows; ++i) {
        const Vec<T> factor = splat(a[i][k]);
        HWY_UNROLL(8)
        for (int64_t j = 0; j < kVectors; ++j)
          sums.at[i][j] = hn::MulAdd(factor, row[j], sums.at[i][j]);
      }
      if constexpr (kFetches) {
        for (size_t line = 0; line < kPanelWidth<T> * sizeof(T); line += 64)
          __builtin_prefetch(reinterpret_cast<const void*>(fetch + line), 0, 2);
        fetch += fetch_step;
      }
      if constexpr (kRows > 2 && kVectors == kPanelVectors) __builtin_prefetch(b + 8 * b_row_step);
      k += a_step;
      b += b_row_step;
    }
  } while (++segment != strip.segment_count);

  if (strip.accumulate) sums.add(c, strip.c_row_step, Whole{});
  const int64_t last_lanes = strip.columns - column - (kVectors - 1) * kLanes<T>;
  if (std::is_same_v<T, float> && last_lanes < kLanes<T> && strip.tail.result != nullptr) {
    sums.finish(strip.tail, column, c, strip.c_row_step, Partial{last_lanes});
  } else {
    sums.finish(strip.tail, column, c, strip.c_row_step, Whole{});
  }
}

/// Covers what it can of the columns from `first` on with tiles of `kVectors`, then narrower ones.
template <class T, int64_t kRows, int64_t kVectors>
HWY_INLINE void multiply_from(const Strip<T>& strip, int64_t first) {
  constexpr int64_t kWidth = kVectors * kLanes<T>;
  const int64_t end = first + (strip.columns - first + kLanes<T> - 1) / kWidth * kWidth;
  const int64_t step = strip.is_backwards ? -kWidth : kWidth;
  const int64_t stop = strip.is_backwards ? first - kWidth : end;
  for (int64_t column = strip.is_backwards ? end - kWidth : first; column != stop; column += step) {
    for (size_t array = 0; array < strip.upcoming_count; ++array) {
      const auto [data, row_step, is_written] = strip.upcoming[array];
      for (int64_t i = 0; i < kRows; ++i) {
        for (int64_t j = 0; j < kVectors * kLanes<T>; j += 64 / sizeof(T)) {
          const T* line = data + i * row_step + column + j;
          is_written ? prefetch_for_writing(line) : __builtin_prefetch(line, 0, 2);
        }
      }
    }
    const T* b = strip.b + column / kPanelWidth<T> * strip.b_panel_step;
    constexpr bool kCanFetch = kRows > 2 && kVectors == kPanelVectors && std::is_same_v<T, float>;
    if (kCanFetch && strip.fetch_step != 0) {
      multiply_tile<T, kRows, kVectors, kCanFetch>(strip, b, column);
    } else {
      multiply_tile<T, kRows, kVectors, false>(strip, b, column);
    }
  }
  if constexpr (kVectors > 1)
    multiply_from<T, kRows, (kVectors > kPanelVectors ? kPanelVectors : kVectors - 1)>(strip, end);
}

template <class T, int64_t kRows>
HWY_FLATTEN void multiply(const Strip<T>& strip) {
  // Few rows take several panels at once, to have enough independent sums in flight.
  multiply_from<T, kRows,
                std::max<int64_t>(kPanelVectors, kRows == 1   ? 8
                                                 : kRows == 2 ? 4
                                                              : 0)>(strip, 0);
}

#if HWY_TARGET == HWY_SCALAR
template <class T>
constexpr int64_t kTurnRows = 1;
template <class T>
constexpr int64_t kTurnColumns = 1;

template <class T>
HWY_INLINE void transpose_block(const T* from, int64_t /*from_step*/, T* to, int64_t /*to_step*/) {
  std::memcpy(to, from, sizeof(T));
}
#else
/// A block is transposed within 128-bit lanes; the loads put its halves side by side.
template <class T>
constexpr int64_t kTurnRows = 16 / sizeof(T);
template <class T>
constexpr int64_t kTurnColumns = std::min(kLanes<T>, 2 * kTurnRows<T>);

template <class T>
HWY_INLINE void transpose_block(const T* from, int64_t from_step, T* to, int64_t to_step) {
  const hn::FixedTag<T, kTurnColumns<T> > tag;
  const hn::FixedTag<T, kTurnRows<T> > lane;
  const auto line = [&](int64_t index) HWY_ATTR {
    const auto low = hn::LoadU(lane, from + index * from_step);
    if constexpr (kTurnColumns<T> == kTurnRows<T>) {
      return low;
    } else {
      return hn::Combine(tag, hn::LoadU(lane, from + (index + kTurnRows<T>)*from_step), low);
    }
  };
  const auto interleave = [&](auto a, auto b, T* out, int64_t step) HWY_ATTR {
    hn::StoreU(hn::InterleaveLower(tag, a, b), tag, out);
    hn::StoreU(hn::InterleaveUpper(tag, a, b), tag, out + step);
  };
  if constexpr (sizeof(T) == 8) {
    interleave(line(0), line(1), to, to_step);
  } else {
    const auto a = line(0), b = line(1), c = line(2), d = line(3);
    interleave(hn::InterleaveLower(tag, a, c), hn::InterleaveLower(tag, b, d), to, to_step);
    interleave(hn::InterleaveUpper(tag, a, c), hn::InterleaveUpper(tag, b, d), to + 2 * to_step,
               to_step);
  }
}
#endif

template <class T>
void transpose(const T* from, int64_t from_step, T* to, int64_t to_step, int64_t rows,
               int64_t columns) {
  const int64_t whole_rows = rows - rows % kTurnRows<T>;
  const int64_t whole_columns = columns - columns % kTurnColumns<T>;
  for (int64_t j = 0; j < whole_columns; j += kTurnColumns<T>) {
    for (int64_t i = 0; i < whole_rows; i += kTurnRows<T>)
      transpose_block(from + j * from_step + i, from_step, to + i * to_step + j, to_step);
  }
  for (int64_t j = whole_rows == rows ? whole_columns : 0; j < columns; ++j) {
    HWY_UNROLL(1)
    for (int64_t i = j < whole_columns ? whole_rows : 0; i < rows; ++i)
      std::memcpy(to + i * to_step + j, from + j * from_step + i, sizeof(T));
  }
}

template <class T>
void pack(const T* from, int64_t row_step, int64_t column_step, int64_t rows, int64_t columns,
          T* panels, int64_t panel_step) {
  constexpr int64_t kWidth = kPanelWidth<T>;
  int64_t done = 0;
  if (column_step == 1) {
    // A few rows at a time: reads stay sequential, and writes to each panel fill whole lines.
    constexpr int64_t kRowsAtOnce = 8;
    done = columns - columns % kWidth;
    for (int64_t first = 0; first < rows; first += kRowsAtOnce) {
      const int64_t last = std::min(first + kRowsAtOnce, rows);
      for (int64_t panel = 0; panel < done / kWidth; ++panel) {
        for (int64_t k = first; k < last; ++k) {
          __builtin_prefetch(from + (k + kRowsAtOnce) * row_step + panel * kWidth);
          for (int64_t j = 0; j < kWidth; j += kLanes<T>)
            store(load(from + k * row_step + panel * kWidth + j),
                  panels + panel * panel_step + k * kWidth + j);
        }
      }
    }
  }
  for (; done < columns; done += kWidth) {
    const int64_t width = std::min(kWidth, columns - done);
    const T* source = from + done * column_step;
    T* panel = panels + done / kWidth * panel_step;
    if (width < kWidth) std::fill_n(panel, rows * kWidth, T{0});
    if (column_step == 1) {
      for (int64_t k = 0; k < rows; ++k) {
        for_each_vector<T>(0, width, [&](int64_t j, auto access) HWY_ATTR {
          store(access.load(source + k * row_step + j), panel + k * kWidth + j);
        });
      }
    } else if (row_step == 1) {
      transpose(source, column_step, panel, kWidth, rows, width);
    } else {
      for (int64_t j = 0; j < width; ++j) {
        for (int64_t k = 0; k < rows; ++k)
          panel[k * kWidth + j] = source[k * row_step + j * column_step];
      }
    }
  }
}

template <class T>
void pack_strips(const T* from, int64_t line_step, int64_t depth, int64_t strips, T* to,
                 int64_t strip_step) {
  constexpr int64_t kLinesAhead = 12;
  for (int64_t k = 0; k < depth; ++k, from += line_step, to += kStripRows) {
    for (int64_t i = 0; i <= strips * kStripRows; i += 64 / sizeof(T))
      __builtin_prefetch(from + kLinesAhead * line_step + i);
    // Whole vectors run on into the next strip's elements and the next line's place.
    for (int64_t strip = 0; strip + 1 < strips; ++strip) {
      const hn::CappedTag<T, 8> tag;
      for (size_t i = 0; i < kStripRows; i += hn::MaxLanes(tag))
        hn::StoreU(hn::LoadU(tag, from + strip * kStripRows + i), tag, to + strip * strip_step + i);
    }
    std::memcpy(to + (strips - 1) * strip_step, from + (strips - 1) * kStripRows,
                kStripRows * sizeof(T));
  }
}

template <class T, int64_t kCount>
HWY_INLINE void dot_rows(const T* a, const T* b, int64_t b_row_step, int64_t length, T* c,
                         bool accumulate) {
  Vec<T> sums[2][kCount];
  for (int64_t j = 0; j < kCount; ++j) sums[0][j] = sums[1][j] = splat<T>(0);
  const auto add = [&](Vec<T>* into, int64_t k, auto access) HWY_ATTR {
    const Vec<T> factor = access.load(a + k);
    HWY_UNROLL(4)
    for (int64_t j = 0; j < kCount; ++j)
      into[j] = hn::MulAdd(factor, access.load(b + j * b_row_step + k), into[j]);
  };
  int64_t k = 0;
  for (; k + 2 * kLanes<T> <= length; k += 2 * kLanes<T>) {
    add(sums[0], k, Whole{});
    add(sums[1], k + kLanes<T>, Whole{});
  }
  for_each_vector<T>(k, length,
                     [&](int64_t index, auto access) HWY_ATTR { add(sums[0], index, access); });
  HWY_UNROLL(4)
  for (int64_t j = 0; j < kCount; ++j)
    c[j] = sum_of_lanes(sums[0][j] + sums[1][j]) + (accumulate ? c[j] : 0);
}

template <class T>
HWY_FLATTEN void dot(const T* a, const T* b, int64_t b_row_step, int64_t length, int64_t count,
                     T* c, bool accumulate) {
  int64_t j = 0;
  for (; j + 4 <= count; j += 4)
    dot_rows<T, 4>(a, b + j * b_row_step, b_row_step, length, c + j, accumulate);
  for (; j < count; ++j)
    dot_rows<T, 1>(a, b + j * b_row_step, b_row_step, length, c + j, accumulate);
}

template <class T>
Tiles<T> make_tiles() {
  return {kLanes<T>,
          kPanelWidth<T>,
          {multiply<T, 1>, multiply<T, 2>, multiply<T, 3>, multiply<T, 4>, multiply<T, 5>,
           multiply<T, 6>},
          pack<T>,
          pack_strips<T>,
          dot<T>,
          transpose<T>};
}

Tiles<float> make_tiles_f32() { return make_tiles<float>(); }
Tiles<double> make_tiles_f64() { return make_tiles<double>(); }

const char* target_name() { return hwy::TargetName(HWY_TARGET); }

/// Runs independent multiply-adds on registers alone, and returns how many operations that was.
double spin_multiply_adds(volatile float* opaque) {
  constexpr int64_t kRounds = 100'000;
  constexpr int64_t kChains = kStripRows * kPanelVectors;
  const Vec<float> factor = splat<float>(*opaque);
  Vec<float> sums[kChains];
  for (Vec<float>& sum : sums) sum = splat<float>(*opaque);
  for (int64_t round = 0; round < kRounds; ++round) {
    HWY_UNROLL(24)
    for (Vec<float>& sum : sums) sum = hn::MulAdd(sum, factor, factor);
  }
  for (const Vec<float>& sum : sums) *opaque = sum_of_lanes(sum);
  return 2.0 * kRounds * kChains * kLanes<float>;
}

}  // namespace
}  // namespace tensel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensel::cpu {

HWY_EXPORT(make_tiles_f32);
HWY_EXPORT(make_tiles_f64);

template <>
Tiles<float> tiles() {
  return HWY_DYNAMIC_DISPATCH(make_tiles_f32)();
}
template <>
Tiles<double> tiles() {
  return HWY_DYNAMIC_DISPATCH(make_tiles_f64)();
}

HWY_EXPORT(target_name);
HWY_EXPORT(spin_multiply_adds);

std::string_view dispatched_target() { return HWY_DYNAMIC_DISPATCH(target_name)(); }

double peak_gflops() {
  using Clock = std::chrono::steady_clock;
  double best = 0;
  for (int attempt = 0; attempt < 20; ++attempt) {
    volatile float opaque = 0.5F;
    const Clock::time_point start = Clock::now();
    const double operations = HWY_DYNAMIC_DISPATCH(spin_multiply_adds)(&opaque);
    best = std::max(
        best, operations / std::chrono::duration<double, std::nano>(Clock::now() - start).count());
  }
  return best;
}

}  // namespace tensel::cpu
#endif
