#include "autodiff/rules.h"

#include <array>

#include "autodiff/pending_products.h"
#include "autodiff/sweep.h"
#include "core/check.h"
#include "ops/apply.h"
#include "ops/decompositions.h"
#include "ops/movement.h"
#include "ops/promotion.h"
#include "tensel/autodiff.h"
#include "tensel/ops/creation.h"
#include "tensel/ops/elementwise.h"
#include "tensel/ops/movement.h"
#include "tensel/ops/reduction.h"
#include "tensel/ops/views.h"

namespace tensel {
namespace {

using prim::Fold;

Tensor zeros_of(const Shape& shape, const Tensor& like) {
  return literal(0, like.dtype(), backend_of(like), shape);
}

Tensor reversed(const Tensor& x, int64_t axis) { return x.slice(axis, {}, {}, -1); }

Tensor suffix_sums(const Tensor& x, int64_t axis) {
  return reversed(cumsum(reversed(x, axis), axis), axis);
}

/// For each element, the product of those before it along the last axis.
Tensor exclusive_products(const Tensor& x) { return cumprod(constant_pad(x, {1, -1}, 1), -1); }

/// For each element, the product of the others along `axes`, with no division by a zero.
Tensor product_of_others(const Tensor& x, const Dims& axes) {
  if (x.numel() == 0 || axes.empty()) return literal_like(1, x);
  Dims order;
  for (int64_t axis = 0; axis < x.dim(); ++axis) {
    if (!axes.contains(axis)) order.push_back(axis);
  }
  const auto kept = static_cast<int64_t>(order.size());
  order.append(axes);
  const Tensor moved = x.permute(order);
  const Tensor rows = moved.flatten(kept);
  const Tensor others =
      exclusive_products(rows) * reversed(exclusive_products(reversed(rows, -1)), -1);
  return others.reshape(moved.shape()).permute(inverse_permutation(order));
}

/// Element i gets the products before it times t[i], where t[i] = g[i] + x[i + 1] * t[i + 1]. The
/// recurrence is solved by doubling, which never divides, so zeros are no special case.
Tensor cumprod_gradient(const Tensor& gradient, const Tensor& input, int64_t axis) {
  if (input.numel() == 0) return gradient;
  const Tensor x = movedim(input, axis, -1);
  const auto shifted = [](const Tensor& values, int64_t distance) {
    return constant_pad(values, {-distance, distance});
  };
  Tensor total = movedim(gradient, axis, -1);
  Tensor factor = shifted(x, 1);
  for (int64_t distance = 1; distance < x.size(-1); distance *= 2) {
    total = addcmul(total, factor, shifted(total, distance));
    factor = factor * shifted(factor, distance);
  }
  return movedim(total * exclusive_products(x), -1, axis);
}

struct Rules {
  const Primitive& primitive;
  const BackwardStep& step;

  const Tensor& g() const { return step.grads[0]; }
  const Shape& input_shape(size_t index = 0) const { return step.input_layout(index).shape; }
  void give(const Tensor& gradient) const { step.results[0] = gradient; }
  std::vector<Tensor> inputs() const {
    std::vector<Tensor> tensors;
    for (size_t i = 0; i < step.results.size(); ++i) tensors.push_back(step.input(i));
    return tensors;
  }

  /// The default for a composite: differentiates its decomposition.
  void differentiate_decomposition() const {
    const bool create_graph = is_grad_enabled();
    std::vector<Tensor> operands = inputs();
    std::vector<Edge> targets(operands.size());
    const GradMode recording(true);
    for (size_t i = 0; i < operands.size(); ++i) {
      if (!step.needs[i]) continue;
      // A view of its own keeps apart the gradients of operands that are one tensor.
      operands[i] = create_graph ? operands[i].reshape(operands[i].shape())
                                 : operands[i].detach().requires_grad_();
      targets[i] = history_of(operands[i]);
    }
    const std::vector<Tensor> outputs = decompose(primitive, operands);
    std::vector<Seed> seeds;
    for (size_t i = 0; i < outputs.size(); ++i)
      seeds.push_back({history_of(outputs[i]), step.grads[i]});
    std::ranges::move(
        gradients_at(seeds, targets, {.create_graph = create_graph, .stops_at_targets = true}),
        step.results.begin());
  }

  template <class P>
    requires OneOf<P, prim::SoftmaxGrad, prim::CrossEntropyGrad, prim::NormalizeGrad,
                   prim::ScatterFold, prim::AttentionGrad>
  void operator()(const P& /*p*/) const {
    differentiate_decomposition();
  }

