// Attention by tiles of 32 queries and 32 keys, which never stores the scores. A block is 16 teams
// of 8 threads, and a team owns two rows of each tile that the block computes.

#pragma once

#include "generators.cuh"
#include "team.cuh"

constexpr int kTile = 32;
constexpr int kTeam = 8;
constexpr int kOwnRows = 2;
constexpr int kOwnColumns = kTile / kTeam;

inline int own_row(int i) { return threadIdx.x / kTeam + i * (kTile / kOwnRows); }
inline int own_column(int j) { return threadIdx.x % kTeam + j * kTeam; }

template <class F>
__forceinline__ void for_own_scores(F visit) {
#pragma unroll
  for (int i = 0; i < kOwnRows; ++i) {
#pragma unroll
    for (int j = 0; j < kOwnColumns; ++j) visit(i, j);
  }
}

/// Calls `visit(i, q)` for the quads of 4 columns that this thread owns in a row of kWidth.
template <int kWidth, class F>
__forceinline__ void for_own_quads(F visit) {
#pragma unroll
  for (int i = 0; i < kOwnRows; ++i) {
#pragma unroll
    for (int q = 0; q < kWidth / kTile; ++q) visit(i, q);
  }
}

/// A thread's quads of a tile, in registers.
template <class T, int kWidth>
struct Own {
  Vec<T, 4> quads[kOwnRows][kWidth / kTile] = {};

  /// Calls `visit(row, column, vector)` for the vectors inside a matrix, from `first` down.
  template <int kLanes, class Index, class F>
  __forceinline__ void within(Index first, Index rows, Index columns, F visit) {
    for_own_quads<kWidth>([&](int i, int q) {
#pragma unroll
      for (int lane = 0; lane < 4; lane += kLanes) {
        const Index row = first + own_row(i);
        const Index column = own_column(q) * 4 + lane;
        if (row < rows && column < columns)
          visit(row, column, reinterpret_cast<Vec<T, kLanes>*>(&quads[i][q])[lane / kLanes]);
      }
    });
  }
};

/// In shared memory. The spare quad keeps the rows of a team in different banks.
template <class T, int kWidth>
struct Tile {
  Vec<T, 4> quads[kTile][kWidth / 4 + 1];

  T& at(int row, int column) { return quads[row][column / 4][column % 4]; }
  __forceinline__ void put(const Own<T, kWidth>& own) {
    for_own_quads<kWidth>(
        [&](int i, int q) { quads[own_row(i)][own_column(q)] = own.quads[i][q]; });
  }
};

/// A thread's entries of a times the transpose of b.
template <class T>
struct Scores {
  T values[kOwnRows][kOwnColumns] = {};

  template <int kWidth>
  __forceinline__ Scores(const Tile<T, kWidth>& a, const Tile<T, kWidth>& b) {
#pragma unroll 8
    for (int q = 0; q < kWidth / 4; ++q) {
      for_own_scores([&](int i, int j) {
        const auto left = a.quads[own_row(i)][q];
        const auto right = b.quads[own_column(j)][q];
#pragma unroll
        for (int lane = 0; lane < 4; ++lane)
          values[i][j] = fma(left[lane], right[lane], values[i][j]);
      });
    }
  }
};

/// Adds `weights` times `rows`. A team reads only the weights that it wrote.
template <class T, int kWidth>
__forceinline__ void add_weighted(Own<T, kWidth>& sums, const Tile<T, kTile>& weights,
                                  const Tile<T, kWidth>& rows) {
  __syncwarp();
#pragma unroll
  for (int step = 0; step < kTile / 4; ++step) {
    for_own_quads<kWidth>([&](int i, int q) {
      const auto weight = weights.quads[own_row(i)][step];
#pragma unroll
      for (int r = 0; r < 4; ++r) {
        const auto row = rows.quads[4 * step + r][own_column(q)];
        sums.quads[i][q] =
            by_lane<4>([&](int lane) { return fma(weight[r], row[lane], sums.quads[i][q][lane]); });
      }
    });
  }
}

/// One head's operands and rules.
template <class K>
struct Head {
  using T = typename K::T;
  using Index = typename K::Index;
  using Keys = Own<T, K::kKeyWidth>;
  using Values = Own<T, K::kValueWidth>;

