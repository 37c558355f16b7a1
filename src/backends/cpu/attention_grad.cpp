#include "backends/cpu/attention_tiles.h"
#include "backends/cpu/flush_subnormals.h"
#include "backends/cpu/kernels.h"

namespace tensel::cpu {
namespace {

/// A task is one head. It recomputes each tile of probabilities from the forward statistics.
template <class T>
class AttentionGradKernel final : public Kernel {
 public:
  AttentionGradKernel(const prim::AttentionSettings& settings, const KernelRequest& request)
      : tiles_(settings, request, kQuery),
        key_step_(tiles_.padded(tiles_.key_width)),
        value_step_(tiles_.padded(tiles_.value_width)) {
    const double per_score = 1 + 0.06 * static_cast<double>(tiles_.key_width + tiles_.value_width);
    partition_ =
        Partition(tiles_.heads, per_score * static_cast<double>(tiles_.queries * tiles_.keys));
    thread_step_ = thread_scratch_step(Scratch(*this, nullptr).bytes, partition_.threads());
  }

  size_t scratch_bytes() const override { return thread_step_ * partition_.threads(); }

  void run(const Launch& launch) const override {
    partition_.run([&](int64_t begin, int64_t end, int thread) {
      const FlushSubnormals flush;
      const Scratch scratch(*this, launch.scratch + thread * thread_step_);
      for (int64_t head = begin; head < end; ++head) run_head(launch, head, scratch);
    });
  }

 private:
  using Matrix = typename AttentionTiles<T>::Matrix;
  static constexpr int64_t kKeys = AttentionTiles<T>::kKeys;
  static constexpr int64_t kQueries = 4 * kStripRows;
  enum Input : uint8_t { kGradient, kResult, kStatistics, kQuery, kKey, kValue };

  struct Scratch {
    Scratch(const AttentionGradKernel& kernel, std::byte* memory) {
      ScratchPlan plan;
      const auto part = [&](int64_t rows, int64_t step) {
        const size_t offset = plan.add(sizeof(T) * rows * step);
        return Matrix{memory != nullptr ? reinterpret_cast<T*>(memory + offset) : nullptr, step};
      };
      // A spare line for each row of the tiles, which are also read by column.
      probabilities = part(kQueries, kKeys + 64 / sizeof(T));
      score_grads = part(kQueries, probabilities.step);
      keys_transposed = part(kernel.tiles_.key_width, kKeys).data;
      values_transposed = part(kernel.tiles_.value_width, kKeys).data;
      keys = part(kKeys, kernel.key_step_).data;
      queries = part(kQueries, kernel.key_step_).data;
      gradients = part(kQueries, kernel.value_step_).data;
      key_grads = part(kKeys, kernel.key_step_);
      value_grads = part(kKeys, kernel.value_step_);
      query_grads = part(kernel.tiles_.queries, kernel.key_step_);
      totals = part(kernel.tiles_.queries, 1).data;
      bytes = plan.bytes();
    }

    Matrix probabilities, score_grads, key_grads, value_grads, query_grads;
    /// Packed as panels.
    T *keys_transposed, *values_transposed, *keys, *queries, *gradients;
    /// For each query, the dot product of its result and that result's gradient.
    T* totals;
    size_t bytes;
  };

  struct Tile {
    int64_t head;
    int64_t query;
    int64_t rows;
    int64_t key;
    /// The keys that are packed, and those that the last row sees.
    int64_t keys;
    int64_t width;
  };

