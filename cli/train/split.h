#pragma once

#include <cstdint>
#include <vector>

#include "cli/data/dataset.h"

namespace tensel::cli {

/// Row numbers, as int64 and in order.
struct Split {
  Tensor training;
  Tensor validation;
};

/// Holds out `share` of each class, or of each range of values. A class keeps a row to train on.
Split split_rows(const Dataset& dataset, double share, uint64_t seed);

/// An order that depends on the arguments alone, so other ranks and resumed runs find it again.
std::vector<int64_t> shuffled(const Tensor& rows, uint64_t seed, int64_t epoch);

}  // namespace tensel::cli