  const K& k;
  const Index head = k.over_blocks_for_head(blockIdx.x);
  /// Among those of this head.
  const Index block = blockIdx.x - head * k.blocks_for_head();

#define TENSEL_TILE_READER(Rows, name, rows, columns)                                             \
  __forceinline__ Rows name(Index first) const {                                                  \
    Rows own;                                                                                     \
    own.template within<K::kLanes>(first, k.rows(), k.columns(),                                  \
                                   [&](Index i, Index j, auto& to) { to = k.name(head, i, j); }); \
    return own;                                                                                   \
  }
  TENSEL_TILE_READER(Keys, query, queries, key_width)
  TENSEL_TILE_READER(Keys, key, keys, key_width)
  TENSEL_TILE_READER(Values, value, keys, value_width)
  TENSEL_TILE_READER(Values, gradient, queries, value_width)
  TENSEL_TILE_READER(Values, result, queries, value_width)

  Index keys_seen_by(Index first_query) const {
    return K::kIsCausal ? op::Min(first_query + kTile, k.keys()) : k.keys();
  }

  __forceinline__ T score(T product, Index query, Index key) const {
    if (query >= k.queries() || key >= k.keys() || (K::kIsCausal && key > query))
      return lowest<T>();
    if constexpr (K::kHasMask) return product * T(k.scale()) + k.mask(head, query, key)[0];
    return product * T(k.scale());
  }

  /// What dropout multiplies a probability by.
  __forceinline__ T kept(Index query, Index key) const {
    if constexpr (K::kDrops) {
      const RandomStream stream(k.random_key(0)[0], k.random_key(1)[0]);
      const float draw =
          stream.uniform<float>((uint64_t(head) * k.queries() + query) * k.keys() + key);
      return draw < float(k.dropout()) ? 0 : T(k.dropout_scale());
    }
    return 1;
  }
};

template <class K>
struct AttentionTiles {
  using T = typename K::T;
  Tile<T, K::kKeyWidth> queries;
  Tile<T, K::kKeyWidth> keys;
  Tile<T, K::kValueWidth> values;
  Tile<T, kTile> weights;
};

template <class K>
__forceinline__ void attention(const K& k) {
  using T = typename K::T;
  using Index = typename K::Index;
  auto& tiles = *shared_memory<AttentionTiles<K>>();
  const Head<K> head{k};
  const Index first = head.block * kTile;
  auto keys = head.key(0);
  auto values = head.value(0);
  tiles.queries.put(head.query(first));

  Own<T, K::kValueWidth> sums;
  auto largest = by_lane<kOwnRows>([](int) { return lowest<T>(); });
  Vec<T, kOwnRows> total = {};
  const auto shift = [&](int i) { return largest[i] == lowest<T>() ? 0 : largest[i]; };
  for (Index key = 0; key < head.keys_seen_by(first); key += kTile) {
    __syncthreads();
    tiles.keys.put(keys);
    tiles.values.put(values);
    __syncthreads();
    if (key + kTile < head.keys_seen_by(first)) {
      keys = head.key(key + kTile);
      values = head.value(key + kTile);
    }
    Scores<T> scores(tiles.queries, tiles.keys);
    const auto before = largest;
    for_own_scores([&](int i, int j) {
      T& score = scores.values[i][j];
      score = head.score(score, first + own_row(i), key + own_column(j));
      largest[i] = op::Max(largest[i], score);
    });
    largest = by_lane<kOwnRows>([&](int i) { return fold_over_team<Max, kTeam>(largest[i]); });
    const auto fading = by_lane<kOwnRows>([&](int i) { return exp(before[i] - shift(i)); });
    total = by_lane<kOwnRows>([&](int i) { return total[i] * fading[i]; });
    for_own_quads<K::kValueWidth>([&](int i, int q) {
      sums.quads[i][q] = by_lane<4>([&](int lane) { return sums.quads[i][q][lane] * fading[i]; });
    });
    for_own_scores([&](int i, int j) {
      const T weight = exp(scores.values[i][j] - shift(i));
      total[i] += weight;
      tiles.weights.at(own_row(i), own_column(j)) =
          weight * head.kept(first + own_row(i), key + own_column(j));
    });
    add_weighted(sums, tiles.weights, tiles.values);
  }

  const auto inverse = by_lane<kOwnRows>([&](int i) {
    const T sum = fold_over_team<Sum, kTeam>(total[i]);
    const T result = sum == 0 ? 1 : 1 / sum;
    if (first + own_row(i) < k.queries() && own_column(0) < 2)
      k.store_statistic(head.head, first + own_row(i), own_column(0),
                        {own_column(0) == 0 ? shift(i) : result});
    return result;
  });
  for_own_quads<K::kValueWidth>([&](int i, int q) {
    sums.quads[i][q] = by_lane<4>([&](int lane) { return sums.quads[i][q][lane] * inverse[i]; });
  });
  sums.template within<K::kLanes>(
      first, k.queries(), k.value_width(),
      [&](Index i, Index j, auto from) { k.store(head.head, i, j, from); });
}

