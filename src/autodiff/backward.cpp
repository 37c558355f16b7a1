// The public ways to ask for gradients.

#include <algorithm>

#include "autodiff/sweep.h"
#include "core/check.h"
#include "ops/apply.h"
#include "tensel/autodiff.h"
#include "tensel/ops/elementwise.h"

namespace tensel {
namespace {

Seed seed_for(std::string_view operation, const Tensor& output, const Tensor& gradient) {
  require<GradientError>(output.requires_grad(),
                         "{}: the tensor does not require a gradient: nothing that it came from "
                         "does, grad mode was off, "
                         "or a compiled function has already run its backward pass",
                         operation);
  if (!gradient.defined()) {
    require<GradientError>(
        output.numel() == 1,
        "{}: a gradient must be given unless the tensor has one element, got shape {}", operation,
        output.shape());
    return {history_of(output), literal_like(1, output)};
  }
  require<ShapeError>(gradient.shape() == output.shape(),
                      "{}: the gradient must have the tensor's shape {}, got {}", operation,
                      output.shape(), gradient.shape());
  return {history_of(output), gradient.to(output.dtype())};
}

/// The gradient as the user's own tensor, laid out like `like`; copied only if it is shared.
Tensor adopt(Tensor gradient, const Layout& like) {
  const Dims order = memory_order(like);
  const bool fits = is_unshared(gradient) && is_contiguous(permuted(layout_of(gradient), order));
  return fits ? gradient : call(prim::Relayout{order}, gradient);
}

}  // namespace

void Tensor::backward(const Tensor& gradient, const BackwardOptions& options) const {
  const Seed seed = seed_for("backward", *this, gradient);
  std::vector<Edge> targets;
  std::vector<Tensor> leaves;
  for (Edge& edge : reachable_leaves(std::span(&seed, 1))) {
    Tensor leaf(edge.record->leaf.lock());
    if (!leaf.defined() || !leaf.requires_grad()) continue;
    const Layout& recorded = edge.record->outputs[0];
    require<GradientError>(leaf.shape() == recorded.shape && leaf.dtype() == recorded.dtype,
                           "backward: a leaf was {} {} in the forward pass, and is now {} {}",
                           recorded.dtype, recorded.shape, leaf.dtype(), leaf.shape());
    leaves.push_back(std::move(leaf));
    targets.push_back(std::move(edge));
  }
  std::vector<Tensor> gradients =
      gradients_at(std::span(&seed, 1), targets, {options.retain_graph, options.create_graph});

  const GradMode mode(options.create_graph);
  for (size_t i = 0; i < leaves.size(); ++i) {
    if (!gradients[i].defined()) continue;
    const Tensor total = leaves[i].grad();
    if (!total.defined()) {
      leaves[i].set_grad(adopt(std::move(gradients[i]), layout_of(leaves[i])));
    } else if (options.create_graph || total.requires_grad()) {
      leaves[i].set_grad(total + gradients[i]);
    } else {
      total.add_(gradients[i]);
    }
  }
}

std::vector<Tensor> grad(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
                         const GradOptions& options) {
  const std::vector<Tensor>& given = options.grad_outputs;
  require<ValueError>(given.empty() || given.size() == outputs.size(),
                      "grad: there must be a gradient for each of the {} outputs, got {}",
                      outputs.size(), given.size());
  std::vector<Seed> seeds;
  for (size_t i = 0; i < outputs.size(); ++i)
    seeds.push_back(seed_for("grad", outputs[i], given.empty() ? Tensor() : given[i]));
  std::vector<Edge> targets;
  for (const Tensor& input : inputs) {
    require<GradientError>(input.requires_grad(), "grad: input {} does not require a gradient",
                           targets.size());
    targets.push_back(history_of(input));
  }
  std::vector<Tensor> gradients =
      gradients_at(seeds, targets, {options.retain_graph, options.create_graph});

  const GradMode mode(options.create_graph);
  for (size_t i = 0; i < inputs.size(); ++i) {
    require<GradientError>(
        gradients[i].defined() || options.allow_unused,
        "grad: the outputs do not depend on input {}; set allow_unused if that is expected", i);
    if (gradients[i].defined() && !is_unshared(gradients[i]))
      gradients[i] = adopt(std::move(gradients[i]), layout_of(inputs[i]));
  }
  return gradients;
}

}  // namespace tensel
