#include <limits>

#include "backends/cpu/attention_tiles.h"
#include "backends/cpu/flush_subnormals.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/simd/rows.h"

namespace tensel::cpu {
namespace {

/// A task is a block of queries of one head. It passes over the keys once, keeping for each query
/// the largest score so far, and the sums of exponentials and of values relative to it.
template <class T>
class AttentionKernel final : public Kernel {
 public:
  AttentionKernel(const prim::AttentionSettings& settings, const KernelRequest& request)
      : tiles_(settings, request, 0),
        blocks_(ceil_div(tiles_.queries, kScoreSide)),
        takes_queries_singly_(2 * tiles_.queries < tiles_.tiles.lanes + 2 && !settings.is_causal &&
                              settings.dropout == 0) {
    const double per_score =
        0.4 + 0.022 * static_cast<double>(tiles_.key_width + tiles_.value_width);
    const int64_t queries = std::clamp<int64_t>(tiles_.queries, 4, kScoreSide);
    partition_ = Partition(tiles_.heads * blocks_,
                           300 + per_score * static_cast<double>(queries * tiles_.keys));
    const int64_t own = std::max(tiles_.block_elements(), takes_queries_singly_ ? tiles_.keys : 0);
    thread_step_ =
        thread_scratch_step(tiles_.scratch_bytes() + sizeof(T) * own, partition_.threads());
  }

  size_t scratch_bytes() const override { return thread_step_ * partition_.threads(); }

  void run(const Launch& launch) const override {
    partition_.run([&](int64_t begin, int64_t end, int thread) {
      const FlushSubnormals flush;
      std::byte* memory = launch.scratch + thread * thread_step_;
      auto& scratch = *reinterpret_cast<Scratch*>(memory);
      auto* own = reinterpret_cast<T*>(memory + tiles_.scratch_bytes());
      for (int64_t task = begin; task < end; ++task) {
        const int64_t query = task % blocks_ * kScoreSide;
        const Span block{task / blocks_, query, std::min(kScoreSide, tiles_.queries - query), 0,
                         tiles_.keys};
        Totals totals;
        totals.largest.fill(kLowest);
        totals.sums.fill(0);
        takes_queries_singly_ ? run_singly(launch, block, totals, scratch, own)
                              : run_tiles(launch, block, totals, scratch, own);
        finish(launch, block, totals);
      }
    });
  }

 private:
  using Matrix = typename AttentionTiles<T>::Matrix;
  using Span = typename AttentionTiles<T>::Span;
  using Scratch = typename AttentionTiles<T>::Scratch;
  enum Input : uint8_t { kQuery, kKey, kValue, kMask };
  static constexpr T kLowest = -std::numeric_limits<T>::infinity();

  /// For each query of a block.
  struct Totals {
    std::array<T, kScoreSide> largest;
    std::array<T, kScoreSide> sums;
    T shift(int64_t query) const { return largest[query] == kLowest ? 0 : largest[query]; }
  };

  void run_tiles(const Launch& launch, const Span& block, Totals& totals, Scratch& scratch,
                 T* packed_queries) const {
    const Matrix keys = tiles_.input(launch, kKey, block.head);
    const Matrix values = tiles_.input(launch, kValue, block.head);
    const Matrix result = tiles_.output(launch, 0, block.head);
    tiles_.pack_transposed(tiles_.input(launch, kQuery, block.head).from(block.query),
                           block.queries, tiles_.key_width, packed_queries);
    tiles_.for_each_tile(block, [&](const Span& tile) {
      tiles_.for_each_band(tile, [&](const Span& part) {
        tiles_.multiply_scores(part, keys, tiles_.key_width, packed_queries, scratch.scores);
        const ScoreTile<T> scores = tiles_.score_tile(launch, part, scratch);
        const int64_t first = part.query - block.query;
        std::array<T, kScoreSide> rescale;
        tiles_.loops.absorb(scores, &totals.largest[first], &totals.sums[first], rescale.data());
        const Matrix sums = result.from(part.query);
        if (part.key > 0) {
          tiles_.loops.scale_rows(sums.data, sums.step, rescale.data(), sums.data, sums.step,
                                  part.queries, tiles_.value_width);
        }
        tiles_.multiply({scores.scores, 1, kScoreStep, part.queries, part.keys,
                         values.from(part.key), sums, tiles_.value_width, part.key > 0},
                        scratch);
      });
    });
  }

  /// Too few queries to fill a vector, as in decoding, have their scores along the lanes.
  void run_singly(const Launch& launch, const Span& block, Totals& totals, Scratch& scratch,
                  T* scores) const {
    const Matrix keys = tiles_.input(launch, kKey, block.head);
    const Matrix values = tiles_.input(launch, kValue, block.head);
    for (int64_t query = 0; query < block.queries; ++query) {
      tiles_.tiles.dot(tiles_.input(launch, kQuery, block.head).row(query), keys.data, keys.step,
                       tiles_.key_width, block.keys, scores, false);
      rows_.affine(scores, 0, static_cast<T>(tiles_.settings.scale), 0, scores, block.keys);
      if (tiles_.settings.has_mask) {
        const T* mask = tiles_.input(launch, kMask, block.head).row(query);
        const int64_t step = tiles_.mask_key_step();
        for (int64_t key = 0; key < block.keys; ++key) scores[key] += mask[key * step];
      }
      totals.largest[query] = rows_.largest(scores, block.keys);
      totals.sums[query] = rows_.exponentials(scores, totals.shift(query), scores, block.keys);
      const Matrix sums = tiles_.output(launch, 0, block.head).from(query);
      tiles_.for_each_tile(block, [&](const Span& tile) {
        tiles_.multiply({scores + tile.key, 0, 1, 1, tile.keys, values.from(tile.key), sums,
                         tiles_.value_width, tile.key > 0},
                        scratch);
      });
    }
  }

  void finish(const Launch& launch, const Span& block, const Totals& totals) const {
    const Matrix result = tiles_.output(launch, 0, block.head).from(block.query);
    const Matrix statistics = tiles_.output(launch, 1, block.head).from(block.query);
    std::array<T, kScoreSide> inverses;
    for (int64_t i = 0; i < block.queries; ++i) {
      inverses[i] = 1 / (totals.sums[i] == 0 ? 1 : totals.sums[i]);
      statistics.row(i)[0] = totals.shift(i);
      statistics.row(i)[1] = inverses[i];
    }
    tiles_.loops.scale_rows(result.data, result.step, inverses.data(), result.data, result.step,
                            block.queries, tiles_.value_width);
  }

  AttentionTiles<T> tiles_;
  RowLoops<T> rows_ = row_loops<T>();
  int64_t blocks_;
  bool takes_queries_singly_;
  size_t thread_step_ = 0;
  Partition partition_;
};

}  // namespace

KernelPointer prepare(const prim::Attention& primitive, const KernelRequest& request) {
  return make_float_kernel<AttentionKernel>(request.inputs[0].dtype, primitive.settings, request);
}

}  // namespace tensel::cpu
