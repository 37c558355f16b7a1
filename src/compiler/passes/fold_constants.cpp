#include <algorithm>
#include <optional>

#include "backends/backend.h"
#include "compiler/passes/passes.h"
#include "ops/tensor_impl.h"

namespace tensel {
namespace {

/// Anything larger is cheaper to compute on each call than to keep.
constexpr size_t kLargestConstant = size_t{4} << 20;

/// Runs the node into new constants. False if it fails, which is then left to happen in its turn.
bool evaluate(Graph& graph, Node& node) {
  std::vector<const std::byte*> inputs;
  for (const Access& input : node.inputs)
    inputs.push_back(graph.buffers[input.buffer].constant->data + input.offset);
  std::vector<std::shared_ptr<Storage>> results;
  std::vector<std::byte*> outputs;
  for (const Access& output : node.outputs) {
    results.push_back(allocate_storage(*graph.backend, graph.buffers[output.buffer].bytes));
    outputs.push_back(results.back()->data + output.offset);
  }
  const std::unique_ptr<Kernel> kernel =
      graph.backend->prepare({node.primitive, layouts_of(node.inputs), layouts_of(node.outputs)});
  const Memory scratch(graph.backend->allocator(), kernel->scratch_bytes());
  try {
    kernel->run({inputs, outputs, scratch.data()});
  } catch (const Error&) {
    return false;
  }
  for (size_t i = 0; i < results.size(); ++i) {
    graph.buffers[node.outputs[i].buffer] = {Buffer::Kind::Constant, results[i]->bytes, true,
                                             results[i]};
  }
  return true;
}

/// The one value of an elementwise node whose inputs are each one value.
std::optional<BufferId> evaluate_uniform(Graph& graph, Node node) {
  const Access& first = node.inputs[0];
  const DType dtype = node.outputs[0].layout.dtype;
  const bool is_copy =
      std::get<prim::Elementwise>(node.primitive).op == Op::Cast && first.layout.dtype == dtype;
  if (is_copy && first.offset == 0) return first.buffer;
  const auto value = static_cast<BufferId>(graph.buffers.size());
  graph.buffers.push_back({Buffer::Kind::Temporary, element_size(dtype)});
  for (Access& input : node.inputs) input.layout = {input.layout.dtype, {}, {}};
  node.outputs[0] = {value, 0, {dtype, {}, {}}};
  return evaluate(graph, node) ? std::optional(value) : std::nullopt;
}

bool takes_any_strides(const Primitive& primitive) {
  return std::holds_alternative<prim::Elementwise>(primitive) ||
         std::holds_alternative<prim::Scatter>(primitive) ||
         std::holds_alternative<prim::CrossEntropyGrad>(primitive);
}

}  // namespace

void fold_constants(Graph& graph) {
  const std::vector<int32_t> writes = graph.write_counts();
  // For a buffer that holds one value throughout at this point, the constant with that value.
  std::vector<std::optional<BufferId>> fills(graph.buffers.size());
  for (Node& node : graph.nodes) {
    for (size_t i = 0; i < node.inputs.size() && takes_any_strides(node.primitive); ++i) {
      Access& input = node.inputs[i];
      const bool is_logits =
          i == 0 && std::holds_alternative<prim::CrossEntropyGrad>(node.primitive);
      if (!fills[input.buffer] || is_logits) continue;
      input = {*fills[input.buffer],
               0,
               {input.layout.dtype, input.layout.shape, Dims::filled(input.layout.rank(), 0)}};
    }
    for (const Access& output : node.outputs) fills[output.buffer].reset();

    const bool is_constant =
        !calls_user(node.primitive) && std::ranges::all_of(node.inputs, [&](const Access& input) {
          return graph.is(input.buffer, Buffer::Kind::Constant);
        });
    const bool is_fill = is_constant && std::holds_alternative<prim::Elementwise>(node.primitive) &&
                         std::ranges::all_of(node.inputs, [](const Access& input) {
                           return is_uniform(input.layout);
                         });
    if (is_fill && graph.covers(node.outputs[0]))
      fills[node.outputs[0].buffer] = evaluate_uniform(graph, node);

    const auto can_be_constant = [&](const Access& output) {
      const Buffer& buffer = graph.buffers[output.buffer];
      return buffer.kind == Buffer::Kind::Temporary && writes[output.buffer] == 1 &&
             buffer.bytes <= (is_fill ? 4096 : kLargestConstant);
    };
    if (is_constant && std::ranges::all_of(node.outputs, can_be_constant) && evaluate(graph, node))
      node.outputs.clear();
  }
  erase_dropped_nodes(graph);
}

}  // namespace tensel
