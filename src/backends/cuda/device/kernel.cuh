// What the printed part of every kernel is made of: its arguments, and vectors of elements.

#pragma once

#include "elements.cuh"
#include "fault_record.cuh"

template <class T, int kLanes>
struct alignas(sizeof(T) * kLanes < 16 ? sizeof(T) * kLanes : 16) Vec {
  T lanes[kLanes];

  T& operator[](int lane) { return lanes[lane]; }
  const T& operator[](int lane) const { return lanes[lane]; }
};

/// The vector of `value(lane)`.
template <int kLanes, class F>
__forceinline__ auto by_lane(F value) {
  Vec<decltype(value(0)), kLanes> result;
#pragma unroll
  for (int lane = 0; lane < kLanes; ++lane) result[lane] = value(lane);
  return result;
}

template <class To, class From, int kLanes>
__forceinline__ Vec<To, kLanes> convert_each(Vec<From, kLanes> values) {
  return by_lane<kLanes>([&](int lane) { return convert<To>(values[lane]); });
}

/// Where a vector's elements lie.
enum class Run { Same, Adjacent, Apart };

template <Run kRun, int kLanes, class T, class Offset>
__forceinline__ Vec<T, kLanes> read(const T* first, Offset offset) {
  const T* place = first + offset(0);
  if constexpr (kRun == Run::Adjacent && TENSEL_ALIGNED) {
    return *reinterpret_cast<const Vec<T, kLanes>*>(place);
  } else {
    return by_lane<kLanes>([&](int lane) {
      return kRun == Run::Apart ? first[offset(lane)] : place[kRun == Run::Same ? 0 : lane];
    });
  }
}

/// Adjacent elements, or zeros.
template <int kLanes, class T, class Index>
__forceinline__ Vec<T, kLanes> read_if(bool condition, const T* first, Index offset) {
  Vec<T, kLanes> values = {};
  if (condition) values = read<Run::Adjacent, kLanes>(first, [&](int) { return offset; });
  return values;
}

template <Run kRun, int kLanes, class T, class Offset>
__forceinline__ void write(T* first, Offset offset, Vec<T, kLanes> values) {
  if constexpr (kRun == Run::Adjacent && TENSEL_ALIGNED) {
    *reinterpret_cast<Vec<T, kLanes>*>(first + offset(0)) = values;
  } else {
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane)
      first[kRun == Run::Adjacent ? offset(0) + lane : offset(lane)] = values[lane];
  }
}

/// Addresses and sizes are arguments, so that one compiled kernel serves many shapes.
template <class I, int kCount>
struct Arguments {
  using Index = I;

  uint64_t words[kCount];

  Index number(int word) const { return Index(words[word]); }

  /// The divisor's word is followed by its reciprocal and a shift. `value` is not negative.
  Index quotient(Index value, int word) const {
    if constexpr (sizeof(Index) == 8) {
      return uint64_t(value) / words[word];
    } else {
      return (__umulhi(value, uint32_t(words[word + 1])) + value) >> int(words[word + 1] >> 32);
    }
  }
  Index remainder(Index value, int word) const {
    return value - quotient(value, word) * number(word);
  }

  FaultRecord& fault() const { return *reinterpret_cast<FaultRecord*>(words[0]); }
  bool has_fault() const { return fault().is_set != 0; }

  /// Keeps the first fault. `word` is where its description starts.
  void report(int word, int64_t value) const {
    if (atomicExch(&fault().is_set, 1) != 0) return;
    fault().value = value;
    for (int i = 0; i < FaultRecord::kWords; ++i) fault().description[i] = words[word + i];
  }
};

template <class T>
T* shared_memory() {
  extern __shared__ Vec<uint32_t, 4> shared_vectors[];
  return reinterpret_cast<T*>(shared_vectors);
}

/// In a graph, a kernel starts while the ones before it still run, and lets the next do the same.
inline void wait_for_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/// The number of this thread among all that the kernel has.
template <class K>
typename K::Index global_thread() {
  return typename K::Index(blockIdx.x) * K::kThreads + int(threadIdx.x);
}
