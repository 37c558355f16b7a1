#include "compiler/bands.h"

#include <algorithm>
#include <array>
#include <limits>
#include <optional>

#include "backends/backend.h"
#include "ops/window.h"

namespace tensel {
namespace {

constexpr size_t kLongestChain = 8;
constexpr size_t kRowAxis = 2;

/// Of the first input. Null unless the node is a convolution or a max pool.
const prim::Window* window_of(const Primitive& primitive) {
  const Primitive& anchor = anchor_of(primitive);
  if (const auto* conv = std::get_if<prim::Conv>(&anchor)) return &conv->window;
  const auto* pool = std::get_if<prim::MaxPool>(&anchor);
  return pool != nullptr ? &pool->window : nullptr;
}

Primitive with_window(const Primitive& primitive, const prim::Window& window) {
  if (const auto* fused = std::get_if<prim::Fused>(&primitive))
    return make_fused(with_window(*fused->region->anchor, window), fused->region->program);
  if (const auto* conv = std::get_if<prim::Conv>(&primitive))
    return prim::Conv{window, conv->groups};
  return prim::MaxPool{window};
}

struct Rows {
  int64_t begin = std::numeric_limits<int64_t>::max();
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  void include(Rows other) { *this = {std::min(begin, other.begin), std::max(end, other.end)}; }
};

/// Those of an input that the node reads for these rows of its output.
Rows rows_read(const Node& node, size_t input, Rows output) {
  const prim::Window* window = input == 0 ? window_of(node.primitive) : nullptr;
  if (window == nullptr) return output;
  const auto start = [&](int64_t row) { return row * window->stride[0] - window->before[0]; };
  return {std::max<int64_t>(start(output.begin), 0),
          std::min(start(output.end - 1) + reach(*window, 0), window->input[0])};
}

int64_t height_of(const Node& node) { return node.outputs[0].layout.shape[kRowAxis]; }

/// For each node of the chain, the rows of its output that one part needs.
std::array<Rows, kLongestChain> rows_made(const Graph& graph, const Chain& chain, int64_t part) {
  const std::span nodes = std::span(graph.nodes).subspan(chain.first, chain.length);
  std::array<Rows, kLongestChain> rows;
  const int64_t height = height_of(nodes.back());
  rows[chain.length - 1] = {height * part / chain.parts, height * (part + 1) / chain.parts};
  for (size_t reader = chain.length; reader-- > 0;) {
    if (chain.parts == 1) rows[reader] = {0, height_of(nodes[reader])};
    for (size_t input = 0; input < nodes[reader].inputs.size(); ++input) {
      for (size_t writer = 0; writer < reader; ++writer) {
        if (nodes[writer].outputs[0].buffer == nodes[reader].inputs[input].buffer)
          rows[writer].include(rows_read(nodes[reader], input, rows[reader]));
      }
    }
  }
  return rows;
}

/// Such a convolution has a weight four times the size, and tiles that a thin band half fills.
bool suits_winograd(const Node& node) {
  const auto* conv = std::get_if<prim::Conv>(&anchor_of(node.primitive));
  return conv != nullptr && conv->groups == 1 && conv->window.kernel == Shape{3, 3} &&
         conv->window.stride.product() == 1 && node.inputs[0].layout.shape[1] >= 16;
}

double bytes_of(const Layout& layout) {
  return static_cast<double>(layout.numel() * layout.element_bytes());
}

class ChainFinder {
 public:
  explicit ChainFinder(const Graph& graph) : graph_(graph), links_(graph.nodes.size()) {
    const std::vector<int32_t> writes = graph.write_counts();
    std::vector<std::optional<size_t>> writers(graph.buffers.size());
    for (size_t index = 0; index < links_.size(); ++index) {
      const Node& node = graph.nodes[index];
      for (const Access& input : node.inputs) {
        if (!writers[input.buffer]) continue;
        Link& writer = links_[*writers[input.buffer]];
        writer.last_reader = index;
        writer.can_be_inside &= input.same_elements(graph.nodes[*writers[input.buffer]].outputs[0]);
      }
      if (!works_by_rows(node)) continue;
      const BufferId output = node.outputs[0].buffer;
      writers[output] = index;
      links_[index] = {true, writes[output] == 1 && graph.is(output, Buffer::Kind::Temporary) &&
                                 graph.covers(node.outputs[0])};
    }
  }

  /// The best cover of the nodes with chains, by dynamic programming from the end.
  std::vector<Chain> run() const {
    std::vector<double> savings(links_.size() + 1);
    std::vector<std::optional<Chain>> starting_at(links_.size());
    for (size_t first = links_.size(); first-- > 0;) {
      savings[first] = savings[first + 1];
      for (size_t length = 2; length <= std::min(kLongestChain, links_.size() - first); ++length) {
        if (!is_chain(first, length)) continue;
        for (const Chain& chain : cuts_of(first, length)) {
          const double total = nanoseconds_saved(chain) + savings[first + length];
          if (total <= savings[first]) continue;
          savings[first] = total;
          starting_at[first] = chain;
        }
      }
    }
    std::vector<Chain> chains;
    for (size_t at = 0; at < links_.size(); at += starting_at[at] ? starting_at[at]->length : 1) {
      if (starting_at[at]) chains.push_back(*starting_at[at]);
    }
    return chains;
  }

 private:
  struct Link {
    bool works_by_rows = false;
    /// Nothing but this node's readers sees its output, and they see it as it is written.
    bool can_be_inside = false;
    size_t last_reader = 0;
  };

