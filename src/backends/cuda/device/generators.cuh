// Iota, and the same random stream as the CPU's.

#pragma once

#include "operations.cuh"

template <class K>
void iota(const K& k) {
  const auto i = global_thread<K>();
  if (i < k.count()) k.store(i, {int64_t(i)});
}

class RandomStream {
 public:
  static constexpr int kBlock = 128;

  /// The seed enciphers the number of the call, which gives each call a key of its own.
  RandomStream(uint64_t seed, uint64_t call)
      : key_(threefry({uint32_t(seed), uint32_t(seed >> 32)}, call)) {}

  /// A block holds the first words of its counters, and then their second words.
  template <class T>
  T uniform(uint64_t index) const {
    if constexpr (sizeof(T) == 4) {
      constexpr int kCounters = kBlock / 2;
      const Words words = threefry(key_, index / kBlock * kCounters + index % kCounters);
      return ((index % kBlock < kCounters ? words.first : words.second) >> 8) * 0x1p-24F;
    } else {
      const Words words = threefry(key_, index);
      return (words.first >> 6) * 0x1p-26 + (words.second >> 5) * 0x1p-53;
    }
  }

  /// Box and Muller's transform. Each block of results takes two blocks of the stream.
  template <class T>
  T normal(uint64_t index) const {
    const uint64_t place = index + index / kBlock * kBlock;
    return sqrt(log(1 - uniform<T>(place)) * -2) *
           cos(uniform<T>(place + kBlock) * T(6.283185307179586));
  }

 private:
  struct Words {
    uint32_t first;
    uint32_t second;
  };

  /// Threefry-2x32 with 20 rounds.
  static Words threefry(Words key, uint64_t counter) {
    constexpr int kRotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
    const uint32_t schedule[] = {key.first, key.second, key.first ^ key.second ^ 0x1BD11BDA};
    Words x{uint32_t(counter) + schedule[0], uint32_t(counter >> 32) + schedule[1]};
#pragma unroll
    for (int round = 0; round < 20; ++round) {
      x.first += x.second;
      x.second = __funnelshift_l(x.second, x.second, kRotations[round % 8]) ^ x.first;
      if (round % 4 < 3) continue;
      const int step = round / 4 + 1;
      x.first += schedule[step % 3];
      x.second += schedule[(step + 1) % 3] + step;
    }
    return x;
  }

  Words key_;
};

template <class K>
void draw_random(const K& k) {
  using T = typename K::T;
  const auto i = global_thread<K>();
  if (i >= k.count()) return;
  const RandomStream stream(k.key(0)[0], k.key(1)[0]);
  k.store(i, {K::kIsNormal ? stream.normal<T>(i) : stream.uniform<T>(i)});
}
