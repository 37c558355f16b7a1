#pragma once

#include "cli/data/dataset.h"
#include "tensel/nn/module.h"

namespace tensel::cli {

/// Of each group of values, over some rows and without the missing ones.
struct Moments {
  Tensor mean;
  /// 0 for a group that never varies, about which nothing can be learned.
  Tensor inverse_deviation;
  std::vector<bool> has_missing;
};

/// Each row of `data` is cut into `groups` interleaved groups, in runs of `run` values.
Moments measure(const Tensor& data, const Tensor& rows, int64_t groups, int64_t run = 1);

/// The first layer of a model, from float32 rows as the user has them to values near 0. Its
/// constants are buffers, measured on `rows`.
struct Encoder {
  nn::Layer layer;
  /// Of one encoded row.
  Shape shape;
};

/// Gives vectors.
Encoder encode_table(const Dataset& dataset, const Tensor& rows);
/// Gives vectors, and images as [channels, height, width].
Encoder encode_array(const Tensor& array, const Tensor& rows);

}  // namespace tensel::cli
