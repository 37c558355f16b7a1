#include <optional>
#include <utility>

#include "backends/backend.h"
#include "compiler/passes/passes.h"

namespace tensel {
namespace {

/// `image` as [N, C, positions], if strides allow that.
std::optional<Access> with_flat_positions(const Access& image) {
  const Shape& shape = image.layout.shape;
  const std::optional<Layout> layout =
      reshaped(image.layout, {shape[0], shape[1], shape.slice(2, shape.size()).product()});
  return layout ? std::optional(Access{image.buffer, image.offset, *layout}) : std::nullopt;
}

bool is_flattened(const Access& flat, const Access& image) {
  const std::optional<Access> expected = with_flat_positions(image);
  return expected && expected->same_elements(flat);
}

class Unpoolings {
 public:
  explicit Unpoolings(Graph& graph)
      : graph_(graph),
        writes_(graph.write_counts()),
        reads_(graph.buffers.size()),
        writers_(graph.buffers.size()) {
    for (Node& node : graph.nodes) {
      for (const Access& input : node.inputs) ++reads_[input.buffer];
      for (const Access& output : node.outputs) writers_[output.buffer] = &node;
    }
  }

  /// If `mask` is such a ReluGrad, it trades places with the scatter before it.
  void reorder(Node& mask) {
    const Access gradient = mask.inputs[0];
    Node* scatter = only_writer(gradient);
    if (scatter == nullptr || !is_scatter_into_zeros(*scatter) || reads_[gradient.buffer] != 1)
      return;
    const Node* pool = only_writer(scatter->inputs[1]);
    if (pool == nullptr || !is_plain_pool(*pool) ||
        !pool->inputs[0].same_elements(mask.inputs[1]) ||
        !is_flattened(scatter->inputs[1], pool->outputs[1]) ||
        !is_flattened(scatter->outputs[0], gradient))
      return;
    const std::optional<Access> pooled = with_flat_positions(pool->outputs[0]);
    const std::optional<Access> result = with_flat_positions(mask.outputs[0]);
    const auto is_final = [&](const Access& value) { return only_writer(value) != nullptr; };
    if (!pooled || !result || !is_final(*pooled) || !is_final(mask.inputs[1]) ||
        !is_final(*result) || !same_placement(result->layout, scatter->outputs[0].layout))
      return;

    const Access masked{static_cast<BufferId>(graph_.buffers.size()), 0, pooled->layout};
    graph_.buffers.push_back({Buffer::Kind::Temporary, graph_.buffers[pooled->buffer].bytes});
    // Neither node is matched again.
    writes_.push_back(0);
    writes_[result->buffer] = 0;
    std::swap(*scatter, mask);
    scatter->inputs = {std::exchange(mask.inputs[2], masked), *pooled};
    scatter->outputs = {masked};
    mask.outputs = {*result};
  }

 private:
  /// Null unless the plan writes the buffer once, and nothing else can.
  Node* only_writer(const Access& value) const {
    return writes_[value.buffer] == 1 && !graph_.is(value.buffer, Buffer::Kind::External)
               ? writers_[value.buffer]
               : nullptr;
  }

  bool is_scatter_into_zeros(const Node& node) const {
    const auto* scatter = std::get_if<prim::Scatter>(&node.primitive);
    if (scatter == nullptr || scatter->axis != 2 || !scatter->accumulate ||
        !graph_.is(node.outputs[0].buffer, Buffer::Kind::Temporary))
      return false;
    const Access& start = node.inputs[0];
    if (!graph_.is(start.buffer, Buffer::Kind::Constant) || !is_uniform(start.layout)) return false;
    uint64_t bits = 0;
    graph_.backend->download(graph_.buffers[start.buffer].constant->data + start.offset, &bits,
                             element_size(start.layout.dtype));
    return bits == 0;
  }

  /// A dilated window can miss the image, and its value is then no element of that.
  static bool is_plain_pool(const Node& node) {
    const auto* pool = std::get_if<prim::MaxPool>(&node.primitive);
    return pool != nullptr && node.outputs.size() == 2 && pool->window.dilation.product() == 1;
  }

  Graph& graph_;
  std::vector<int32_t> writes_;
  std::vector<int32_t> reads_;
  std::vector<Node*> writers_;
};

}  // namespace

void mask_before_unpooling(Graph& graph) {
  Unpoolings unpoolings(graph);
  for (Node& node : graph.nodes) {
    const auto* elementwise = std::get_if<prim::Elementwise>(&node.primitive);
    if (elementwise != nullptr && elementwise->op == Op::ReluGrad) unpoolings.reorder(node);
  }
}

}  // namespace tensel
