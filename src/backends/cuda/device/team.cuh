#pragma once

#include "operations.cuh"

/// The fold of a value from each of kTeam neighbouring threads, for all of them. The team is part
/// of a warp or the whole block, and every thread of the block takes part.
template <template <class> class Fold, int kTeam, class T>
__forceinline__ T fold_over_team(T value) {
#pragma unroll
  for (int distance = (kTeam < 32 ? kTeam : 32) / 2; distance > 0; distance /= 2)
    value = Fold<T>::combine(value, __shfl_xor_sync(~0U, value, distance));
  if constexpr (kTeam > 32) {
    T* of_warps = shared_memory<T>();
    __syncthreads();
    if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = value;
    __syncthreads();
    value = fold_over_team<Fold, kTeam / 32>(of_warps[threadIdx.x % (kTeam / 32)]);
  }
  return value;
}
