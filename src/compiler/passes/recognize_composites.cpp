#include "backends/backend.h"
#include "compiler/passes/passes.h"
#include "core/element.h"
#include "primitives/shape_rules.h"

namespace tensel {
namespace {

/// Looks back from a node through the buffers that are written once.
class Matcher {
 public:
  explicit Matcher(const Graph& graph)
      : graph_(graph), writes_(graph.write_counts()), last_writer_(graph.buffers.size()) {}

  void passed(const Node& node) {
    for (const Access& output : node.outputs) last_writer_[output.buffer] = &node;
  }

  /// exp(x - max(x)) / sum(exp(x - max(x))) along one axis.
  std::optional<Node> match_softmax(const Node& quotient) const {
    if (!is(&quotient, Op::Div)) return std::nullopt;
    const Node* exponential = producer(quotient.inputs[0]);
    if (!is(exponential, Op::Exp)) return std::nullopt;
    const Node* difference = producer(exponential->inputs[0]);
    if (!is(difference, Op::Sub)) return std::nullopt;
    const Access& x = difference->inputs[0];
    const std::optional<int64_t> axis =
        reduced_axis(quotient.inputs[1], prim::Fold::Sum, quotient.inputs[0]);
    if (!axis || axis != reduced_axis(difference->inputs[1], prim::Fold::Max, x) ||
        is_half(x.layout.dtype))
      return std::nullopt;

    const Node* last_change = last_writer_[x.buffer];
    const bool is_x_unchanged =
        last_change == nullptr || last_change < last_writer_[difference->inputs[1].buffer];
    Node softmax{prim::Softmax{*axis, false}, {x}, quotient.outputs};
    const std::span<const Layout> input(&x.layout, 1);
    const bool fits =
        same_placement(infer_outputs(softmax.primitive, input)[0], quotient.outputs[0].layout) &&
        !x.may_overlap(quotient.outputs[0]);
    if (!is_x_unchanged || !fits || !graph_.backend->supports(softmax.primitive, input))
      return std::nullopt;
    return softmax;
  }

 private:
  static bool is(const Node* node, Op op) {
    const auto* elementwise =
        node != nullptr ? std::get_if<prim::Elementwise>(&node->primitive) : nullptr;
    return elementwise != nullptr && elementwise->op == op;
  }

  const Node* only_writer(BufferId buffer) const {
    return writes_[buffer] == 1 ? last_writer_[buffer] : nullptr;
  }

  const Node* producer(const Access& value) const {
    const Node* node = only_writer(value.buffer);
    return node != nullptr && node->outputs[0].same_elements(value) ? node : nullptr;
  }

  /// The axis, if `value` is the broadcast `fold` of `operand` along just one.
  std::optional<int64_t> reduced_axis(Access value, prim::Fold fold, const Access& operand) const {
    const Node* node = only_writer(value.buffer);
    const auto* reduce = node != nullptr ? std::get_if<prim::Reduce>(&node->primitive) : nullptr;
    if (reduce == nullptr || reduce->fold != fold || reduce->axes.size() != 1 ||
        !node->inputs[0].same_elements(operand))
      return std::nullopt;
    const int64_t axis = reduce->axes[0];
    if (value.layout.strides[axis] != 0) return std::nullopt;
    value.layout.shape[axis] = 1;
    return value.same_elements(node->outputs[0]) ? std::optional(axis) : std::nullopt;
  }

  const Graph& graph_;
  std::vector<int32_t> writes_;
  std::vector<const Node*> last_writer_;
};

}  // namespace

void recognize_composites(Graph& graph) {
  Matcher matcher(graph);
  for (Node& node : graph.nodes) {
    if (std::optional<Node> softmax = matcher.match_softmax(node)) node = std::move(*softmax);
    matcher.passed(node);
  }
}

}  // namespace tensel
