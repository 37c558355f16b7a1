// cuDNN's fused attention takes 16-bit and 8-bit floats alone, and the primitive is of wider ones.

#include <algorithm>

#include "backends/cuda/gpu.h"
#include "backends/cuda/kernels.h"

namespace tensel::cuda {
namespace {

constexpr int64_t kTile = 32;
constexpr int kAttentionThreads = 128;

/// The sizes of a query, key and value.
struct Heads {
  Heads(const Layout& query, const Layout& value)
      : dtype(query.dtype),
        rank(std::ssize(query.shape)),
        queries(query.shape[rank - 2]),
        keys(value.shape[rank - 2]),
        key_width(query.shape.back()),
        value_width(value.shape.back()),
        count(query.shape.slice(0, rank - 2).product()),
        space{{row_major_order(rank - 2), {rank - 2}, {rank - 1}},
              2,
              key_width % 4 == 0 && value_width % 4 == 0 ? 4 : 1} {}

  /// Of the struct AttentionTiles or GradientTiles.
  size_t shared_bytes(bool is_gradient) const {
    const auto tile = [](int64_t width) { return kTile * (round_up(width, kTile) + 4); };
    const int64_t elements =
        2 * tile(key_width) + (tile(value_width) + tile(kTile)) * (is_gradient ? 2 : 1);
    return (elements + 4 * kTile) * element_size(dtype);
  }

  Grid grid(int64_t blocks_for_head, bool is_gradient) const {
    const bool is_narrow = std::max(key_width, value_width) * element_size(dtype) <= 128;
    return {count * blocks_for_head, kAttentionThreads, shared_bytes(is_gradient), 1,
            is_narrow ? 4 : 2};
  }

  /// `in` starts at the query.
  Source source(std::string_view algorithm, const prim::AttentionSettings& settings,
                std::span<const Operand> in, int64_t blocks_for_head) const {
    Source source("attention.cuh", algorithm);
    source.alias("T", type_name(dtype));
    source.constant("kLanes", space.lanes);
    source.constant("kKeyWidth", round_up(key_width, kTile));
    source.constant("kValueWidth", round_up(value_width, kTile));
    source.constant("kIsCausal", settings.is_causal);
    source.constant("kHasMask", settings.has_mask);
    source.constant("kDrops", settings.dropout > 0);
    source.size("queries", queries);
    source.size("keys", keys);
    source.size("key_width", key_width);
    source.size("value_width", value_width);
    source.real("scale", settings.scale);
    source.real("dropout", settings.dropout);
    source.real("dropout_scale", 1 / (1 - settings.dropout));
    source.divisor("blocks_for_head", blocks_for_head);
    source.reader("query", in[0], space);
    source.reader("key", in[1], space);
    source.reader("value", in[2], space);
    if (settings.has_mask) source.reader("mask", in[3], space.scalar());
    if (settings.dropout > 0) source.reader("random_key", in.back(), {{Dims{0}}});
    return source;
  }

  DType dtype;
  int64_t rank;
  int64_t queries;
  int64_t keys;
  int64_t key_width;
  int64_t value_width;
  int64_t count;
  Space space;
};

}  // namespace

bool fits_attention(std::span<const Layout> inputs) {
  if (std::ranges::any_of(inputs, [](const Layout& input) { return input.numel() == 0; }))
    return false;
  // Wider rows would not stay in registers.
  const Heads heads(inputs[0], inputs[2]);
  return std::max(heads.key_width, heads.value_width) * inputs[0].element_bytes() <= 512 &&
         std::cmp_less_equal(heads.shared_bytes(true), gpu().shared_bytes);
}

void emit(const prim::Attention& primitive, const Job& job) {
  const Heads heads(job.in[0].layout, job.in[2].layout);
  const int64_t blocks = ceil_div(heads.queries, kTile);
  Source source = heads.source("attention", primitive.settings, job.in, blocks);
  source.writer("store", job.out[0], heads.space);
  source.writer("store_statistic", job.out[1], heads.space.scalar());
  job.stages.add(source.finish(heads.grid(blocks, false)));
}

void emit(const prim::AttentionGrad& primitive, const Job& job) {
  const Heads heads(job.in[3].layout, job.in[5].layout);
  const int64_t blocks = 2 * ceil_div(std::max(heads.queries, heads.keys), kTile);
  Source source =
      heads.source("attention_grad", primitive.settings, std::span(job.in).subspan(3), blocks);
  source.reader("gradient", job.in[0], heads.space);
  source.reader("result", job.in[1], heads.space);
  source.reader("statistic", job.in[2], heads.space.scalar());
  source.writer("store_query", job.out[0], heads.space);
  source.writer("store_key", job.out[1], heads.space);
  source.writer("store_value", job.out[2], heads.space);
  job.stages.add(source.finish(heads.grid(blocks, true)));
}

}  // namespace tensel::cuda