template <class K>
struct GradientTiles : AttentionTiles<K> {
  using T = typename K::T;
  using Index = typename K::Index;

  Tile<T, K::kValueWidth> gradients;
  Tile<T, kTile> probabilities;
  /// For each query: the two statistics, and the inner product of the result with its gradient.
  Vec<T, 4> summaries[kTile];

  __forceinline__ void put_keys(const Head<K>& head, Index first) {
    const auto own_values = head.value(first);
    this->keys.put(head.key(first));
    this->values.put(own_values);
  }

  __forceinline__ void put_queries(const Head<K>& head, Index first) {
    const auto gradient = head.gradient(first);
    const auto result = head.result(first);
    auto summary = by_lane<kOwnRows>([&](int i) {
      const Index query = op::Min(first + own_row(i), head.k.queries() - 1);
      return Vec<T, 4>{head.k.statistic(head.head, query, 0)[0],
                       head.k.statistic(head.head, query, 1)[0]};
    });
    this->queries.put(head.query(first));
    gradients.put(gradient);
    for_own_quads<K::kValueWidth>([&](int i, int q) {
#pragma unroll
      for (int lane = 0; lane < 4; ++lane)
        summary[i][2] = fma(gradient.quads[i][q][lane], result.quads[i][q][lane], summary[i][2]);
    });
#pragma unroll
    for (int i = 0; i < kOwnRows; ++i) {
      summary[i][2] = fold_over_team<Sum, kTeam>(summary[i][2]);
      if (own_column(0) == 0) summaries[own_row(i)] = summary[i];
    }
  }

  /// Leaves the scores' gradients in `weights`. With a row for each key, also the probabilities.
  template <bool kByKey>
  __forceinline__ void weigh(const Head<K>& head, Index first_query, Index first_key) {
    const Scores<T> scores(kByKey ? this->keys : this->queries,
                           kByKey ? this->queries : this->keys);
    const Scores<T> slopes(kByKey ? this->values : gradients, kByKey ? gradients : this->values);
    for_own_scores([&](int i, int j) {
      const int place = kByKey ? own_column(j) : own_row(i);
      const Index query = first_query + place;
      const Index key = first_key + (kByKey ? own_row(i) : own_column(j));
      const auto summary = summaries[place];
      const T probability =
          exp(head.score(scores.values[i][j], query, key) - summary[0]) * summary[1];
      const T kept = head.kept(query, key);
      if constexpr (kByKey) probabilities.at(own_row(i), own_column(j)) = probability * kept;
      this->weights.at(own_row(i), own_column(j)) =
          probability * (slopes.values[i][j] * kept - summary[2]) * T(head.k.scale());
    });
  }
};

/// A block owns a tile of keys or one of queries, so no two add to one gradient.
template <class K>
__forceinline__ void attention_grad(const K& k) {
  using Index = typename K::Index;
  auto& tiles = *shared_memory<GradientTiles<K>>();
  const Head<K> head{k};
  const Index first = head.block / 2 * kTile;
  typename Head<K>::Keys sums;
  if (head.block % 2 == 0) {
    if (first >= k.keys()) return;
    typename Head<K>::Values of_values;
    tiles.put_keys(head, first);
    for (Index query = K::kIsCausal ? first : 0; query < k.queries(); query += kTile) {
      tiles.put_queries(head, query);
      __syncthreads();
      tiles.template weigh<true>(head, query, first);
      add_weighted(of_values, tiles.probabilities, tiles.gradients);
      add_weighted(sums, tiles.weights, tiles.queries);
      __syncthreads();
    }
    sums.template within<K::kLanes>(
        first, k.keys(), k.key_width(),
        [&](Index i, Index j, auto from) { k.store_key(head.head, i, j, from); });
    of_values.template within<K::kLanes>(
        first, k.keys(), k.value_width(),
        [&](Index i, Index j, auto from) { k.store_value(head.head, i, j, from); });
  } else if (first < k.queries()) {
    tiles.put_queries(head, first);
    for (Index key = 0; key < head.keys_seen_by(first); key += kTile) {
      tiles.put_keys(head, key);
      __syncthreads();
      tiles.template weigh<false>(head, first, key);
      add_weighted(sums, tiles.weights, tiles.keys);
      __syncthreads();
    }
    sums.template within<K::kLanes>(
        first, k.queries(), k.key_width(),
        [&](Index i, Index j, auto from) { k.store_query(head.head, i, j, from); });
  }
}
