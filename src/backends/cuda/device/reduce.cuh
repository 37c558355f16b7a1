#pragma once

#include "operations.cuh"

/// The first place of the extreme value, where NaN is the most extreme.
template <class Extreme>
struct FirstPlace {
  struct Value {
    typename Extreme::Value value;
    int64_t place;
  };
  static Value identity() { return {Extreme::identity(), highest<int64_t>()}; }
  static Value combine(Value a, Value b) {
    const auto best = Extreme::combine(a.value, b.value);
    const auto is_best = [&](Value x) { return x.value == best || x.value != x.value; };
    return is_best(a) && (!is_best(b) || a.place < b.place) ? a : b;
  }

  template <class T, int kLanes>
  static Vec<Value, kLanes> number(Vec<T, kLanes> values, int64_t first, int step) {
    return by_lane<kLanes>([&](int lane) { return Value{values[lane], first + lane * step}; });
  }
  template <int kLanes>
  static Vec<int64_t, kLanes> places(Vec<Value, kLanes> totals) {
    return by_lane<kLanes>([&](int lane) { return totals[lane].place; });
  }
};

/// Folds the terms (i, j) over j, in an order that depends on the shape alone. A block has kAcross
/// threads for values of i, and kAlong for each of them to share the blockIdx.y-th part of j.
template <class K>
__forceinline__ void reduce(const K& k) {
  using Fold = typename K::Fold;
  using Index = typename K::Index;
  constexpr bool kKeepsLanes = K::kKeptIsInner;
  constexpr int kKept = kKeepsLanes ? K::kLanes : 1;
  constexpr int kFolded = K::kLanes / kKept;
  constexpr int kStep = K::kAlong * kFolded;
  const int thread = threadIdx.x;
  const int across = kKeepsLanes ? thread % K::kAcross : thread / K::kAlong;
  const int along = kKeepsLanes ? thread / K::kAcross : thread % K::kAlong;
  const Index i = (Index(blockIdx.x) * K::kAcross + across) * kKept;
  const Index begin = Index(blockIdx.y) * k.share();
  const Index end = i < k.kept() ? op::Min(begin + k.share(), k.length()) : 0;

  auto totals = by_lane<K::kLanes>([](int) { return Fold::identity(); });
  for (Index j = begin + along * kFolded; j < end; j += K::kVectors * kStep) {
    decltype(k.fetch(i, j)) fetched[K::kVectors];
#pragma unroll
    for (int v = 0; v < K::kVectors; ++v) {
      if (j + v * kStep < end) fetched[v] = k.fetch(i, j + v * kStep);
    }
#pragma unroll
    for (int v = 0; v < K::kVectors; ++v) {
      if (j + v * kStep >= end) continue;
      const auto terms = k.terms(fetched[v], i, j + v * kStep);
      totals = by_lane<K::kLanes>([&](int at) { return Fold::combine(totals[at], terms[at]); });
    }
  }
#pragma unroll
  for (int lane = 1; lane < kFolded; ++lane) totals[0] = Fold::combine(totals[0], totals[lane]);
  auto result = by_lane<kKept>([&](int lane) { return totals[lane]; });

  // A tree in which each thread takes in up to three others.
  auto* shared = shared_memory<decltype(result)>();
#pragma unroll
  for (int alive = K::kAlong; alive > 1; alive = (alive + 3) / 4) {
    const int next = (alive + 3) / 4;
    if (along >= next && along < alive) shared[thread] = result;
    __syncthreads();
#pragma unroll
    for (int other = next; other < alive; other += next) {
      if (along >= next) continue;
      const auto part = shared[thread + other * (kKeepsLanes ? K::kAcross : 1)];
      result = by_lane<kKept>([&](int at) { return Fold::combine(result[at], part[at]); });
    }
  }
  if (along == 0 && i < k.kept()) k.finish(result, i, Index(blockIdx.y));
}
