#include "backends/cpu/attention_tiles.h"

#include "backends/cpu/block.h"
#include "backends/cpu/panel_product.h"

namespace tensel::cpu {

template <class T>
AttentionTiles<T>::AttentionTiles(const prim::AttentionSettings& attention,
                                  const KernelRequest& request, size_t first)
    : settings(attention),
      inputs_(request.inputs.begin(), request.inputs.end()),
      outputs_(request.outputs.begin(), request.outputs.end()),
      mask_index_(first + 3) {
  const size_t rank = inputs_[first].rank();
  queries = inputs_[first].shape[rank - 2];
  keys = inputs_[first + 1].shape[rank - 2];
  key_width = inputs_[first].shape.back();
  value_width = inputs_[first + 2].shape.back();
  heads = inputs_[first].numel() / queries / key_width;
  padded_width_ = round_up(std::max(key_width, value_width), tiles.panel_width);
}

template <class T>
void AttentionTiles<T>::multiply_scores(const Span& part, const Matrix& rows, int64_t width,
                                        const T* panels, Tile& tile) const {
  const int64_t column = part.query % kScoreSide;
  multiply_panels<T>(tiles,
                     {rows.row(part.key), rows.step, 1, panels + column * width, width, part.keys,
                      width, part.queries},
                     tile.data() + column, kScoreStep, false);
}

template <class T>
void AttentionTiles<T>::multiply(const Product& product, Scratch& scratch) const {
  // The tiles touch whole vectors, so other widths go through padded copies, or else a tail.
  const bool is_ragged = product.width % tiles.lanes != 0;
  const bool pads_result = is_ragged && !std::is_same_v<T, float>;
  T* spare = reinterpret_cast<T*>(&scratch + 1);
  const Matrix b = is_ragged ? Matrix{spare, padded_width_} : product.b;
  const Matrix c = pads_result ? Matrix{spare + block_elements(), padded_width_} : product.c;
  const auto copy = [&](const Matrix& to, const Matrix& from, int64_t rows) {
    copy_block(block_of(to.data, to.step), block_of(from.data, from.step), rows, product.width,
               sizeof(T));
  };
  if (is_ragged) copy(b, product.b, product.depth);
  if (pads_result && product.accumulate) copy(c, product.c, product.rows);
  Strip<T> strip{
      {},     product.a_step,    &kOneSegment, 1,      product.depth, b.data,
      b.step, tiles.panel_width, nullptr,      c.step, product.width, product.accumulate};
  if (is_ragged && !pads_result) {
    strip.tail = {c.data, c.step, nullptr, product.accumulate ? c.data : nullptr, c.step};
    strip.accumulate = false;
  }
  multiply_rows(tiles, strip, product.a, product.a_row_step, product.rows, c.data);
  if (pads_result) copy(product.c, c, product.rows);
}

template <class T>
ScoreTile<T> AttentionTiles<T>::score_tile(const Launch& launch, const Span& part,
                                           Scratch& scratch) const {
  ScoreTile<T> tile{scratch.scores.data() + part.query % kScoreSide, part.keys, part.queries,
                    static_cast<T>(settings.scale),
                    settings.is_causal ? part.query - part.key : kScoreSide};
  if (settings.dropout > 0) {
    draw_dropout(launch, part, scratch);
    tile.kept = scratch.kept.data();
  }
  if (!settings.has_mask) return tile;
  const Matrix mask = input(launch, mask_index_, part.head);
  tile.mask = mask.row(part.query) + part.key * mask_key_step();
  tile.mask_step = mask_key_step();
  tile.is_mask_of_keys = mask.step == 0 || part.queries == 1;
  if (tile.is_mask_of_keys) return tile;
  copy_block(block_of(scratch.mask.data(), kScoreStep),
             block_of(tile.mask, tile.mask_step, mask.step), part.keys, part.queries, sizeof(T));
  tile.mask = scratch.mask.data();
  tile.mask_step = kScoreStep;
  return tile;
}

template <class T>
void AttentionTiles<T>::draw_dropout(const Launch& launch, const Span& part,
                                     Scratch& scratch) const {
  const RandomStream stream(random_, launch.input<int64_t>(inputs_.size() - 1));
  const auto threshold = static_cast<float>(settings.dropout);
  const auto kept = static_cast<T>(1 / (1 - settings.dropout));
  // The stream runs along the keys. The mask's tile is not in use yet.
  T* by_query = scratch.mask.data();
  for (int64_t i = 0; i < part.queries; ++i) {
    std::array<float, kScoreSide> uniform;
    stream.fill((part.head * queries + part.query + i) * keys + part.key, part.keys,
                uniform.data());
    for (int64_t j = 0; j < part.keys; ++j)
      by_query[i * kScoreStep + j] = uniform[j] < threshold ? 0 : kept;
  }
  tiles.transpose(by_query, kScoreStep, scratch.kept.data(), kScoreStep, part.keys, part.queries);
}

template class AttentionTiles<float>;
template class AttentionTiles<double>;

}  // namespace tensel::cpu
