// Gather, Scatter and MaxPool, with a thread for each element or vector.

#pragma once

#include "operations.cuh"

/// The index from the start of the axis, or -1 after reporting it.
template <class K>
typename K::Index checked_index(const K& k, int64_t index, bool wraps = false) {
  const int64_t place = wraps && index < 0 ? index + k.limit() : index;
  if (place >= 0 && place < k.limit()) return place;
  k.reject(index);
  return -1;
}

template <class K>
void gather(const K& k) {
  const auto i = global_thread<K>() * K::kLanes;
  if (i >= k.count()) return;
  const auto indices = k.index(i);
  k.store(i, by_lane<K::kLanes>([&](int lane) {
            const auto place = checked_index(k, indices[lane], K::kWraps);
            return place < 0 ? typename K::T{} : *k.indexed(i + lane, place);
          }));
}

template <class K>
void check_indices(const K& k) {
  const auto i = global_thread<K>();
  if (i < k.count()) checked_index(k, k.index(i)[0]);
}

template <class K>
void copy_unless_in_place(const K& k) {
  const auto i = global_thread<K>() * K::kLanes;
  if (i < k.count() && !k.is_in_place()) k.store(i, k.source(i));
}

template <class T>
void add_atomically(T* place, T value) {
  if constexpr (is_same<T, Bool>) {
    if (widen(value)) *place = {1};
  } else if constexpr (is_float<T>) {
    atomicAdd(place, value);
  } else if constexpr (sizeof(T) >= 4) {
    atomicAdd(reinterpret_cast<decltype(op::wrapping(value))*>(place), op::wrapping(value));
  } else {
    // Allocations are whole words, so the word around a narrow integer exists.
    const auto address = reinterpret_cast<uint64_t>(place);
    auto* word = reinterpret_cast<uint32_t*>(address - address % 4);
    const int shift = address % 4 * 8;
    const uint32_t mask = ((1U << 8 * sizeof(T)) - 1) << shift;
    for (uint32_t seen = *word, expected = ~seen; seen != expected;) {
      expected = seen;
      const uint32_t sum = (seen & mask) + (uint32_t(value) << shift);
      seen = atomicCAS(word, expected, (seen & ~mask) | (sum & mask));
    }
  }
}

/// Of the sources that name one place the last must win, so they hold an election first.
enum class Pass { Add, Replace, Clear, Elect, ReplaceIfElected };

template <class K>
void scatter(const K& k) {
  const auto i = global_thread<K>();
  if (i >= k.count() || k.has_fault()) return;
  const auto place = checked_index(k, k.index(i)[0]);
  if (place < 0) return;
  if constexpr (K::kPass == Pass::Add) {
    add_atomically(k.indexed(i, place), k.source(i)[0]);
  } else if constexpr (K::kPass == Pass::Replace) {
    *k.indexed(i, place) = k.source(i)[0];
  } else if constexpr (K::kPass == Pass::Clear) {
    *k.winner(i, place) = 0;
  } else if constexpr (K::kPass == Pass::Elect) {
    atomicMax(k.winner(i, place), uint64_t(i));
  } else if (*k.winner(i, place) == i) {
    *k.indexed(i, place) = k.source(i)[0];
  }
}

/// The first of equal values wins, and so does the last NaN.
template <class K>
void max_pool(const K& k) {
  using T = typename K::T;
  constexpr int kChannels = K::kLanes;
  const auto i = global_thread<K>() * kChannels;
  if (i >= k.count()) return;
  auto best = by_lane<kChannels>([](int) { return lowest<T>(); });
  auto where = by_lane<kChannels>([](int) { return 0; });
  bool is_first = true;
#pragma unroll 4
  for (typename K::Index tap = 0; tap < k.taps(); ++tap) {
    const auto position = k.position(i, tap);
    const auto values = position < 0 ? best : k.image(i, position);
#pragma unroll
    for (int lane = 0; lane < kChannels; ++lane) {
      const T value = values[lane];
      if (position < 0 || !(is_first || value > best[lane] || value != value)) continue;
      best[lane] = value;
      where[lane] = position;
    }
    is_first = is_first && position < 0;
  }
  k.store(i, best);
  if constexpr (K::kHasPositions) k.store_position(i, where);
}
