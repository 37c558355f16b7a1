// Plans as text and as DOT. Neither holds any text of the user's.

#include "compiler/describe.h"

#include <array>
#include <ostream>

#include "compiler/executable.h"
#include "core/check.h"
#include "tensel/compile.h"

namespace tensel {
namespace {

std::string buffer_name(const Graph& graph, BufferId buffer) {
  constexpr std::array kPrefixes{"t", "c", "x", "r", "d"};
  return kPrefixes[static_cast<size_t>(graph.buffers[buffer].kind)] + std::to_string(buffer);
}

std::string buffer_names(const Graph& graph, const std::vector<Access>& accesses) {
  std::string text;
  for (const Access& access : accesses)
    text += (text.empty() ? "" : ", ") + buffer_name(graph, access.buffer);
  return text;
}

}  // namespace

std::string describe_kernel(const Node& node) {
  const std::string name = name_of(node.primitive);
  const auto* fused = std::get_if<prim::Fused>(&node.primitive);
  const Primitive& main =
      fused != nullptr && fused->region->anchor ? *fused->region->anchor : node.primitive;
  if (takes_epilogue(main) || std::holds_alternative<prim::ConvWeightGrad>(main)) {
    return fmt::format("{} {} x {}", name, node.inputs[0].layout.shape,
                       node.inputs[1].layout.shape);
  }
  return fmt::format(
      "{} {}", name,
      (std::holds_alternative<prim::Reduce>(main) ? node.inputs : node.outputs)[0].layout.shape);
}

size_t Plan::kernel_count() const { return executable_->graph().nodes.size(); }
size_t Plan::arena_bytes() const { return executable_->arena_bytes(); }

std::string Plan::to_string() const {
  const Graph& graph = executable_->graph();
  std::string text = fmt::format(
      "{} kernels, {} bytes of arena (x: argument or captured, c: constant, d: derived from "
      "weights, t: temporary, r: "
      "result)\n",
      kernel_count(), arena_bytes());
  for (const Node& node : graph.nodes) {
    for (const BandedChain& banded : executable_->chains()) {
      if (&graph.nodes[banded.chain().first] == &node)
        text += fmt::format("the next {} in {} bands:\n", banded.chain().length, banded.bands());
    }
    text +=
        fmt::format("{} = {} {} ({})\n", buffer_names(graph, node.outputs), describe_kernel(node),
                    node.outputs.back().layout.dtype, buffer_names(graph, node.inputs));
  }
  return text;
}

std::string Plan::to_dot() const {
  const Graph& graph = executable_->graph();
  std::string text = "digraph plan {\n  node [shape=box, fontname=\"sans-serif\"];\n";
  std::vector<std::string> source(graph.buffers.size());
  const auto edge = [&](const std::string& from, const std::string& to, const Layout& layout) {
    text += fmt::format("  {} -> {} [label=\"{}\"];\n", from, to, layout.shape);
  };
  const auto terminal = [&](const std::string& id, BufferId buffer) {
    text += fmt::format("  {} [shape=ellipse, label=\"{}\"];\n", id, buffer_name(graph, buffer));
    return id;
  };
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    const std::string id = fmt::format("kernel{}", index);
    text += fmt::format("  {} [label=\"{}\"];\n", id, name_of(node.primitive));
    for (const Access& input : node.inputs) {
      if (graph.is(input.buffer, Buffer::Kind::Constant)) continue;
      if (source[input.buffer].empty())
        source[input.buffer] = terminal(buffer_name(graph, input.buffer), input.buffer);
      edge(source[input.buffer], id, input.layout);
    }
    for (const Access& output : node.outputs) {
      // A buffer that is assembled from parts depends on all its writers.
      if (!graph.covers(output) && !source[output.buffer].empty())
        text += fmt::format("  {} -> {} [style=dashed];\n", source[output.buffer], id);
      source[output.buffer] = id;
      if (graph.is(output.buffer, Buffer::Kind::Temporary)) continue;
      edge(id, terminal(fmt::format("{}_{}", id, output.buffer), output.buffer), output.layout);
    }
  }
  return text + "}\n";
}

std::ostream& operator<<(std::ostream& stream, const Plan& plan) {
  return stream << plan.to_string();
}

}  // namespace tensel