  template <class P>
    requires OneOf<P, prim::ArgReduce, prim::ArgSort, prim::Iota, prim::Random, prim::Fused>
  void operator()(const P& /*p*/) const {
    fail<Error>("internal: {} has no gradient", P::kName);
  }

  void operator()(const prim::Reshape& /*p*/) const { give(g().reshape(input_shape())); }
  void operator()(const prim::Permute& p) const { give(g().permute(inverse_permutation(p.order))); }
  void operator()(const prim::Broadcast& /*p*/) const { give(sum_to_size(g(), input_shape())); }
  void operator()(const prim::Relayout& /*p*/) const { give(g()); }

  void operator()(const prim::Slice& p) const {
    const size_t rank = input_shape().size();
    prim::Pad pad{input_shape(), Dims::filled(rank, 0), Dims::filled(rank, 1)};
    pad.starts[p.axis] = p.start;
    pad.steps[p.axis] = p.step;
    give(p.step == 1 && g().shape() == pad.shape ? g() : call(pad, {g(), zeros_of({}, g())}));
  }

  void operator()(const prim::Pad& p) const {
    Tensor interior = g();
    for (int64_t axis = 0; axis < interior.dim(); ++axis) {
      interior =
          call(prim::Slice{axis, p.starts[axis], p.steps[axis], input_shape()[axis]}, interior);
    }
    give(interior);
  }

  void operator()(const prim::Split& p) const {
    // Joined in the input's order in memory, so that the views before it are undone with no copy.
    const Dims order = memory_order(step.input_layout(0));
    const Dims inverse = inverse_permutation(order);
    std::vector<Tensor> parts;
    for (size_t i = 0; i < p.sizes.size(); ++i)
      parts.push_back(step.grad_or_zeros(i).permute(order));
    give(tensel::apply(prim::Concat{inverse[p.axis]}, parts).permute(inverse));
  }

  void operator()(const prim::Concat& p) const {
    std::vector<int64_t> sizes;
    for (size_t i = 0; i < step.results.size(); ++i) sizes.push_back(input_shape(i)[p.axis]);
    std::ranges::move(split_with_sizes(g(), sizes, p.axis), step.results.begin());
  }

  void operator()(const prim::Restride& p) const {
    prim::Restride distinct = p;
    for (size_t axis = 0; axis < p.shape.size(); ++axis) {
      if (p.strides[axis] == 0 && p.shape[axis] > 1) distinct.shape[axis] = 1;
    }
    const Tensor whole =
        call(prim::Relayout{memory_order(step.input_layout(0))}, zeros_of(input_shape(), g()));
    call(distinct, whole).copy_(sum_to_size(g(), distinct.shape));
    give(whole);
  }

  void operator()(const prim::Elementwise& p) const { apply_elementwise_rule(p.op, step); }

  void operator()(const prim::Map& p) const {
    require<GradientError>(p.function->derivative != nullptr,
                           "backward: the function given to map has no derivative; pass one, which "
                           "gives first derivatives, or use custom_op");
    give(g() * detail::map_arrays(step.input(0), p.function->derivative, nullptr));
  }

  /// It is never recorded.
  void operator()(const prim::HostCall& /*p*/) const {}

  void operator()(const prim::Reduce& p) const {
    if (p.fold == Fold::Sum) return give(broadcast_to(g(), input_shape()));
    const Tensor x = step.input(0);
    if (p.fold == Fold::Prod) return give(g() * product_of_others(x, p.axes));
    const Tensor is_extreme = (x == step.output()) | isnan(x);
    give(where(is_extreme, g() / call(prim::Reduce{Fold::Sum, p.axes}, is_extreme), 0.0));
  }

  void operator()(const prim::Cumulative& p) const {
    give(p.fold == Fold::Sum ? suffix_sums(g(), p.axis)
                             : cumprod_gradient(g(), step.input(0), p.axis));
  }

  void operator()(const prim::Gather& p) const {
    Tensor index = step.input(1);
    if (p.wraps) {
      // An index is mostly one broadcast row, which is all that needs wrapping.
      const Tensor distinct = without_repeats(index);
      index = broadcast_to(wrapped_indices(distinct, input_shape()[p.axis]), index.shape());
    }
    give(scatter_add(zeros_of(input_shape(), g()), p.axis, index, g()));
  }

