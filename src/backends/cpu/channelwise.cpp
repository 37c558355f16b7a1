#include "backends/cpu/channelwise.h"

#include <array>

namespace tensel::cpu {
namespace {

/// About how many results go to the epilogue at a time.
constexpr int64_t kRunElements = 4096;

int64_t most_channels(const WeightMatrices& weight) {
  return weight.groups * std::max(weight.rows, weight.columns);
}

/// The fixed count lets the compiler use shuffles.
template <class T, int64_t kCount>
void add_neighbours(const T* __restrict terms, T* __restrict sums, int64_t length) {
  for (int64_t i = 0; i < length; ++i) {
    T sum = terms[i * kCount];
    for (int64_t j = 1; j < kCount; ++j) sum += terms[i * kCount + j];
    sums[i] = sum;
  }
}

}  // namespace

template <class T>
Channelwise<T>::Channelwise(const Correlation& correlation, const Shape& image,
                            const WeightMatrices& weight, const Program& epilogue,
                            std::vector<Layout> layouts)
    : weight_(weight),
      loops_(window_loops<T>()),
      epilogue_(epilogue, std::move(layouts), ProgramLoop::Tile::FirstInput),
      longest_run_(round_up<int64_t>(
          ceil_div(kRunElements / (weight.is_depthwise() ? 1 : 4), most_channels(weight)), 4)),
      tile_elements_(round_up(longest_run_ * most_channels(weight), kGranule)),
      walk_(correlation, image, longest_run_) {
  if (weight.is_depthwise()) tail_ = TailPattern::match(epilogue, epilogue_);
  const double per_result = 0.04 * static_cast<double>(walk_.tap_count() * weight.rows) +
                            epilogue_.nanoseconds_per_element();
  lines_ = Partition(
      walk_.lines(),
      per_result * static_cast<double>(walk_.line_length() * weight.groups * weight.columns));
  thread_step_ =
      thread_scratch_step(walk_.scratch_bytes() + 3 * sizeof(T) * tile_elements_, lines_.threads());
}

template <class T>
void Channelwise<T>::pack(const T* weight, std::span<const int64_t> taps, T* packed) const {
  for (int64_t column = 0; column < weight_.columns; ++column) {
    for (const int64_t tap : taps) {
      const T* first = weight + column * weight_.column_step + tap;
      copy_block(block_of(packed, weight_.rows),
                 block_of(first, weight_.group_step, weight_.row_step), weight_.groups,
                 weight_.rows, sizeof(T));
      packed += weight_.groups * weight_.rows;
    }
  }
}

template <class T>
void Channelwise<T>::sum_groups(const WindowLine<T>& line, const T* packed, T* tiles) const {
  static constexpr std::array<void (*)(const T*, T*, int64_t), kWidestNarrowGroup - 1> kAdders{
      add_neighbours<T, 2>, add_neighbours<T, 3>, add_neighbours<T, 4>};
  T* planes = weight_.columns > 1 ? tiles + tile_elements_ : tiles;
  T* terms = tiles + 2 * tile_elements_;
  const int64_t length = line.count * weight_.groups;
  for (int64_t column = 0; column < weight_.columns; ++column) {
    T* plane = planes + column * length;
    loops_.depthwise(line, packed + column * walk_.tap_count() * line.channels,
                     weight_.rows > 1 ? terms : plane, {});
    if (weight_.rows > 1) kAdders[weight_.rows - 2](terms, plane, length);
  }
  copy_block(block_of(tiles, weight_.columns), block_of(planes, 1, length), length, weight_.columns,
             sizeof(T));
}

template <class T>
void Channelwise<T>::run(const T* source, const T* packed, const Operands& operands,
                         std::byte* scratch) const {
  const int64_t results = weight_.groups * weight_.columns;
  lines_.run([&](int64_t begin, int64_t end, int thread) {
    std::byte* own = scratch + thread * thread_step_;
    T* tiles = reinterpret_cast<T*>(own + walk_.scratch_bytes());
    const auto visit = [&](const WindowWalk::Run& run) {
      const WindowLine<T> line = walk_.windows(source, run);
      const Tail<T> tail =
          tail_ ? tail_->template bind<T>(epilogue_, operands, run.first, 0) : Tail<T>();
      if (tail.result != nullptr) return loops_.depthwise(line, packed, tiles, tail);
      sum_groups(line, packed, tiles);
      epilogue_.run(operands, run.first, run.count, 0, results, block_of(tiles, results));
    };
    for (int64_t line = begin; line < end; ++line) walk_.walk(line, own, visit);
  });
}

template class Channelwise<float>;
template class Channelwise<double>;

}  // namespace tensel::cpu
