#pragma once

#include <vector>

#include "ops/tape.h"

namespace tensel {

/// `a` times `b`, stored the way `like` is, so that a weight's gradient needs no transposing copy.
Tensor product_like(const Layout& like, const Tensor& a, const Tensor& b);

/// The gradient of a matrix that many short products share, as the steps of a recurrent layer share
/// its weight. Each would pass over the whole matrix for little arithmetic, so their factors wait
/// here, and are multiplied as one.
class PendingProducts {
 public:
  /// True for a product of two matrices, if the factors of that operand's gradient are smaller than
  /// the gradient.
  static bool suits(const Record& record, size_t operand);

  /// Adds the gradient of an operand, which is the matrix or else its transpose.
  void add(const BackwardStep& step, size_t operand, bool is_transposed);

  /// True once more terms would only cost memory.
  bool is_full() const { return depth_ >= kFullDepth; }

  /// The sum of the terms, which are then gone. Undefined if there are none.
  Tensor take(const Layout& like);

 private:
  static constexpr int64_t kFullDepth = 512;

  /// Each term is the transpose of its left factor times its right one.
  std::vector<Tensor> left_;
  std::vector<Tensor> right_;
  int64_t depth_ = 0;
};

}  // namespace tensel
