#include "compiler/banded_chain.h"

#include <algorithm>
#include <array>

#include "core/arithmetic.h"
#include "core/runtime.h"
#include "core/thread_pool.h"
#include "tensel/runtime.h"

namespace tensel {
namespace {

constexpr size_t kPageBytes = 4096;

bool reads(const Node& node, BufferId buffer) {
  return std::ranges::contains(node.inputs, buffer, &Access::buffer);
}

/// For each output but the last, the first of equal slots that no value still to be read is in.
std::vector<int64_t> assign_slots(std::span<const Node> nodes) {
  std::vector<int64_t> slots;
  for (size_t layer = 0; layer + 1 < nodes.size(); ++layer) {
    std::vector<bool> is_taken(nodes.size());
    for (size_t earlier = 0; earlier < layer; ++earlier) {
      for (const Node& later : nodes.subspan(layer)) {
        if (reads(later, nodes[earlier].outputs[0].buffer)) is_taken[slots[earlier]] = true;
      }
    }
    slots.push_back(std::ranges::find(is_taken, false) - is_taken.begin());
  }
  return slots;
}

}  // namespace

BandedChain::BandedChain(const Graph& graph, const Chain& chain)
    : chain_(chain),
      outline_{prim::Conv{}, {}, graph.nodes[chain.first + chain.length - 1].outputs},
      bands_(outline_.outputs[0].layout.shape[0] / chain.images * chain.parts),
      threads_(static_cast<int>(std::min<int64_t>(get_num_threads(), bands_))) {
  std::vector<std::vector<Node>> parts;
  size_t slot_bytes = 0;
  for (int64_t part = 0; part < chain.parts; ++part) {
    for (const Node& node :
         std::span(parts.emplace_back(band_of(graph, chain, part))).first(chain.length - 1)) {
      const Layout& layout = node.outputs[0].layout;
      slot_bytes = std::max<size_t>(slot_bytes, layout.numel() * layout.element_bytes());
    }
  }
  // A few spare lines keep equal places of two slots out of each other's cache sets.
  slot_bytes = round_up(slot_bytes, kPageBytes) + 9 * Allocator::kAlignment;
  std::vector<int64_t> places = assign_slots(parts[0]);
  scratch_at_ = (std::ranges::max(places) + 1) * slot_bytes;
  for (int64_t& place : places) place *= static_cast<int64_t>(slot_bytes);
  for (std::vector<Node>& nodes : parts) add_part(graph, std::move(nodes), places);
}

void BandedChain::add_part(const Graph& graph, std::vector<Node> nodes,
                           std::span<const int64_t> places) {
  const bool is_first = calls_.empty();
  const std::vector<Node> as_cut = nodes;
  const auto inner = std::span(as_cut).first(places.size());
  // Moves an access to what lies between layers into its slot, which holds the part's rows alone.
  const auto locate = [&](Access& access, bool is_cut) -> Operand {
    const int64_t bytes = access.layout.element_bytes();
    const auto writer = std::ranges::find(inner, access.buffer,
                                          [](const Node& node) { return node.outputs[0].buffer; });
    if (writer == inner.end()) {
      return {access.buffer, access.offset,
              is_cut ? chain_.images * access.layout.strides[0] * bytes : 0};
    }
    const Access& made = writer->outputs[0];
    const int64_t pitch = made.layout.strides[2] * bytes;
    const int64_t first_row =
        access.offset == made.offset ? 0 : (access.offset - made.offset) / pitch;
    access.layout.strides =
        dense_layout(made.layout.dtype, made.layout.shape, memory_order(made.layout)).strides;
    return {std::nullopt,
            places[writer - inner.begin()] + first_row * access.layout.strides[2] * bytes, 0};
  };
  for (size_t layer = 0; layer < nodes.size(); ++layer) {
    Node& node = nodes[layer];
    std::vector<Operand> operands;
    for (Access& input : node.inputs) {
      operands.push_back(locate(input, is_cut_into_bands(node, operands.size())));
      if (is_first && operands.back().buffer) outline_.inputs.push_back(input);
    }
    operands.push_back(locate(node.outputs[0], true));
    calls_.push_back({kernel_for(graph, node, layer), std::move(operands)});
  }
}

size_t BandedChain::kernel_for(const Graph& graph, const Node& node, size_t layer) {
  const std::vector<Layout> inputs = layouts_of(node.inputs);
  const std::vector<Layout> outputs = layouts_of(node.outputs);
  for (size_t call = layer; call < calls_.size(); call += chain_.length) {
    const Node& known = kernels_[calls_[call].kernel].node;
    if (same_primitive(known.primitive, node.primitive) && layouts_of(known.inputs) == inputs &&
        layouts_of(known.outputs) == outputs)
      return calls_[call].kernel;
  }
  const SingleThreaded alone;
  std::unique_ptr<Kernel> kernel = graph.backend->prepare(
      {node.primitive, inputs, outputs, is_cut_into_bands(node, 1) ? 0U : 1U << 1});
  thread_bytes_ =
      std::max(thread_bytes_, round_up(scratch_at_ + kernel->scratch_bytes(), kPageBytes));
  const std::optional<Packing> packing = kernel->packing();
  kernels_.push_back({node, std::move(kernel), packing});
  return kernels_.size() - 1;
}

void BandedChain::refresh(Weights& weights, std::span<Storage* const> storages) const {
  for (size_t i = 0; i < kernels_.size(); ++i) {
    const auto& [node, kernel, packing] = kernels_[i];
    if (!packing) continue;
    const Access& weight = node.inputs[packing->input];
    refresh_packed_copy(weights[i], *storages[weight.buffer], weight.offset, *kernel, *packing);
  }
}

void BandedChain::run(std::span<std::byte* const> bases, const Weights& weights, std::byte* scratch,
                      FunctionRef<void(size_t)> on_layer) const {
  parallel_for(bands_, threads_, [&](int64_t band, int thread) {
    std::byte* const own = scratch + thread * thread_bytes_;
    const int64_t repeat = band / chain_.parts;
    for (size_t layer = 0; layer < chain_.length; ++layer) {
      const Call& call = calls_[band % chain_.parts * chain_.length + layer];
      std::array<std::byte*, Program::kMaxOperands + 2> pointers;
      size_t count = 0;
      for (const auto& [buffer, offset, step] : call.operands)
        pointers[count++] = (buffer ? bases[*buffer] : own) + offset + repeat * step;
      const Prepared& prepared = kernels_[call.kernel];
      if (prepared.packing) pointers[prepared.packing->input] = weights[call.kernel]->memory.data();
      prepared.kernel->run(
          {{pointers.data(), count - 1}, {&pointers[count - 1], 1}, own + scratch_at_});
      if (thread == 0) on_layer(chain_.first + layer);
    }
  });
}

}  // namespace tensel
