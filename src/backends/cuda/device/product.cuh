// A tiled matrix product whose factors are read through printed functions, so that it serves any
// strides and every convolution, and whose result goes through a program.

#pragma once

#include "operations.cuh"

/// Brings kDepth steps of one factor's kSpan rows from memory, through registers, into a tile in
/// shared memory whose rows are the steps.
template <class K, int kSpan, bool kAlongDepth, int kLanes>
struct Panel {
  using T = typename K::T;
  using Index = typename K::Index;
  static constexpr int kPitch = kSpan + 4;
  static constexpr int kSize = kPitch * K::kDepth;
  static constexpr int kVectors = kSpan * K::kDepth / kLanes;
  static constexpr int kEach = (kVectors + K::kThreads - 1) / K::kThreads;
  /// Neighbouring threads read this many vectors that are adjacent in memory.
  static constexpr int kAdjacent = kAlongDepth ? (kLanes == 1 ? 8 : 4) : kSpan / kLanes;

  Vec<T, kLanes> held[kEach];

  /// Calls `visit(v, row, step)` for this thread's vectors.
  template <class F>
  static __forceinline__ void for_each(F visit) {
#pragma unroll
    for (int v = 0; v < kEach; ++v) {
      const unsigned vector = threadIdx.x % K::kThreads + v * K::kThreads;
      if (kVectors % K::kThreads != 0 && vector >= kVectors) continue;
      const int inner = vector % kAdjacent;
      const int outer = vector / kAdjacent;
      if constexpr (kAlongDepth) {
        visit(v, outer % kSpan, (outer / kSpan * kAdjacent + inner) * kLanes);
      } else {
        visit(v, inner * kLanes, outer);
      }
    }
  }

  /// Rows past the last repeat an earlier one, whose products no one reads.
  template <class Read>
  __forceinline__ void fetch(Read read, Index first_row, Index rows, Index first_step, Index end) {
    for_each([&](int v, int row, int step) {
      held[v] = {};
      if (first_step + step < end)
        held[v] = read(first_row + row < rows ? first_row + row : 0, first_step + step);
    });
  }

  __forceinline__ void put(T* tile) const {
    for_each([&](int v, int row, int step) {
      T* place = tile + step * kPitch + row;
      if constexpr (kAlongDepth) {
#pragma unroll
        for (int lane = 0; lane < kLanes; ++lane) place[lane * kPitch] = held[v][lane];
      } else {
        *reinterpret_cast<Vec<T, kLanes>*>(place) = held[v];
      }
    });
  }
};

/// One thread's share of a tile: blocks of 4 x 4 that lie half a tile apart. The block's threads
/// form kSlices teams, each of which covers the tile for its own part of the steps.
template <class K>
struct Sums {
  using T = typename K::T;
  using Quad = Vec<T, 4>;
  static constexpr int kDown = K::kRows / K::kThreadRows;
  static constexpr int kAcross = K::kColumns / K::kThreadColumns;
  static constexpr int kWarpWidth = kAcross < 8 ? kAcross : 8;
  static constexpr int kSteps = K::kDepth / K::kSlices;

  const int slice = threadIdx.x % K::kThreads / (kDown * kAcross);
  const int row = threadIdx.x / kWarpWidth % kDown * 4;
  const int column = (threadIdx.x % kWarpWidth +
                      threadIdx.x % (kDown * kAcross) / (kWarpWidth * kDown) * kWarpWidth) *
                     4;
  Quad values[K::kThreadRows][K::kThreadColumns / 4] = {};

  template <int kLeftPitch, int kRightPitch>
  __forceinline__ void add_products(const T* left, const T* right) {
    left += slice * kSteps * kLeftPitch + row;
    right += slice * kSteps * kRightPitch + column;
#pragma unroll
    for (int step = 0; step < kSteps; ++step, left += kLeftPitch, right += kRightPitch) {
      Quad a[K::kThreadRows / 4];
      Quad b[K::kThreadColumns / 4];
#pragma unroll
      for (int i = 0; i < K::kThreadRows / 4; ++i)
        a[i] = reinterpret_cast<const Quad*>(left)[i * kDown];
#pragma unroll
      for (int j = 0; j < K::kThreadColumns / 4; ++j)
        b[j] = reinterpret_cast<const Quad*>(right)[j * kAcross];
#pragma unroll
      for (int i = 0; i < K::kThreadRows; ++i) {
#pragma unroll
        for (int j = 0; j < K::kThreadColumns; ++j) {
          T& sum = values[i][j / 4][j % 4];
          sum = op::MulAdd(a[i / 4][i % 4], b[j / 4][j % 4], sum);
        }
      }
    }
  }

