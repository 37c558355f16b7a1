// Searching and counting, done on the host because the results' shapes or the work depend on data.

#include <algorithm>
#include <map>
#include <numeric>

#include "onnx/operators/arguments.h"
#include "onnx/operators/steps.h"
#include "tensel/cancel.h"

namespace tensel::onnx {
namespace {

void non_zero(Context& context) { context.set_output(nonzero(context.input(0)).t()); }

/// The input and the axis that the node names, or the flattened input if it names none.
std::pair<Tensor, int64_t> input_and_axis(const Context& context) {
  const Tensor& x = context.input(0);
  if (!context.has_attribute("axis")) return {x.flatten(), 0};
  return {x, axis_attribute(context, x.dim(), {})};
}

void compress(Context& context) {
  const auto [x, axis] = input_and_axis(context);
  context.set_output(
      index_select(x, axis, nonzero(ranked_input(context, 1, 1, Takes::Bool)).flatten()));
}

/// For each element, an integer that compares as it does. All NaNs are equal, and the largest.
std::vector<int64_t> ordinals(const Tensor& x) {
  if (x.dtype() == uint64) return (x.to(int64) ^ INT64_MIN).to_vector<int64_t>();
  if (!is_floating_point(x.dtype())) return x.to_vector<int64_t>();
  const Tensor real = x.detach().to(float64);
  std::vector<int64_t> bits(real.numel());
  real.copy_to_host(bits.data(), float64);
  constexpr int64_t kInfinityBits = int64_t{0x7FF} << 52;
  for (int64_t& word : bits) {
    const int64_t magnitude = word & INT64_MAX;
    word = magnitude > kInfinityBits ? INT64_MAX : word < 0 ? -magnitude : magnitude;
  }
  return bits;
}

void unique(Context& context) {
  const auto [x, axis] = input_and_axis(context);
  const int64_t count = x.size(axis);
  if (x.numel() == 0) require_few_steps(count);
  const std::vector<int64_t> keys = ordinals(movedim(x, axis, 0));
  const int64_t width = count == 0 ? 0 : x.numel() / count;
  const auto is_before = [&](int64_t a, int64_t b) {
    return std::ranges::lexicographical_compare(std::span(keys).subspan(a * width, width),
                                                std::span(keys).subspan(b * width, width));
  };
  std::vector<int64_t> order(count);
  if (width == 1) {
    argsort(tensor(keys)).copy_to_host(order.data(), int64);
  } else {
    std::ranges::iota(order, 0);
    std::ranges::sort(
        order, [&](int64_t a, int64_t b) { return a < b ? !is_before(b, a) : is_before(a, b); });
  }

  std::vector<int64_t> firsts;
  std::vector<int64_t> counts;
  std::vector<int64_t> groups(count);
  for (const int64_t slice : order) {
    if (firsts.empty() || is_before(firsts.back(), slice)) {
      firsts.push_back(slice);
      counts.push_back(0);
    }
    ++counts.back();
    groups[slice] = std::ssize(firsts) - 1;
  }
  Tensor first_of = tensor(firsts, x.device());
  Tensor count_of = tensor(counts, x.device());
  Tensor group_of = tensor(groups, x.device());
  if (!context.flag("sorted", true)) {
    const Tensor by_appearance = argsort(first_of);
    first_of = index_select(first_of, 0, by_appearance);
    count_of = index_select(count_of, 0, by_appearance);
    group_of = index_select(argsort(by_appearance), 0, group_of);
  }
  context.set_output(0, index_select(x, axis, first_of));
  context.set_output(1, first_of);
  context.set_output(2, group_of);
  context.set_output(3, count_of);
}

using Gram = std::vector<int64_t>;

/// The position of each n-gram in the pool.
std::map<Gram, size_t> read_pool(const Context& context, size_t gram_count) {
  const std::vector<int64_t> pool = context.ints_attribute("pool_int64s");
  std::vector<int64_t> bounds = context.ints_attribute("ngram_counts");
  bounds.push_back(std::ssize(pool));
  require<ValueError>(bounds[0] >= 0 && std::ranges::is_sorted(bounds),
                      "'ngram_counts' must be ascending places in a pool of {}", pool.size());
  std::map<Gram, size_t> positions;
  for (int64_t length = 1; length < std::ssize(bounds); ++length) {
    require<ValueError>((bounds[length] - bounds[length - 1]) % length == 0,
                        "the pool must hold whole {}-grams", length);
    for (int64_t start = bounds[length - 1]; start < bounds[length]; start += length) {
      const Gram gram(pool.begin() + start, pool.begin() + start + length);
      require<ValueError>(positions.emplace(gram, positions.size()).second,
                          "the pool repeats the {}-gram at {}", length, start);
    }
  }
  require<ValueError>(positions.size() == gram_count, "{} n-grams need as many indexes, got {}",
                      positions.size(), gram_count);
  return positions;
}

/// How often each n-gram of the pool occurs in each row of `x`, as [rows, gram_count].
Tensor count_grams(const Context& context, const Tensor& x, int64_t gram_count) {
  const int64_t shortest = context.int_attribute("min_gram_length");
  const int64_t longest = context.int_attribute("max_gram_length");
  const int64_t most_skips = context.int_attribute("max_skip_count");
  require<ValueError>(shortest >= 1 && longest >= shortest && most_skips >= 0,
                      "gram lengths from {} to {} with {} skips are impossible", shortest, longest,
                      most_skips);
  const std::map<Gram, size_t> pool = read_pool(context, gram_count);
  const std::vector<int64_t> items = x.to_vector<int64_t>();
  const int64_t width = x.size(1);
  const Tensor result = zeros({x.size(0), gram_count});
  auto* const counts = result.data<float>();
  Gram gram;
  for (int64_t start = 0; start < std::ssize(items); ++start) {
    const int64_t row = start / width;
    for (int64_t skips = 0; skips <= most_skips && skips < width; ++skips) {
      throw_if_cancelled();
      gram.clear();
      for (int64_t at = start; at < (row + 1) * width && std::ssize(gram) < longest;
           at += skips + 1) {
        gram.push_back(items[at]);
        // A single item is the same at every number of skips, and counts once.
        if (std::ssize(gram) < shortest || (gram.size() == 1 && skips > 0)) continue;
        if (const auto found = pool.find(gram); found != pool.end())
          ++counts[row * gram_count + found->second];
      }
    }
  }
  return result.to(x.device());
}

void tf_idf(Context& context) {
  const Tensor& x = typed_input(context, 0, Takes::Index);
  require<ShapeError>(x.dim() == 1 || x.dim() == 2, "the input must have rank 1 or 2, got shape {}",
                      x.shape());
  const std::vector<int64_t> columns = context.ints_attribute("ngram_indexes");
  const std::vector<float> weights = context.floats_attribute("weights");
  require<ValueError>(!columns.empty() && (weights.empty() || weights.size() == columns.size()),
                      "each n-gram needs an index, and a weight if any has one, got {} and {}",
                      columns.size(), weights.size());
  const Tensor rows = x.dim() == 1 ? x.unsqueeze(0) : x;
  Tensor scores = count_grams(context, rows, std::ssize(columns));
  const size_t mode = context.choice("mode", {"TF", "IDF", "TFIDF"});
  if (mode == 1) scores = minimum(scores, 1);
  if (mode != 0 && !weights.empty()) scores = scores * tensor(weights, x.device());
  const int64_t last = checked_numel("index", {std::ranges::max(columns)});
  const Tensor result = index_add(zeros({rows.size(0), last + 1}, x.device()), 1,
                                  tensor(columns, x.device()), scores);
  context.set_output(x.dim() == 1 ? result[0] : result);
}

}  // namespace

Operators selection_operators() {
  static constexpr Operator kTable[] = {
      {"NonZero", 9, non_zero, "d"},
      {"Compress", 9, compress, "xd", "axis"},
      {"Unique", 11, unique, "d", "axis sorted"},
      {"TfIdfVectorizer", 9, tf_idf, "d",
       "max_gram_length max_skip_count min_gram_length mode ngram_counts ngram_indexes "
       "pool_int64s weights"},
  };
  return kTable;
}

}  // namespace tensel::onnx
