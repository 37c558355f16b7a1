#include "cli/train/split.h"

#include <algorithm>
#include <random>

#include "tensel/ops.h"

namespace tensel::cli {

std::vector<int64_t> shuffled(const Tensor& rows, uint64_t seed, int64_t epoch) {
  std::seed_seq sequence{seed, seed >> 32, static_cast<uint64_t>(epoch)};
  std::vector<int64_t> order = rows.to_vector<int64_t>();
  std::ranges::shuffle(order, std::mt19937_64(sequence));
  return order;
}

Split split_rows(const Dataset& dataset, double share, uint64_t seed) {
  const std::vector<float> targets = dataset.targets.to_vector<float>();
  std::vector<int64_t> order = shuffled(arange(dataset.rows()), seed, 0);
  std::ranges::stable_sort(order, {}, [&](int64_t row) { return targets[row]; });
  std::vector<bool> is_held(order.size());
  double owed = 0.5;
  for (size_t i = 0; i < order.size(); ++i) {
    owed += share;
    const bool is_first =
        i == 0 || (dataset.schema.classifies() && targets[order[i]] != targets[order[i - 1]]);
    if (owed < 1 || is_first) continue;
    is_held[order[i]] = true;
    owed -= 1;
  }
  std::vector<int64_t> training;
  std::vector<int64_t> validation;
  for (int64_t row = 0; row < dataset.rows(); ++row)
    (is_held[row] ? validation : training).push_back(row);
  return {tensor(training), tensor(validation)};
}

}  // namespace tensel::cli
