#include <limits>

#include "composed/common.h"
#include "onnx/operators/activation.h"
#include "onnx/operators/operator.h"

namespace tensel::onnx {
namespace {

/// What is ignored by a node that names nothing to ignore.
constexpr int64_t kNoClass = std::numeric_limits<int64_t>::min();

/// NaN is often converted to `kNoClass`, which must be an error like any other class out of range.
Tensor classes_of(const Context& context) {
  const Tensor& classes = context.input(1);
  const bool may_be_lost = classes.dtype() == int64 && !context.has_attribute("ignore_index");
  return may_be_lost ? maximum(classes, kNoClass + 1) : classes;
}

NllLossOptions loss_options(const Context& context) {
  constexpr Reduction kReductions[] = {Reduction::Mean, Reduction::Sum, Reduction::None};
  require<ShapeError>(context.input(0).dim() >= 2, "the input must be [N, C, ...], got {}",
                      context.input(0).shape());
  require<TypeError>(is_integer(context.input(1).dtype()), "classes must be integers, got {}",
                     context.input(1).dtype());
  return {context.optional_input(2), context.int_attribute("ignore_index", kNoClass),
          kReductions[context.choice("reduction", {"mean", "sum", "none"})]};
}

void negative_log_likelihood_loss(Context& context) {
  context.set_output(nll_loss(context.input(0), classes_of(context), loss_options(context)));
}

void softmax_cross_entropy_loss(Context& context) {
  const NllLossOptions options = loss_options(context);
  const DType dtype = context.input(0).dtype();
  const Tensor logs = log_softmax(composed::widened(context.input(0)), 1);
  context.set_output(nll_loss(logs, classes_of(context), options).to(dtype));
  if (context.wants_output(1)) context.set_output(1, logs.to(dtype));
}

}  // namespace

Operators loss_operators() {
  static constexpr Operator kTable[] = {
      {"NegativeLogLikelihoodLoss", 12, negative_log_likelihood_loss, "xss",
       "ignore_index reduction"},
      {"SoftmaxCrossEntropyLoss", 12, softmax_cross_entropy_loss, "xss", "ignore_index reduction"},
  };
  return kTable;
}

}  // namespace tensel::onnx