  /// A weight that changes would be packed again for each band.
  bool works_by_rows(const Node& node) const {
    if (node.outputs.size() != 1 || node.outputs[0].layout.rank() <= kRowAxis ||
        graph_.derives(node))
      return false;
    const Primitive& anchor = anchor_of(node.primitive);
    if (window_of(anchor) == nullptr)
      return std::holds_alternative<prim::Elementwise>(anchor) ||
             std::holds_alternative<prim::Fused>(anchor);
    const int64_t last = height_of(node) - 1;
    return rows_read(node, 0, {0, 1}).size() > 0 &&
           rows_read(node, 0, {last, last + 1}).size() > 0 &&
           (is_cut_into_bands(node, 1) || graph_.buffers[node.inputs[1].buffer].is_stable);
  }

  bool is_chain(size_t first, size_t length) const {
    const size_t last = first + length - 1;
    const BufferId result = graph_.nodes[last].outputs[0].buffer;
    bool has_window = false;
    for (size_t index = first; index <= last; ++index) {
      const Link& link = links_[index];
      const Node& node = graph_.nodes[index];
      const bool is_inside =
          link.can_be_inside && link.last_reader > index && link.last_reader <= last;
      if (!link.works_by_rows || (index < last && !is_inside) ||
          std::ranges::contains(node.inputs, result, &Access::buffer))
        return false;
      has_window = has_window || window_of(node.primitive) != nullptr;
    }
    return has_window;
  }

  /// Those with enough bands to keep several threads busy.
  std::vector<Chain> cuts_of(size_t first, size_t length) const {
    constexpr int64_t kFewestBands = 8;
    constexpr int64_t kMostParts = 64;
    const Node& last = graph_.nodes[first + length - 1];
    const int64_t batch = last.outputs[0].layout.shape[0];
    std::vector<Chain> cuts;
    for (int64_t images = 2; batch % images == 0 && batch / images >= kFewestBands; images *= 2)
      cuts.push_back({first, length, images, 1});
    for (int64_t parts = 1; parts <= std::min(kMostParts, height_of(last)); parts *= 2) {
      if (batch * parts >= kFewestBands) cuts.push_back({first, length, 1, parts});
    }
    return cuts;
  }

  double nanoseconds_saved(const Chain& chain) const {
    constexpr double kCacheBytes = 560 << 10;
    constexpr double kSpillingBytes = 200 << 10;
    constexpr double kNanosecondsPerSpilledByte = 0.15;
    constexpr double kNanosecondsPerWeightByte = 0.04;
    constexpr double kNanosecondsPerCall = 1500;
    const std::array rows = rows_made(graph_, chain, chain.parts / 2);
    const Node& last = graph_.nodes[chain.first + chain.length - 1];
    const int64_t batch = last.outputs[0].layout.shape[0];
    // As if all were like the middle one.
    const double bands = static_cast<double>(batch * height_of(last)) /
                         static_cast<double>(chain.images * rows[chain.length - 1].size());
    double saved = 0;
    for (size_t link = 0; link < chain.length; ++link) {
      const Node& node = graph_.nodes[chain.first + link];
      const std::vector<Layout> inputs = layouts_of(node.inputs);
      const Layout& output = node.outputs[0].layout;
      const double share = static_cast<double>(rows[link].size() * chain.images) /
                           static_cast<double>(height_of(node) * batch);
      if (share * (bytes_of(inputs[0]) + bytes_of(output)) > kCacheBytes ||
          (chain.parts > 1 && suits_winograd(node) && rows[link].size() < 16))
        return 0;
      if (link + 1 < chain.length && bytes_of(output) > kSpillingBytes)
        saved += bytes_of(output) * kNanosecondsPerSpilledByte;
      const double whole = expected_nanoseconds({node.primitive, inputs, std::span(&output, 1)});
      const double weight =
          is_cut_into_bands(node, 1) ? 0 : bytes_of(inputs[1]) * (suits_winograd(node) ? 4 : 1);
      saved += whole -
               bands * (share * whole + kNanosecondsPerCall + weight * kNanosecondsPerWeightByte);
    }
    return saved;
  }

  const Graph& graph_;
  std::vector<Link> links_;
};

}  // namespace

bool is_cut_into_bands(const Node& node, size_t input) {
  return input != 1 || !std::holds_alternative<prim::Conv>(anchor_of(node.primitive));
}

std::vector<Chain> find_chains(const Graph& graph) {
  const auto has_window = [](const Node& node) { return window_of(node.primitive) != nullptr; };
  if (graph.backend != &cpu_backend() || std::ranges::none_of(graph.nodes, has_window)) return {};
  return ChainFinder(graph).run();
}

std::vector<Node> band_of(const Graph& graph, const Chain& chain, int64_t part) {
  const std::array rows = rows_made(graph, chain, part);
  const auto narrow = [&](Access& access, Rows kept) {
    access.layout.shape[0] = chain.images;
    if (chain.parts == 1) return;
    access.layout.shape[kRowAxis] = kept.size();
    access.offset += kept.begin * access.layout.strides[kRowAxis] * access.layout.element_bytes();
  };
  std::vector<Node> nodes;
  for (const Rows made : std::span(rows).first(chain.length)) {
    const Node& whole = graph.nodes[chain.first + nodes.size()];
    Node& node = nodes.emplace_back(whole);
    narrow(node.outputs[0], made);
    for (size_t input = 0; input < node.inputs.size(); ++input) {
      if (is_cut_into_bands(node, input)) narrow(node.inputs[input], rows_read(whole, input, made));
    }
    if (chain.parts == 1 || window_of(whole.primitive) == nullptr) continue;
    prim::Window window = *window_of(whole.primitive);
    window.before[0] = std::max<int64_t>(window.before[0] - made.begin * window.stride[0], 0);
    window.input[0] = node.inputs[0].layout.shape[kRowAxis];
    window.output[0] = made.size();
    node.primitive = with_window(whole.primitive, window);
  }
  return nodes;
}

}  // namespace tensel