  void run_head(const Launch& launch, int64_t head, const Scratch& scratch) const {
    const Matrix gradient = tiles_.input(launch, kGradient, head);
    const Matrix result = tiles_.input(launch, kResult, head);
    for (int64_t query = 0; query < tiles_.queries; ++query) {
      tiles_.tiles.dot(gradient.row(query), result.row(query), 0, tiles_.value_width, 1,
                       scratch.totals + query, false);
    }
    const Matrix key_grads = tiles_.output(launch, 1, head);
    const Matrix value_grads = tiles_.output(launch, 2, head);
    for (int64_t key = 0; key < tiles_.keys; key += kKeys) {
      const int64_t keys = std::min(kKeys, tiles_.keys - key);
      tiles_.pack_transposed(tiles_.input(launch, kKey, head), key, keys, tiles_.key_width,
                             scratch.keys_transposed);
      tiles_.pack_transposed(tiles_.input(launch, kValue, head), key, keys, tiles_.value_width,
                             scratch.values_transposed);
      tiles_.pack(tiles_.input(launch, kKey, head), key, keys, tiles_.key_width, scratch.keys);
      std::fill_n(scratch.key_grads.data, keys * key_step_, T{0});
      std::fill_n(scratch.value_grads.data, keys * value_step_, T{0});
      for (int64_t query = tiles_.settings.is_causal ? key : 0; query < tiles_.queries;
           query += kQueries) {
        const int64_t rows = std::min(kQueries, tiles_.queries - query);
        run_tile(launch,
                 {head, query, rows, key, keys, tiles_.visible(query + rows - 1, key, keys)},
                 scratch);
      }
      tiles_.copy({key_grads.row(key), key_grads.step}, scratch.key_grads, keys, tiles_.key_width);
      tiles_.copy({value_grads.row(key), value_grads.step}, scratch.value_grads, keys,
                  tiles_.value_width);
    }
    tiles_.copy(tiles_.output(launch, 0, head), scratch.query_grads, tiles_.queries,
                tiles_.key_width);
  }

  void run_tile(const Launch& launch, const Tile& tile, const Scratch& scratch) const {
    const int64_t key_width = tiles_.key_width;
    const int64_t value_width = tiles_.value_width;
    const Matrix q = tiles_.input(launch, kQuery, tile.head);
    const Matrix gradient = tiles_.input(launch, kGradient, tile.head);
    const Matrix& p = scratch.probabilities;
    const Matrix& ds = scratch.score_grads;
    tiles_.multiply({q.row(tile.query), q.step, 1, scratch.keys_transposed, key_width, tile.rows,
                     key_width, tile.width},
                    p, false);
    tiles_.multiply({gradient.row(tile.query), gradient.step, 1, scratch.values_transposed,
                     value_width, tile.rows, value_width, tile.width},
                    ds, false);
    differentiate_softmax(launch, tile, scratch);

    tiles_.pack(gradient, tile.query, tile.rows, value_width, scratch.gradients);
    tiles_.pack(q, tile.query, tile.rows, key_width, scratch.queries);
    tiles_.multiply(
        {p.data, 1, p.step, scratch.gradients, tile.rows, tile.width, tile.rows, value_width},
        scratch.value_grads, true);
    tiles_.multiply(
        {ds.data, 1, ds.step, scratch.queries, tile.rows, tile.width, tile.rows, key_width},
        scratch.key_grads, true);
    tiles_.multiply(
        {ds.data, ds.step, 1, scratch.keys, tile.keys, tile.rows, tile.width, key_width},
        {scratch.query_grads.row(tile.query), key_step_}, tile.key > 0);
  }

  /// Turns the tile's scores into the probabilities that met the values, and the gradient of those
  /// into that of the scores.
  void differentiate_softmax(const Launch& launch, const Tile& tile, const Scratch& scratch) const {
    const Matrix statistics = tiles_.input(launch, kStatistics, tile.head);
    const std::optional<RandomStream> dropout = tiles_.dropout_stream(launch);
    for (int64_t i = 0; i < tile.rows; ++i) {
      const int64_t query = tile.query + i;
      const int64_t count = tiles_.visible(query, tile.key, tile.keys);
      T* p = scratch.probabilities.row(i);
      T* ds = scratch.score_grads.row(i);
      std::array<T, kKeys> factors;
      if (dropout) factors = tiles_.dropout_factors(*dropout, tile.head, query, tile.key, count);
      for (int64_t j = 0; dropout && j < count; ++j) ds[j] *= factors[j];
      tiles_.finish_scores(launch, tile.head, query, tile.key, count, p);
      tiles_.loops.score_grad(p, statistics.row(query)[0], statistics.row(query)[1], ds,
                              scratch.totals[query], static_cast<T>(tiles_.settings.scale), count);
      for (int64_t j = 0; dropout && j < count; ++j) p[j] *= factors[j];
      for (int64_t j = round_up(count, tiles_.tiles.lanes); j < tile.width; ++j) p[j] = ds[j] = 0;
    }
  }

  AttentionTiles<T> tiles_;
  int64_t key_step_;
  int64_t value_step_;
  size_t thread_step_ = 0;
  Partition partition_;
};

}  // namespace

KernelPointer prepare(const prim::AttentionGrad& primitive, const KernelRequest& request) {
  return make_float_kernel<AttentionGradKernel>(request.inputs[0].dtype, primitive.settings,
                                                request);
}

}  // namespace tensel::cpu
