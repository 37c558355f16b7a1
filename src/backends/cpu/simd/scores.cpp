#include "backends/cpu/simd/scores.h"

#include "backends/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/scores.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/exponential-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensel::cpu::HWY_NAMESPACE {
namespace {

/// The scaled and masked scores of one key for the vector of queries from `query` on.
template <class T>
HWY_INLINE Vec<T> final_scores(const ScoreTile<T>& tile, int64_t key, int64_t query) {
  const Vec<T> products = load(tile.scores + key * kScoreStep + query);
  if (tile.mask == nullptr) return products * splat(tile.scale);
  const T* mask = tile.mask + key * tile.mask_step;
  return hn::MulAdd(products, splat(tile.scale),
                    tile.is_mask_of_keys ? splat(*mask) : load(mask + query));
}

/// Calls `body(key, hide)` for each key, where `hide(value, filler)` replaces the lanes of the
/// queries that do not see it.
template <class T, class Body>
HWY_INLINE void for_each_key(const ScoreTile<T>& tile, int64_t query, const Body& body) {
  const int64_t last_seen = query + tile.lead;
  int64_t key = 0;
  for (const int64_t end = std::min(last_seen + 1, tile.keys); key < end; ++key)
    body(key, [](Vec<T> value, Vec<T> /*filler*/) HWY_ATTR { return value; });
  for (; key < tile.keys; ++key) {
    const auto is_hidden = hn::FirstN(Tag<T>(), std::min(key - last_seen, kLanes<T>));
    body(key, [&](Vec<T> value, Vec<T> filler)
                  HWY_ATTR { return hn::IfThenElse(is_hidden, filler, value); });
  }
}

template <class T>
HWY_FLATTEN void absorb(const ScoreTile<T>& shared, T* largest, T* total, T* rescale) {
  const ScoreTile<T> tile = shared;
  const Vec<T> lowest = splat<T>(-kInfinity);
  for (int64_t query = 0; query < tile.queries; query += kLanes<T>) {
    Vec<T> best = load(largest + query);
    for_each_key(tile, query, [&](int64_t key, const auto& hide) HWY_ATTR {
      const Vec<T> scores = hide(final_scores(tile, key, query), lowest);
      store(scores, tile.scores + key * kScoreStep + query);
      // NaN may be missed; its exponential brings it back.
      best = at_least(best, scores);
    });
    const Vec<T> shift = hn::IfThenZeroElse(hn::Eq(best, lowest), best);
    const Vec<T> factor = normal_exp_of_negative(load(largest + query) - shift);
    Vec<T> sum = splat<T>(0);
    for (int64_t at = query; at < tile.keys * kScoreStep; at += kScoreStep) {
      const Vec<T> term = normal_exp_of_negative(load(tile.scores + at) - shift);
      sum = sum + term;
      store(tile.kept != nullptr ? term * load(tile.kept + at) : term, tile.scores + at);
    }
    store(best, largest + query);
    store(hn::MulAdd(load(total + query), factor, sum), total + query);
    store(factor, rescale + query);
  }
}

template <class T>
HWY_FLATTEN void differentiate(const ScoreTile<T>& shared, const T* shifts, const T* inverse_totals,
                               const T* dots, T* gradient) {
  const ScoreTile<T> tile = shared;
  for (int64_t query = 0; query < tile.queries; query += kLanes<T>) {
    const Vec<T> shift = load(shifts + query);
    const Vec<T> inverse_total = load(inverse_totals + query);
    const Vec<T> dot = load(dots + query);
    for_each_key(tile, query, [&](int64_t key, const auto& hide) HWY_ATTR {
      const int64_t at = key * kScoreStep + query;
      const Vec<T> probability =
          normal_exp_of_negative(final_scores(tile, key, query) - shift) * inverse_total;
      Vec<T> met = probability;
      Vec<T> of_probability = load(gradient + at);
      if (tile.kept != nullptr) {
        met = met * load(tile.kept + at);
        of_probability = of_probability * load(tile.kept + at);
      }
      store(hide(met, splat<T>(0)), tile.scores + at);
      store(hide(probability * ((of_probability - dot) * splat(tile.scale)), splat<T>(0)),
            gradient + at);
    });
  }
}

template <class T>
HWY_FLATTEN void scale_rows(const T* from, int64_t from_step, const T* factors, T* to,
                            int64_t to_step, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row, from += from_step, to += to_step) {
    const Vec<T> factor = splat(factors[row]);
    for_each_vector<T>(0, columns, [&](int64_t i, auto access) HWY_ATTR {
      access.store(access.load(from + i) * factor, to + i);
    });
  }
}

template <class T>
HWY_FLATTEN void dot_rows(const T* a, int64_t a_step, const T* b, int64_t b_step, T* dots,
                          int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row, a += a_step, b += b_step) {
    Vec<T> sum = splat<T>(0);
    for_each_vector<T>(0, columns, [&](int64_t i, auto access) HWY_ATTR {
      sum = hn::MulAdd(access.load(a + i), access.load(b + i), sum);
    });
    dots[row] = sum_of_lanes(sum);
  }
}

template <class T>
ScoreLoops<T> make_scores() {
  return {absorb<T>, differentiate<T>, scale_rows<T>, dot_rows<T>};
}

ScoreLoops<float> make_scores_f32() { return make_scores<float>(); }
ScoreLoops<double> make_scores_f64() { return make_scores<double>(); }

}  // namespace
}  // namespace tensel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensel::cpu {

HWY_EXPORT(make_scores_f32);
HWY_EXPORT(make_scores_f64);

template <>
ScoreLoops<float> score_loops() {
  return HWY_DYNAMIC_DISPATCH(make_scores_f32)();
}
template <>
ScoreLoops<double> score_loops() {
  return HWY_DYNAMIC_DISPATCH(make_scores_f64)();
}

}  // namespace tensel::cpu
#endif
