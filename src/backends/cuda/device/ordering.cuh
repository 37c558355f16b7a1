// Running sums and sorting.

#pragma once

#include "operations.cuh"

/// Each of a line's kTeam threads folds one stretch, takes in the totals of the stretches before
/// it, and goes over its own again.
template <class K>
void cumulative(const K& k) {
  using Fold = typename K::Fold;
  using Value = typename Fold::Value;
  using Index = typename K::Index;
  const Index line = global_thread<K>() / K::kTeam;
  if (line >= k.lines()) return;
  const int member = threadIdx.x % K::kTeam;
  const Index share = (k.length() + K::kTeam - 1) / K::kTeam;
  const Index end = op::Min(share * (member + 1), k.length());
  Value total = Fold::identity();
  if constexpr (K::kTeam > 1) {
    Value* totals = shared_memory<Value>();
    for (Index j = share * member; j < end; ++j) total = Fold::combine(total, k.x(line, j)[0]);
    totals[member] = total;
    __syncthreads();
    total = Fold::identity();
    for (int before = 0; before < member; ++before) total = Fold::combine(total, totals[before]);
  }
  for (Index j = share * member; j < end; ++j) {
    total = Fold::combine(total, k.x(line, j)[0]);
    k.store(line, j, {typename K::T(total)});
  }
}

/// True if the element at place `a` of the line sorts before that at `b`. NaN is the largest.
template <class K>
bool precedes(const K& k, typename K::Index line, typename K::Index a, typename K::Index b) {
  const auto is_less = [](auto x, auto y) { return x < y || (x == x && y != y); };
  const auto first = k.x(line, K::kDescending ? b : a)[0];
  const auto second = k.x(line, K::kDescending ? a : b)[0];
  return is_less(first, second) || (!is_less(second, first) && a < b);
}

/// One pass of a merge sort of places, which makes sorted runs of `run()` elements. Each element
/// counts those before it: one by one in the first pass, and later by bisecting the other half.
template <class K>
void sort_pass(const K& k) {
  using Index = typename K::Index;
  if (global_thread<K>() >= k.count()) return;
  const Index line = global_thread<K>() / k.length();
  const Index j = global_thread<K>() % k.length();
  const Index start = j - j % k.run();
  const Index end = op::Min(start + k.run(), k.length());
  Index own = j;
  Index rank = start;
  if constexpr (K::kIsFirst) {
    for (Index other = start; other < end; ++other) rank += precedes(k, line, other, own);
  } else {
    own = k.sorted(line, j)[0];
    const Index middle = op::Min(start + k.run() / 2, end);
    Index low = j < middle ? middle : start;
    for (Index high = j < middle ? end : middle; low < high;) {
      const Index probe = low + (high - low) / 2;
      if (precedes(k, line, k.sorted(line, probe)[0], own)) {
        low = probe + 1;
      } else {
        high = probe;
      }
    }
    rank = j + low - middle;
  }
  if (rank < k.wanted()) k.store(line, rank, {int64_t(own)});
}
