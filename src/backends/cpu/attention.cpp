#include <cmath>
#include <limits>

#include "backends/cpu/attention_tiles.h"
#include "backends/cpu/flush_subnormals.h"
#include "backends/cpu/kernels.h"

namespace tensel::cpu {
namespace {

/// A task is a block of queries of one head. It passes over the keys once, keeping for each query
/// the largest score so far, and the sums of exponentials and of values relative to it.
template <class T>
class AttentionKernel final : public Kernel {
 public:
  AttentionKernel(const prim::AttentionSettings& settings, const KernelRequest& request)
      : tiles_(settings, request, 0),
        blocks_(ceil_div(tiles_.queries, kQueries)),
        block_queries_(round_up(ceil_div(tiles_.queries, blocks_), kStripRows)) {
    blocks_ = ceil_div(tiles_.queries, block_queries_);
    ScratchPlan scratch;
    keys_at_ = scratch.add(sizeof(T) * kKeys * tiles_.key_width);
    values_at_ = scratch.add(sizeof(T) * kKeys * tiles_.padded(tiles_.value_width));
    sums_at_ = scratch.add(sizeof(T) * block_queries_ * tiles_.padded(tiles_.value_width));
    const double per_score =
        0.5 + 0.025 * static_cast<double>(tiles_.key_width + tiles_.value_width);
    partition_ = Partition(tiles_.heads * blocks_,
                           per_score * static_cast<double>(block_queries_ * tiles_.keys));
    thread_step_ = thread_scratch_step(scratch.bytes(), partition_.threads());
  }

  size_t scratch_bytes() const override { return thread_step_ * partition_.threads(); }

  void run(const Launch& launch) const override {
    partition_.run([&](int64_t begin, int64_t end, int thread) {
      const FlushSubnormals flush;
      for (int64_t task = begin; task < end; ++task)
        run_block(launch, task / blocks_, task % blocks_ * block_queries_,
                  launch.scratch + thread * thread_step_);
    });
  }

 private:
  using Matrix = typename AttentionTiles<T>::Matrix;
  static constexpr int64_t kKeys = AttentionTiles<T>::kKeys;
  static constexpr int64_t kQueries = 32 * kStripRows;
  static constexpr T kLowest = -std::numeric_limits<T>::infinity();

  struct Running {
    T largest = kLowest;
    T total = 0;
    T shift() const { return largest == kLowest ? 0 : largest; }
  };

  /// Turns one query's scores into exponentials, rescaling what it has so far if they are larger.
  void absorb(T largest, T* scores, int64_t count, Running& running, T* sums) const {
    if (largest > running.largest) {
      if (running.largest != kLowest) {
        const T factor = std::exp(running.largest - largest);
        running.total *= factor;
        tiles_.loops.affine(sums, 0, factor, 0, sums, tiles_.value_width);
      }
      running.largest = largest;
    }
    running.total += tiles_.loops.exponentials(scores, running.shift(), scores,
                                               round_up(count, tiles_.tiles.lanes));
  }

  void run_block(const Launch& launch, int64_t head, int64_t first_query,
                 std::byte* scratch) const {
    const int64_t queries = std::min(block_queries_, tiles_.queries - first_query);
    const Matrix q = tiles_.input(launch, 0, head);
    T* packed_keys = reinterpret_cast<T*>(scratch + keys_at_);
    T* packed_values = reinterpret_cast<T*>(scratch + values_at_);
    const Matrix sums{reinterpret_cast<T*>(scratch + sums_at_), tiles_.padded(tiles_.value_width)};
    const std::optional<RandomStream> dropout = tiles_.dropout_stream(launch);
    alignas(64) std::array<T, kStripRows * kKeys> strip;
    const Matrix scores{strip.data(), kKeys};
    std::array<Running, kQueries> running;

    const int64_t end_key = tiles_.visible(first_query + queries - 1, 0, tiles_.keys);
    for (int64_t key = 0; key < end_key; key += kKeys) {
      const int64_t keys = std::min(kKeys, end_key - key);
      tiles_.pack_transposed(tiles_.input(launch, 1, head), key, keys, tiles_.key_width,
                             packed_keys);
      tiles_.pack(tiles_.input(launch, 2, head), key, keys, tiles_.value_width, packed_values);
      for (int64_t row = 0; row < queries; row += kStripRows) {
        const int64_t query = first_query + row;
        const int64_t rows = std::min(kStripRows, queries - row);
        const int64_t width = tiles_.visible(query + rows - 1, key, keys);
        if (width == 0) continue;
        tiles_.multiply(
            {q.row(query), q.step, 1, packed_keys, tiles_.key_width, rows, tiles_.key_width, width},
            scores, false);
        // Each step for all rows in turn, so that their latencies overlap.
        std::array<T, kStripRows> largest;
        for (int64_t i = 0; i < rows; ++i)
          largest[i] = tiles_.finish_scores(launch, head, query + i, key,
                                            tiles_.visible(query + i, key, keys), scores.row(i));
        for (int64_t i = 0; i < rows; ++i) {
          const int64_t count = tiles_.visible(query + i, key, keys);
          absorb(largest[i], scores.row(i), count, running[row + i], sums.row(row + i));
          for (int64_t j = round_up(count, tiles_.tiles.lanes); j < width; ++j)
            scores.row(i)[j] = 0;
          if (!dropout) continue;
          const auto factors = tiles_.dropout_factors(*dropout, head, query + i, key, count);
          for (int64_t j = 0; j < count; ++j) scores.row(i)[j] *= factors[j];
        }
        tiles_.multiply(
            {scores.data, kKeys, 1, packed_values, keys, rows, width, tiles_.value_width},
            {sums.row(row), sums.step}, key > 0);
      }
    }

    const Matrix result = tiles_.output(launch, 0, head);
    const Matrix statistics = tiles_.output(launch, 1, head);
    for (int64_t row = 0; row < queries; ++row) {
      const T inverse = running[row].total == 0 ? 1 : 1 / running[row].total;
      tiles_.loops.affine(sums.row(row), 0, inverse, 0, result.row(first_query + row),
                          tiles_.value_width);
      statistics.row(first_query + row)[0] = running[row].shift();
      statistics.row(first_query + row)[1] = inverse;
    }
  }

  AttentionTiles<T> tiles_;
  int64_t blocks_;
  int64_t block_queries_;
  size_t keys_at_ = 0;
  size_t values_at_ = 0;
  size_t sums_at_ = 0;
  size_t thread_step_ = 0;
  Partition partition_;
};

}  // namespace

KernelPointer prepare(const prim::Attention& primitive, const KernelRequest& request) {
  return make_float_kernel<AttentionKernel>(request.inputs[0].dtype, primitive.settings, request);
}

}  // namespace tensel::cpu