  /// Into an array of [kSlices, kRows, kColumns].
  __forceinline__ void put(T* tiles) const {
    tiles += (slice * K::kRows + row) * K::kColumns + column;
#pragma unroll
    for (int i = 0; i < K::kThreadRows; ++i) {
      auto* line = reinterpret_cast<Quad*>(tiles + (i / 4 * kDown * 4 + i % 4) * K::kColumns);
#pragma unroll
      for (int j = 0; j < K::kThreadColumns / 4; ++j) line[j * kAcross] = values[i][j];
    }
  }
};

/// Takes a tile through the program, kBatch vectors for each thread at a time.
template <class K>
struct Epilogue {
  using T = typename K::T;
  using Index = typename K::Index;
  using Vector = Vec<T, K::kLanes>;
  static constexpr int kWidth = K::kColumns / K::kLanes;
  static constexpr int kVectors = K::kRows * kWidth;
  static constexpr int kEach = (kVectors + K::kThreads - 1) / K::kThreads;
  static constexpr int kBatch = kEach < K::kVectors ? kEach : K::kVectors;

  const K& k;
  const Index matrix;
  const Index first_row;
  const Index first_column;
  typename K::Loaded loaded[kBatch];

  template <class F>
  __forceinline__ void for_each(int first, F visit) const {
#pragma unroll
    for (int v = 0; v < kBatch; ++v) {
      const unsigned vector = threadIdx.x + (first + v) * K::kThreads;
      const Index row = first_row + int(vector / kWidth);
      const Index column = first_column + int(vector % kWidth) * K::kLanes;
      if (vector < kVectors && row < k.rows() && column < k.columns())
        visit(v, vector, row, column);
    }
  }

  __forceinline__ void load(int first) {
    for_each(first,
             [&](int v, int, Index row, Index column) { loaded[v] = k.load(matrix, row, column); });
  }

  __forceinline__ void evaluate(int first, const T* tiles) const {
    for_each(first, [&](int v, int vector, Index row, Index column) {
      Vector sum = reinterpret_cast<const Vector*>(tiles)[vector];
#pragma unroll
      for (int slice = 1; slice < K::kSlices; ++slice) {
        const Vector part = reinterpret_cast<const Vector*>(tiles)[slice * kVectors + vector];
        sum = by_lane<K::kLanes>([&](int lane) { return op::Add(sum[lane], part[lane]); });
      }
      k.evaluate(loaded[v], sum, matrix, row, column);
    });
  }
};

/// blockIdx.y picks a share of the depth. With several, each makes matrices of its own.
template <class K>
__forceinline__ void product(const K& k) {
  using T = typename K::T;
  using Index = typename K::Index;
  using Left = Panel<K, K::kRows, K::kLeftAlongDepth, K::kLeftLanes>;
  using Right = Panel<K, K::kColumns, K::kRightAlongDepth, K::kRightLanes>;
  const Index strip = k.over_tiles_across(blockIdx.x);
  const Index matrix = k.over_tiles_down(strip);
  const Index row = (strip - matrix * k.tiles_down()) * K::kRows;
  const Index column = (Index(blockIdx.x) - strip * k.tiles_across()) * K::kColumns;
  const Index begin = Index(blockIdx.y) * k.share();
  const Index end = op::Min(begin + k.share(), k.depth());

  Left left;
  Right right;
  const auto fetch = [&](Index step) {
    left.fetch([&](Index i, Index j) { return k.left(matrix, i, j); }, row, k.rows(), step, end);
    right.fetch([&](Index i, Index j) { return k.right(matrix, i, j); }, column, k.columns(), step,
                end);
  };
  fetch(begin);
  // A small tile's operands arrive while it is multiplied.
  Epilogue<K> epilogue{k, Index(blockIdx.y) * k.matrices() + matrix, row, column};
  constexpr bool kLoadsEarly = Epilogue<K>::kEach == 1;
  if constexpr (kLoadsEarly) epilogue.load(0);

  // With two pairs of tiles, one barrier for each round is enough.
  Sums<K> sums;
  T* const shared = shared_memory<T>();
  int pair = 0;
  for (Index step = begin; step < end; step += K::kDepth, pair ^= Left::kSize + Right::kSize) {
    left.put(shared + pair);
    right.put(shared + pair + Left::kSize);
    __syncthreads();
    fetch(step + K::kDepth);
    sums.template add_products<Left::kPitch, Right::kPitch>(shared + pair,
                                                            shared + pair + Left::kSize);
  }
  __syncthreads();
  sums.put(shared);
  __syncthreads();
#pragma unroll 1
  for (int first = 0; first < Epilogue<K>::kEach; first += Epilogue<K>::kBatch) {
    if constexpr (!kLoadsEarly) epilogue.load(first);
    epilogue.evaluate(first, shared);
  }
}
