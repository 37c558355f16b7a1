#include "backends/cpu/attention_tiles.h"
#include "backends/cpu/flush_subnormals.h"
#include "backends/cpu/kernels.h"

namespace tensel::cpu {
namespace {

/// Recomputes each tile of probabilities from the forward statistics. A task is one head. Where
/// that would leave threads idle, a task is a block of queries or one of keys, and makes their
/// gradients alone: more arithmetic, but the same sums in the same order.
template <class T>
class AttentionGradKernel final : public Kernel {
 public:
  AttentionGradKernel(const prim::AttentionSettings& settings, const KernelRequest& request)
      : tiles_(settings, request, kQuery), query_blocks_(ceil_div(tiles_.queries, kScoreSide)) {
    constexpr double kSplitCost = 1.5;
    const double per_head =
        500 + static_cast<double>(tiles_.queries * tiles_.keys) *
                  (0.5 + 0.055 * static_cast<double>(tiles_.key_width + tiles_.value_width));
    const auto heads = static_cast<double>(tiles_.heads);
    const int threads = threads_for(per_head * heads);
    if (kSplitCost * heads / threads <
        static_cast<double>(ceil_div<int64_t>(tiles_.heads, threads)))
      tasks_per_head_ = query_blocks_ + ceil_div(tiles_.keys, kScoreSide);
    partition_ =
        Partition(tiles_.heads * tasks_per_head_, per_head / static_cast<double>(tasks_per_head_));
    thread_step_ = thread_scratch_step(
        tiles_.scratch_bytes() + 2 * sizeof(T) * tiles_.block_elements(), partition_.threads());
  }

  size_t scratch_bytes() const override { return thread_step_ * partition_.threads(); }

  void run(const Launch& launch) const override {
    partition_.run([&](int64_t begin, int64_t end, int thread) {
      const FlushSubnormals flush;
      for (int64_t index = begin; index < end; ++index)
        run_task(launch, task_at(index), launch.scratch + thread * thread_step_);
    });
  }

 private:
  using Matrix = typename AttentionTiles<T>::Matrix;
  using Span = typename AttentionTiles<T>::Span;
  using Scratch = typename AttentionTiles<T>::Scratch;
  enum Input : uint8_t { kGradient, kResult, kStatistics, kQuery, kKey, kValue };

  struct Task {
    Span span;
    bool is_for_queries = true;
    bool is_for_keys = true;
  };

  /// A task's operands, and what it keeps for a block of queries.
  struct Head {
    Matrix gradient, queries, keys, values;
    Matrix of_queries, of_keys, of_values;
    T* packed_queries;
    T* packed_gradient;
    std::array<T, kScoreSide> shifts{};
    std::array<T, kScoreSide> inverse_totals{};
    std::array<T, kScoreSide> dots{};
  };

  Task task_at(int64_t index) const {
    Task task{{index / tasks_per_head_, 0, tiles_.queries, 0, tiles_.keys}};
    if (tasks_per_head_ == 1) return task;
    const int64_t block = index % tasks_per_head_;
    task.is_for_queries = block < query_blocks_;
    task.is_for_keys = !task.is_for_queries;
    int64_t& first = task.is_for_queries ? task.span.query : task.span.key;
    int64_t& count = task.is_for_queries ? task.span.queries : task.span.keys;
    first = (task.is_for_queries ? block : block - query_blocks_) * kScoreSide;
    count = std::min(kScoreSide, count - first);
    return task;
  }

