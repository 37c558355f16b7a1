#pragma once

#include "tensel/tensor.h"

namespace tensel {

// A target whose shape does not fit the input is a ShapeError; it is never broadcast.

enum class Reduction : uint8_t {
  None,
  Mean,
  Sum,
  /// The sum divided by the size of dimension 0. Only `kl_div` takes it.
  BatchMean,
};

struct CrossEntropyOptions {
  /// One for each class.
  Tensor weight = {};
  /// Targets of this class add nothing, and the mean does not count them.
  int64_t ignore_index = -100;
  Reduction reduction = Reduction::Mean;
  double label_smoothing = 0;
};

/// `logits` is [C], [N, C] or [N, C, spatial...]. `target` holds class indices, in that shape less
/// C, or floating-point class probabilities in the same shape.
TENSEL_API Tensor cross_entropy(const Tensor& logits, const Tensor& target,
                                const CrossEntropyOptions& options = {});
/// `cross_entropy` for an input that is already a distribution over the classes. A class whose
/// target is 0 adds nothing, even if its probability is 0. Soft targets get a gradient too.
TENSEL_API Tensor cross_entropy_from_probabilities(const Tensor& probabilities,
                                                   const Tensor& target,
                                                   const CrossEntropyOptions& options = {});

struct NllLossOptions {
  /// One for each class.
  Tensor weight = {};
  int64_t ignore_index = -100;
  Reduction reduction = Reduction::Mean;
};

/// Takes log-probabilities and class indices, shaped as for `cross_entropy`.
TENSEL_API Tensor nll_loss(const Tensor& input, const Tensor& target,
                           const NllLossOptions& options = {});

TENSEL_API Tensor mse_loss(const Tensor& input, const Tensor& target,
                           Reduction reduction = Reduction::Mean);
TENSEL_API Tensor l1_loss(const Tensor& input, const Tensor& target,
                          Reduction reduction = Reduction::Mean);
TENSEL_API Tensor huber_loss(const Tensor& input, const Tensor& target,
                             Reduction reduction = Reduction::Mean, double delta = 1);
TENSEL_API Tensor smooth_l1_loss(const Tensor& input, const Tensor& target,
                                 Reduction reduction = Reduction::Mean, double beta = 1);
/// `input` holds log-probabilities, and so does `target` if `log_target` is set.
TENSEL_API Tensor kl_div(const Tensor& input, const Tensor& target,
                         Reduction reduction = Reduction::Mean, bool log_target = false);

struct BinaryCrossEntropyOptions {
  /// Broadcasts to the input.
  Tensor weight = {};
  Reduction reduction = Reduction::Mean;
};

/// `input` holds probabilities; one outside [0, 1] gives NaN. As in PyTorch, each logarithm is at
/// least -100, and the gradient stays finite at 0 and 1.
TENSEL_API Tensor binary_cross_entropy(const Tensor& input, const Tensor& target,
                                       const BinaryCrossEntropyOptions& options = {});

struct BinaryCrossEntropyWithLogitsOptions {
  /// Broadcasts to the input.
  Tensor weight = {};
  Reduction reduction = Reduction::Mean;
  /// Scales the loss of positive targets. Broadcasts to the input.
  Tensor pos_weight = {};
};

TENSEL_API Tensor
binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target,
                                 const BinaryCrossEntropyWithLogitsOptions& options = {});

}  // namespace tensel