  void operator()(const prim::Scatter& p) const {
    const Tensor index = step.input(1);
    step.give(0, [&] { return p.accumulate ? g() : scatter(g(), p.axis, index, 0); });
    step.give(2, [&] {
      Tensor gathered = gather(g(), p.axis, index);
      if (p.accumulate) return gathered;
      // Of the sources that name one place, only the last reaches the result.
      Shape along_axis = Dims::filled(index.shape().size(), 1);
      along_axis[p.axis] = index.size(p.axis);
      const Tensor lines = without_repeats(index, p.axis);
      const Tensor position =
          arange(index.size(p.axis), index.device()).reshape(along_axis).expand(lines.shape());
      Shape places = lines.shape();
      places[p.axis] = input_shape()[p.axis];
      const Tensor winner = scatter(zeros_of(places, position), p.axis, lines, position);
      return where(gather(winner, p.axis, lines) == position, gathered, 0.0);
    });
  }

  void operator()(const prim::MatMul& /*p*/) const {
    step.give(0, [&] {
      return product_like(step.input_layout(0), g(), step.input(1).transpose(-1, -2));
    });
    step.give(1, [&] {
      return product_like(step.input_layout(1), step.input(0).transpose(-1, -2), g());
    });
  }

  void operator()(const prim::Conv& p) const {
    step.give(0,
              [&] { return call(prim::ConvInputGrad{p.window, p.groups}, {g(), step.input(1)}); });
    step.give(1,
              [&] { return call(prim::ConvWeightGrad{p.window, p.groups}, {step.input(0), g()}); });
  }

  void operator()(const prim::ConvInputGrad& p) const {
    step.give(0, [&] { return call(prim::Conv{p.window, p.groups}, {g(), step.input(1)}); });
    step.give(1,
              [&] { return call(prim::ConvWeightGrad{p.window, p.groups}, {g(), step.input(0)}); });
  }

  void operator()(const prim::ConvWeightGrad& p) const {
    step.give(0,
              [&] { return call(prim::ConvInputGrad{p.window, p.groups}, {step.input(1), g()}); });
    step.give(1, [&] { return call(prim::Conv{p.window, p.groups}, {step.input(0), g()}); });
  }

  void operator()(const prim::MaxPool& p) const {
    const Shape& shape = input_shape();
    const Tensor zeros = zeros_of({shape[0], shape[1], p.window.input.product()}, g());
    give(scatter_add(zeros, 2, step.output(1).flatten(2), g().flatten(2)).reshape(shape));
  }

  void operator()(const prim::Softmax& p) const {
    const Tensor y = step.output();
    give(call(prim::SoftmaxGrad{p.axis, p.is_log}, {with_strides_of(layout_of(y), g()), y}));
  }

  void operator()(const prim::CrossEntropy& p) const {
    give(call(prim::CrossEntropyGrad{p.ignore_index}, {step.input(0), step.input(1), g()}));
  }

  void operator()(const prim::Normalize& p) const {
    std::vector<Tensor> operands{with_adjacent_rows(g()), step.input(0)};
    const size_t count = step.results.size();
    if (count > 1) operands.push_back(step.input(1));
    const std::vector<Tensor> results =
        call_many(prim::NormalizeGrad{p.is_centered, p.eps}, operands, 2);
    give(results[0]);
    if (count > 1) step.give(1, [&] { return sum_to_size(g() * results[1], input_shape(1)); });
    if (count > 2) step.give(2, [&] { return sum_to_size(g(), input_shape(2)); });
  }

  void operator()(const prim::Blend& p) const {
    if (step.needs[2]) return differentiate_decomposition();
    give(call(prim::BlendGrad{p.axis, input_shape()[p.axis]},
              {with_strides_of(step.input_layout(0), g()), step.input(1), step.input(2)}));
  }

  void operator()(const prim::BlendGrad& p) const {
    if (step.needs[2]) return differentiate_decomposition();
    give(blend(g(), p.axis, step.input(1), step.input(2)));
  }

  void operator()(const prim::Attention& p) const {
    if (p.settings.has_mask && step.needs[3]) return differentiate_decomposition();
    std::vector<Tensor> operands = inputs();
    operands.insert(operands.begin(),
                    {with_adjacent_rows(g()), step.output(0).detach(), step.output(1).detach()});
    std::ranges::move(call_many(prim::AttentionGrad{p.settings}, operands, 3),
                      step.results.begin());
  }

  // A gradient arrives with any strides, and would otherwise miss the kernels of the composites.

  static Tensor with_adjacent_rows(const Tensor& x) {
    return x.stride(-1) == 1 ? x : x.contiguous();
  }
  static Tensor with_strides_of(const Layout& model, const Tensor& x) {
    return dense_in_order(x, memory_order(model));
  }
};

}  // namespace

void apply_rule(const Primitive& primitive, const BackwardStep& step) {
  std::visit(Rules{primitive, step}, primitive);
}

}  // namespace tensel
