#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "backends/backend.h"
#include "backends/cpu/block.h"
#include "backends/cpu/generators.h"
#include "backends/cpu/panel_product.h"
#include "backends/cpu/partition.h"
#include "backends/cpu/simd/rows.h"
#include "backends/cpu/simd/tiles.h"

namespace tensel::cpu {

/// What the forward and backward attention kernels share. Both work on a tile of the scores at a
/// time, so their memory is linear in the lengths, and both skip what the causal mask hides.
template <class T>
class AttentionTiles {
 public:
  /// The keys of a tile; a multiple of every panel width.
  static constexpr int64_t kKeys = 128;

  /// A matrix of one head, whose columns are adjacent.
  struct Matrix {
    T* data;
    int64_t step;
    T* row(int64_t index) const { return data + index * step; }
  };

  /// `first` is the index of the query among the inputs; the key, value and extras follow it.
  AttentionTiles(const prim::AttentionSettings& attention, const KernelRequest& request,
                 size_t first)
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
  }

  Matrix input(const Launch& launch, size_t index, int64_t head) const {
    return matrix(const_cast<T*>(launch.input<T>(index)), inputs_[index], head);
  }
  Matrix output(const Launch& launch, size_t index, int64_t head) const {
    return matrix(launch.output<T>(index), outputs_[index], head);
  }

  int64_t padded(int64_t columns) const { return round_up(columns, tiles.panel_width); }

  /// How many of `count` keys from `key` on the query sees.
  int64_t visible(int64_t query, int64_t key, int64_t count) const {
    return settings.is_causal ? std::clamp<int64_t>(query + 1 - key, 0, count) : count;
  }

  /// Packs `count` rows from `first` on as the B of a product, or their transpose.
  void pack(const Matrix& from, int64_t first, int64_t count, int64_t width, T* panels) const {
    tiles.pack(from.row(first), from.step, 1, count, width, panels, count * tiles.panel_width);
  }
  void pack_transposed(const Matrix& from, int64_t first, int64_t count, int64_t width,
                       T* panels) const {
    tiles.pack(from.row(first), 1, from.step, width, count, panels, width * tiles.panel_width);
  }

  void multiply(const PanelProduct<T>& product, Matrix c, bool accumulate) const {
    multiply_panels(tiles, product, c.data, c.step, accumulate);
  }

  /// Scales and masks `count` scores of one query from `key` on, and returns the largest.
  T finish_scores(const Launch& launch, int64_t head, int64_t query, int64_t key, int64_t count,
                  T* scores) const {
    const auto scale = static_cast<T>(settings.scale);
    if (!settings.has_mask) return loops.scale_scores(scores, scale, nullptr, count);
    const int64_t step = inputs_[mask_index_].strides.back();
    const T* mask = input(launch, mask_index_, head).row(query) + key * step;
    std::array<T, kKeys> adjacent;
    for (int64_t i = 0; step != 1 && i < count; ++i) adjacent[i] = mask[i * step];
    return loops.scale_scores(scores, scale, step == 1 ? mask : adjacent.data(), count);
  }

  std::optional<RandomStream> dropout_stream(const Launch& launch) const {
    if (settings.dropout == 0) return std::nullopt;
    return RandomStream(random_, launch.input<int64_t>(inputs_.size() - 1));
  }

  /// What dropout multiplies the same scores' probabilities by.
  std::array<T, kKeys> dropout_factors(const RandomStream& stream, int64_t head, int64_t query,
                                       int64_t key, int64_t count) const {
    std::array<float, kKeys> uniform;
    stream.fill((head * queries + query) * keys + key, count, uniform.data());
    const auto threshold = static_cast<float>(settings.dropout);
    const auto kept = static_cast<T>(1 / (1 - settings.dropout));
    std::array<T, kKeys> factors;
    for (int64_t i = 0; i < count; ++i) factors[i] = uniform[i] < threshold ? 0 : kept;
    return factors;
  }

  static void copy(Matrix to, Matrix from, int64_t rows, int64_t columns) {
    copy_block(block_of(to.data, to.step), block_of(from.data, from.step), rows, columns,
               sizeof(T));
  }

  prim::AttentionSettings settings;
  Tiles<T> tiles = cpu::tiles<T>();
  RowLoops<T> loops = row_loops<T>();
  int64_t heads;
  int64_t queries;
  int64_t keys;
  int64_t key_width;
  int64_t value_width;

 private:
  static Matrix matrix(T* data, const Layout& layout, int64_t head) {
    return {data + offset_of(layout, layout.rank() - 2, head), layout.strides[layout.rank() - 2]};
  }

  std::vector<Layout> inputs_;
  std::vector<Layout> outputs_;
  size_t mask_index_;
  RandomLoop random_ = find_random_loop();
};

}  // namespace tensel::cpu
