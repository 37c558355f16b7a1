#pragma once

#include <functional>
#include <vector>

#include "cli/common/launch.h"
#include "tensel/nn/module.h"

namespace tensel::cli {

/// The processes that train one model. As it is made, there is one.
struct Ranks {
  /// Takes the mean loss of this rank's rows, leaves the gradients of all ranks' rows, and returns
  /// their mean loss.
  using Backward = std::function<Tensor(const Tensor& loss, int64_t rows)>;

  int rank = 0;
  int size = 1;
  /// This rank's rows.
  std::function<Tensor(const Tensor&)> shard = [](const Tensor& rows) { return rows; };
  std::function<std::vector<double>(const std::vector<double>&)> sum =
      [](const std::vector<double>& values) { return values; };
  std::function<Backward(const nn::Module&)> backward_for = [](const nn::Module&) {
    return [](const Tensor& loss, int64_t) {
      loss.backward();
      return loss;
    };
  };
};

/// Joins the other processes of the launch. A build without MPI fails instead.
Ranks join_ranks(const Launch& launch);

}  // namespace tensel::cli
