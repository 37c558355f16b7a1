// Softmax, cross-entropy and normalisation. A team of threads makes a few passes over each row, of
// which all but the first read the cache.

#pragma once

#include "team.cuh"

template <class K>
struct Row {
  using T = typename K::T;
  using Index = typename K::Index;

  const K& k;
  /// A team past the last row goes through the motions, on no element.
  const bool exists = global_thread<K>() / K::kTeam < k.rows();
  const Index row = exists ? global_thread<K>() / K::kTeam : 0;
  const int member = threadIdx.x % K::kTeam;

  template <class F>
  __forceinline__ void for_each(F visit) const {
#pragma unroll 2
    for (Index j = member * K::kLanes; j < (exists ? k.length() : 0); j += K::kTeam * K::kLanes)
      visit(j);
  }

  /// `terms(j)` gives a function from lanes to values.
  template <template <class> class Fold, class F>
  __forceinline__ T fold(F terms) const {
    // A row that takes a whole block is long enough for a sum's roundings to show.
    auto total = [] {
      if constexpr (K::kTeam > 32 && is_same<Fold<T>, Sum<T>>) {
        return 0.0;
      } else {
        return Fold<T>::identity();
      }
    }();
    for_each([&](Index j) {
      const auto values = by_lane<K::kLanes>(terms(j));
#pragma unroll
      for (int lane = 0; lane < K::kLanes; ++lane)
        total = Fold<decltype(total)>::combine(total, values[lane]);
    });
    return fold_over_team<Fold, K::kTeam>(total);
  }

  template <class F>
  __forceinline__ void store(F results) const {
    for_each([&](Index j) { k.store(row, j, by_lane<K::kLanes>(results(j))); });
  }
};

/// The sum of exp(x - largest) is 1 + `rest`. Apart from the 1, small terms keep their digits.
template <class K>
struct Exponentials {
  using T = typename K::T;

  T largest;
  T rest;

  __forceinline__ explicit Exponentials(const Row<K>& r) {
    largest = r.template fold<Max>(
        [&](auto j) { return [x = r.k.x(r.row, j)](int lane) { return x[lane]; }; });
    T ones = 0;
    rest = r.template fold<Sum>([&](auto j) {
      return [&, x = r.k.x(r.row, j)](int lane) {
        const T shifted = x[lane] - largest;
        ones += shifted == 0;
        return shifted == 0 ? 0 : exp(shifted);
      };
    });
    rest += fold_over_team<Sum, K::kTeam>(ones) - 1;
  }

  T probability(T x) const { return exp(x - largest) * (1 / (1 + rest)); }
};

template <class K>
void softmax(const K& k) {
  const Row<K> r{k};
  const Exponentials<K> e(r);
  const auto logarithm = log1p(e.rest);
  r.store([&](auto j) {
    return [&, x = k.x(r.row, j)](int lane) {
      return K::kIsLog ? x[lane] - e.largest - logarithm : e.probability(x[lane]);
    };
  });
}

template <class K>
void softmax_grad(const K& k) {
  const Row<K> r{k};
  const auto total = r.template fold<Sum>([&](auto j) {
    return [g = k.gradient(r.row, j), y = k.y(r.row, j)](int lane) {
      return K::kIsLog ? g[lane] : g[lane] * y[lane];
    };
  });
  r.store([&](auto j) {
    return [&, g = k.gradient(r.row, j), y = k.y(r.row, j)](int lane) {
      return K::kIsLog ? g[lane] - exp(y[lane]) * total : y[lane] * (g[lane] - total);
    };
  });
}

/// The row's class, or -1 if it is ignored or was reported.
template <class K>
typename K::Index class_of(const Row<K>& r) {
  const int64_t target = r.k.target(r.row)[0];
  if (target == r.k.ignored()) return -1;
  if (target >= 0 && target < r.k.length()) return target;
  r.k.reject(target);
  return -1;
}

template <class K>
void cross_entropy(const K& k) {
  using T = typename K::T;
  const Row<K> r{k};
  const auto target = class_of(r);
  const Exponentials<K> e(r);
  if (!r.exists || r.member != 0) return;
  k.store_loss(r.row,
               {target < 0 ? T(0) : log1p(e.rest) - (k.logit(r.row, target)[0] - e.largest)});
}

template <class K>
void cross_entropy_grad(const K& k) {
  using T = typename K::T;
  const Row<K> r{k};
  const T scale = k.gradient(r.row)[0];
  const auto target = class_of(r);
  const Exponentials<K> e(r);
  r.store([&](auto j) {
    return [&, j, x = k.x(r.row, j)](int lane) {
      return target < 0 ? T(0) : (e.probability(x[lane]) - (j + lane == target)) * scale;
    };
  });
}

template <class K>
struct Moments {
  using T = typename K::T;

  T first = 0;
  /// The mean is `first + offset`, which keeps the digits of a small spread around a large value.
  T offset = 0;
  T scale;

  __forceinline__ explicit Moments(const Row<K>& r) {
    const auto mean_of = [&](auto term) {
      return r.template fold<Sum>([&](auto j) {
        return [&, x = r.k.x(r.row, j)](int lane) { return term(x[lane] - first - offset); };
      }) / r.k.length();
    };
    if constexpr (K::kIsCentered) {
      first = r.k.x(r.row, 0)[0];
      offset = mean_of([](T x) { return x; });
    }
    scale = op::Rsqrt(mean_of([](T x) { return x * x; }) + T(r.k.eps()));
  }

  T normalized(T x) const { return (x - first - offset) * scale; }
};

template <class K>
void normalize(const K& k) {
  const Row<K> r{k};
  const Moments<K> m(r);
  r.store([&](auto j) {
    return [&, x = k.x(r.row, j), weight = k.weight(j), bias = k.bias(j)](int lane) {
      return fma(m.normalized(x[lane]), weight[lane], bias[lane]);
    };
  });
}

template <class K>
void normalize_grad(const K& k) {
  using T = typename K::T;
  const Row<K> r{k};
  const Moments<K> m(r);
  T mean = 0;
  const T slope = r.template fold<Sum>([&](auto j) {
    return [&, x = k.x(r.row, j), g = k.gradient(r.row, j), weight = k.weight(j)](int lane) {
      mean += g[lane] * weight[lane];
      return g[lane] * weight[lane] * m.normalized(x[lane]);
    };
  }) / k.length();
  mean = K::kIsCentered ? fold_over_team<Sum, K::kTeam>(mean) / k.length() : 0;
  r.store([&](auto j) {
    const auto x = k.x(r.row, j);
    const auto g = k.gradient(r.row, j);
    const auto weight = k.weight(j);
    const auto values = by_lane<K::kLanes>([&](int lane) { return m.normalized(x[lane]); });
    k.store_normalized(r.row, j, values);
    return [&, g, weight, values](int lane) {
      return (g[lane] * weight[lane] - values[lane] * slope - mean) * m.scale;
    };
  });
}
