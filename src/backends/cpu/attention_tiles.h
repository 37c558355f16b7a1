#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "backends/backend.h"
#include "backends/cpu/generators.h"
#include "backends/cpu/partition.h"
#include "backends/cpu/simd/scores.h"
#include "backends/cpu/simd/tiles.h"

namespace tensel::cpu {

/// What the forward and backward attention kernels share. Both work on a tile of the scores at a
/// time, so their memory is linear in the lengths, and both skip what the causal mask hides. A tile
/// has a row for each key, so that keys and values are read in place.
template <class T>
class AttentionTiles {
 public:
  /// A matrix of one head, whose columns are adjacent.
  struct Matrix {
    T* data;
    int64_t step;
    T* row(int64_t index) const { return data + index * step; }
    Matrix from(int64_t first_row, int64_t column = 0) const {
      return {row(first_row) + column, step};
    }
  };

  /// Some queries and keys of one head.
  struct Span {
    int64_t head;
    int64_t query;
    int64_t queries;
    int64_t key;
    int64_t keys;
  };

  using Tile = std::array<T, kScoreSide * kScoreStep>;

  /// The start of each thread's scratch. Two matrices of `kScoreSide` padded rows follow it.
  struct alignas(Allocator::kAlignment) Scratch {
    Tile scores;
    Tile gradients;
    Tile mask;
    Tile kept;
  };

  /// `first` is the index of the query among the inputs; the key, value and extras follow it.
  AttentionTiles(const prim::AttentionSettings& attention, const KernelRequest& request,
                 size_t first);

  Matrix input(const Launch& launch, size_t index, int64_t head) const {
    return matrix(const_cast<T*>(launch.input<T>(index)), inputs_[index], head);
  }
  Matrix output(const Launch& launch, size_t index, int64_t head) const {
    return matrix(launch.output<T>(index), outputs_[index], head);
  }
  int64_t mask_key_step() const { return inputs_[mask_index_].strides.back(); }

  /// The elements of `kScoreSide` queries or values, padded to whole panels.
  int64_t block_elements() const { return kScoreSide * padded_width_; }
  size_t scratch_bytes() const { return sizeof(Scratch) + 2 * sizeof(T) * block_elements(); }

  /// Calls `body(tile)` for each tile of `span`'s keys that one of its queries sees.
  template <class Body>
  void for_each_tile(const Span& span, const Body& body) const {
    const int64_t end =
        std::min(span.key + span.keys, settings.is_causal ? span.query + span.queries : keys);
    for (int64_t key = span.key; key < end; key += kScoreSide)
      body(Span{span.head, span.query, span.queries, key, std::min(kScoreSide, end - key)});
  }

  /// How many queries, or keys, of a tile to take at a time, so as to skip its hidden corner.
  int64_t band(const Span& tile) const {
    return settings.is_causal && tile.key == tile.query ? tiles.panel_width : kScoreSide;
  }

  /// Calls `body(part)` for each band of a tile's queries, with the keys that they see.
  template <class Body>
  void for_each_band(const Span& tile, const Body& body) const {
    for (int64_t first = 0; first < tile.queries; first += band(tile)) {
      const int64_t count = std::min(band(tile), tile.queries - first);
      body(Span{tile.head, tile.query + first, count, tile.key,
                band(tile) < kScoreSide ? std::min(tile.keys, first + count) : tile.keys});
    }
  }

  /// Packs the transpose of `count` rows as panels.
  void pack_transposed(const Matrix& rows, int64_t count, int64_t width, T* panels) const {
    tiles.pack(rows.data, 1, rows.step, width, count, panels, width * tiles.panel_width);
  }

  /// Fills a part of `tile` with the products of `rows`, one for each key, and packed queries.
  void multiply_scores(const Span& part, const Matrix& rows, int64_t width, const T* panels,
                       Tile& tile) const;

  /// C = A B or C += A B, for an A within a tile and matrices of `width` columns.
  struct Product {
    const T* a;
    int64_t a_row_step;
    int64_t a_step;
    int64_t rows;
    int64_t depth;
    Matrix b;
    Matrix c;
    int64_t width;
    bool accumulate;
  };
  void multiply(const Product& product, Scratch& scratch) const;

  /// The part's scores in `scratch`, with its mask and its dropout.
  ScoreTile<T> score_tile(const Launch& launch, const Span& part, Scratch& scratch) const;

  prim::AttentionSettings settings;
  Tiles<T> tiles = cpu::tiles<T>();
  ScoreLoops<T> loops = score_loops<T>();
  int64_t heads;
  int64_t queries;
  int64_t keys;
  int64_t key_width;
  int64_t value_width;

 private:
  static Matrix matrix(T* data, const Layout& layout, int64_t head) {
    return {data + offset_of(layout, layout.rank() - 2, head), layout.strides[layout.rank() - 2]};
  }

  void draw_dropout(const Launch& launch, const Span& part, Scratch& scratch) const;

  std::vector<Layout> inputs_;
  std::vector<Layout> outputs_;
  size_t mask_index_;
  int64_t padded_width_;
  RandomLoop random_ = find_random_loop();
};

extern template class AttentionTiles<float>;
extern template class AttentionTiles<double>;

}  // namespace tensel::cpu
