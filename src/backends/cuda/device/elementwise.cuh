#pragma once

#include "operations.cuh"

/// Each thread loads all its vectors first, since no load may pass a store that could overlap it.
template <class K>
__forceinline__ void elementwise(const K& k) {
  constexpr int kStep = K::kThreads * K::kLanes;
  using Index = typename K::Index;
  const Index first = Index(blockIdx.x) * (K::kVectors * kStep) + int(threadIdx.x) * K::kLanes;
  typename K::Loaded loaded[K::kVectors];
#pragma unroll
  for (int v = 0; v < K::kVectors; ++v) {
    if (first + v * kStep < k.count()) loaded[v] = k.load(first + v * kStep);
  }
#pragma unroll
  for (int v = 0; v < K::kVectors; ++v) {
    if (first + v * kStep < k.count()) k.evaluate(loaded[v], first + v * kStep);
  }
}
