#pragma once

#include <cstdint>

namespace tensel::cpu {

/// The queries and the keys of a tile of attention scores; a multiple of every panel width.
inline constexpr int64_t kScoreSide = 64;
/// From one key's scores to the next one's. The spare line is for reading a tile by column.
inline constexpr int64_t kScoreStep = kScoreSide + 16;

/// A tile holds a row for each key, so a vector holds several queries and the softmax never sums
/// across lanes. Every array has room for whole vectors of queries.
template <class T>
struct ScoreTile {
  T* scores;
  int64_t keys;
  int64_t queries;
  T scale;
  /// Key k is hidden from query q if k > q + lead.
  int64_t lead;
  /// Null, or what is added to the scaled scores: a tile, or one value for each key.
  const T* mask;
  int64_t mask_step;
  bool is_mask_of_keys;
  /// Null, or a tile of what dropout multiplies the probabilities by.
  const T* kept;
};

template <class T>
struct ScoreLoops {
  /// Turns the scores into exponentials relative to each query's largest so far, and updates that
  /// and its total. `rescale` gets what the query's earlier sums must be multiplied by.
  void (*absorb)(const ScoreTile<T>& tile, T* largest, T* total, T* rescale);
  /// Turns the scores into the probabilities that met the values, and `gradient`, the tile of their
  /// gradients, into that of the scores. `dot` is each query's sum of probability times gradient.
  void (*differentiate)(const ScoreTile<T>& tile, const T* shift, const T* inverse_total,
                        const T* dot, T* gradient);
  /// Multiplies each row by its factor.
  void (*scale_rows)(const T* from, int64_t from_step, const T* factors, T* to, int64_t to_step,
                     int64_t rows, int64_t columns);
  /// The dot product of each row of `a` and the same row of `b`.
  void (*dot_rows)(const T* a, int64_t a_step, const T* b, int64_t b_step, T* dots, int64_t rows,
                   int64_t columns);
};

template <class T>
ScoreLoops<T> score_loops();
template <>
ScoreLoops<float> score_loops();
template <>
ScoreLoops<double> score_loops();

}  // namespace tensel::cpu