  void run_task(const Launch& launch, const Task& task, std::byte* memory) const {
    const Span& span = task.span;
    const auto input = [&](Input index) { return tiles_.input(launch, index, span.head); };
    const auto output = [&](size_t index) { return tiles_.output(launch, index, span.head); };
    auto* own = reinterpret_cast<T*>(memory + tiles_.scratch_bytes());
    Head head{input(kGradient), input(kQuery), input(kKey),
              input(kValue),    output(0),     output(1),
              output(2),        own,           own + tiles_.block_elements()};
    const Matrix result = input(kResult);
    const Matrix statistics = input(kStatistics);
    const bool is_causal = tiles_.settings.is_causal;

    const int64_t end_query = span.query + span.queries;
    for (int64_t query = is_causal ? std::max(span.query, span.key) : span.query; query < end_query;
         query += kScoreSide) {
      const int64_t count = std::min(kScoreSide, end_query - query);
      tiles_.pack_transposed(head.queries.from(query), count, tiles_.key_width,
                             head.packed_queries);
      tiles_.pack_transposed(head.gradient.from(query), count, tiles_.value_width,
                             head.packed_gradient);
      tiles_.loops.dot_rows(head.gradient.row(query), head.gradient.step, result.row(query),
                            result.step, head.dots.data(), count, tiles_.value_width);
      for (int64_t i = 0; i < count; ++i) {
        head.shifts[i] = statistics.row(query + i)[0];
        head.inverse_totals[i] = statistics.row(query + i)[1];
      }
      tiles_.for_each_tile({span.head, query, count, span.key, span.keys}, [&](const Span& tile) {
        run_tile(launch, task, tile, head, *reinterpret_cast<Scratch*>(memory));
      });
    }
    if (!is_causal || !task.is_for_keys) return;
    for (int64_t unseen = std::max(span.key, tiles_.queries); unseen < span.key + span.keys;
         ++unseen) {
      std::fill_n(head.of_keys.row(unseen), tiles_.key_width, T{0});
      std::fill_n(head.of_values.row(unseen), tiles_.value_width, T{0});
    }
  }

  void run_tile(const Launch& launch, const Task& task, const Span& tile, const Head& head,
                Scratch& scratch) const {
    const int64_t key_width = tiles_.key_width;
    const int64_t value_width = tiles_.value_width;
    tiles_.for_each_band(tile, [&](const Span& part) {
      tiles_.multiply_scores(part, head.keys, key_width, head.packed_queries, scratch.scores);
      tiles_.multiply_scores(part, head.values, value_width, head.packed_gradient,
                             scratch.gradients);
      const int64_t first = part.query - tile.query;
      T* of_scores = scratch.gradients.data() + first;
      tiles_.loops.differentiate(tiles_.score_tile(launch, part, scratch), &head.shifts[first],
                                 &head.inverse_totals[first], &head.dots[first], of_scores);
      if (!task.is_for_queries) return;
      tiles_.multiply({of_scores, 1, kScoreStep, part.queries, part.keys, head.keys.from(part.key),
                       head.of_queries.from(part.query), key_width, part.key > 0},
                      scratch);
    });
    if (!task.is_for_keys) return;
    // On the diagonal, a band of keys is seen by the queries from the same place on.
    const bool accumulate = tile.query > (tiles_.settings.is_causal ? tile.key : 0);
    for (int64_t first = 0; first < tile.keys; first += tiles_.band(tile)) {
      const int64_t keys = std::min(tiles_.band(tile), tile.keys - first);
      const int64_t corner = first * kScoreStep + first;
      tiles_.multiply({&scratch.scores[corner], kScoreStep, 1, keys, tile.queries - first,
                       head.gradient.from(tile.query + first),
                       head.of_values.from(tile.key + first), value_width, accumulate},
                      scratch);
      tiles_.multiply({&scratch.gradients[corner], kScoreStep, 1, keys, tile.queries - first,
                       head.queries.from(tile.query + first), head.of_keys.from(tile.key + first),
                       key_width, accumulate},
                      scratch);
    }
  }

  AttentionTiles<T> tiles_;
  int64_t query_blocks_;
  int64_t tasks_per_head_ = 1;
  size_t thread_step_ = 0;
  Partition partition_;
};

}  // namespace

KernelPointer prepare(const prim::AttentionGrad& primitive, const KernelRequest& request) {
  return make_float_kernel<AttentionGradKernel>(request.inputs[0].dtype, primitive.settings,
                                                request);
}

}  // namespace tensel::cpu
