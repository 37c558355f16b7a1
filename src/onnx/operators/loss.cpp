#include <limits>

#include "onnx/operators/operator.h"
#include "ops/composed/common.h"

namespace tensel::onnx {
namespace {

NllLossOptions loss_options(const Context& ctx) {
  constexpr Reduction kReductions[] = {Reduction::Mean, Reduction::Sum, Reduction::None};
  require<ShapeError>(ctx.input(0).dim() >= 2, "the input must be [N, C, ...], got {}",
                      ctx.input(0).shape());
  require<TypeError>(is_integer(ctx.input(1).dtype()), "classes must be integers, got {}",
                     ctx.input(1).dtype());
  return {ctx.optional_input(2),
          ctx.int_attribute("ignore_index", std::numeric_limits<int64_t>::min()),
          kReductions[ctx.choice("reduction", {"mean", "sum", "none"})]};
}

void negative_log_likelihood_loss(Context& ctx) {
  ctx.set_output(nll_loss(ctx.input(0), ctx.input(1), loss_options(ctx)));
}

void softmax_cross_entropy_loss(Context& ctx) {
  const NllLossOptions options = loss_options(ctx);
  ctx.set_output(cross_entropy(ctx.input(0), ctx.input(1),
                               {options.weight, options.ignore_index, options.reduction}));
  if (ctx.wants_output(1)) ctx.set_output(1, log_softmax(ctx.input(0), 1));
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
