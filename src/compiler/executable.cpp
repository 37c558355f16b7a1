#include "compiler/executable.h"

#include <algorithm>
#include <chrono>
#include <unordered_map>

#include "compiler/passes/passes.h"
#include "compiler/profiler.h"
#include "compiler/repeated_operands.h"
#include "core/float_mode.h"
#include "core/runtime.h"
#include "ops/random.h"
#include "ops/tensor_impl.h"
#include "tensel/cancel.h"

namespace tensel {
namespace {

/// Lets go of the constants that the passes left unread.
void release_unused_constants(Graph& graph) {
  std::vector<bool> is_read(graph.buffers.size());
  for (const Node& node : graph.nodes) {
    for (const Access& input : node.inputs) is_read[input.buffer] = true;
  }
  for (size_t buffer = 0; buffer < is_read.size(); ++buffer) {
    if (!is_read[buffer]) graph.buffers[buffer].constant = nullptr;
  }
}

/// Returns how many there are.
size_t move_derivations_first(Graph& graph) {
  if (std::ranges::none_of(graph.nodes, [&](const Node& node) { return graph.derives(node); }))
    return 0;
  std::vector<Node> sorted;
  sorted.reserve(graph.nodes.size());
  std::vector<Node*> rest;
  for (Node& node : graph.nodes)
    graph.derives(node) ? sorted.push_back(std::move(node)) : rest.push_back(&node);
  const size_t count = sorted.size();
  for (Node* node : rest) sorted.push_back(std::move(*node));
  graph.nodes = std::move(sorted);
  return count;
}

/// Those up to the first that writes outside the plan, so that no update is left half done.
size_t count_cancellable_steps(const Graph& graph) {
  const auto is_external = [&](const Access& output) {
    return graph.is(output.buffer, Buffer::Kind::External);
  };
  size_t count = 0;
  for (const Node& node : graph.nodes) {
    ++count;
    if (std::ranges::any_of(node.outputs, is_external)) break;
  }
  return count;
}

/// All that decides a node's kernel.
struct Demand {
  const Node& node;
  uint32_t stable_inputs;

  bool operator==(const Demand& other) const {
    const auto same = [](const std::vector<Access>& a, const std::vector<Access>& b) {
      return std::ranges::equal(a, b, {}, &Access::layout, &Access::layout);
    };
    return stable_inputs == other.stable_inputs && same(node.inputs, other.node.inputs) &&
           same(node.outputs, other.node.outputs) &&
           same_primitive(node.primitive, other.node.primitive);
  }

  struct Hash {
    size_t operator()(const Demand& demand) const {
      uint64_t hash = 0;
      mix_hash(hash, demand.node.primitive);
      for (const Access& input : demand.node.inputs) mix_hash(hash, input.layout);
      return hash;
    }
  };
};

}  // namespace

Executable::Executable(Graph graph, bool optimizes) : graph_(std::move(graph)) {
  // Folding constants runs kernels.
  const KernelFloatMode float_mode;
  if (optimizes) optimize(graph_);
  release_unused_constants(graph_);
  first_step_ = move_derivations_first(graph_);
  for (BufferId id = 0; id < std::ssize(graph_.buffers); ++id) {
    if (optimizes && graph_.buffers[id].is_stable && graph_.is(id, Buffer::Kind::External))
      weights_.push_back(id);
  }
  steps_.resize(graph_.nodes.size());
  memory_ = plan_memory(graph_, prepare_chains(optimizes));
  prepare_steps(optimizes);
  constexpr double kLongEnoughToCancel = 1e6;
  if (nanoseconds_ > kLongEnoughToCancel) cancellable_steps_ = count_cancellable_steps(graph_);
}

std::vector<const Node*> Executable::prepare_chains(bool optimizes) {
  for (const Chain& chain : optimizes ? find_chains(graph_) : std::vector<Chain>())
    chains_.emplace_back(graph_, chain);
  for (const BandedChain& banded : chains_) {
    scratch_bytes_ = std::max(scratch_bytes_, banded.scratch_bytes());
    for (Step& step : std::span(steps_).subspan(banded.chain().first, banded.chain().length))
      step.chain = &banded;
  }
  std::vector<const Node*> nodes;
  for (size_t index = 0; index < steps_.size(); ++index) {
    const BandedChain* banded = steps_[index].chain;
    if (banded == nullptr) nodes.push_back(&graph_.nodes[index]);
    if (banded != nullptr && banded->chain().first == index) nodes.push_back(&banded->outline());
  }
  return nodes;
}

void Executable::prepare_steps(bool optimizes) {
  const auto first_readers = optimizes ? find_repeated_operands(graph_)
                                       : std::vector<std::optional<size_t>>(graph_.nodes.size());
  std::unordered_map<Demand, const Prepared*, Demand::Hash> known;
  for (size_t index = 0; index < steps_.size(); ++index) {
    const Node& node = graph_.nodes[index];
    if (steps_[index].chain != nullptr) {
      nanoseconds_ +=
          expected_nanoseconds({node.primitive, layouts_of(node.inputs), layouts_of(node.outputs)});
      continue;
    }
    Demand demand{node, first_readers[index] ? 1U << 1 : 0};
    for (size_t i = 0; optimizes && i < node.inputs.size(); ++i) {
      if (graph_.buffers[node.inputs[i].buffer].is_stable) demand.stable_inputs |= 1U << i;
    }
    const Prepared*& prepared = known[demand];
    if (prepared == nullptr) {
      const std::vector<Layout> inputs = layouts_of(node.inputs);
      const std::vector<Layout> outputs = layouts_of(node.outputs);
      const KernelRequest request{node.primitive, inputs, outputs, demand.stable_inputs};
      std::unique_ptr<Kernel> kernel = graph_.backend->prepare(request);
      scratch_bytes_ =
          std::max(scratch_bytes_, round_up(kernel->scratch_bytes(), Allocator::kAlignment));
      const std::optional<Packing> packing = kernel->packing();
      prepared = &kernels_.emplace_back(
          Prepared{std::move(kernel), packing, expected_nanoseconds(request)});
    }
    steps_[index] = {prepared, operands_.size(), node.inputs.size(), node.outputs.size()};
    for (const std::vector<Access>* accesses : {&node.inputs, &node.outputs}) {
      for (const Access& access : *accesses) operands_.push_back({access.buffer, access.offset});
    }
    most_operands_ = std::max(most_operands_, node.inputs.size() + node.outputs.size());
    nanoseconds_ += prepared->nanoseconds;
  }
  workspace_bytes_ = scratch_bytes_ + memory_.bytes;
  place_packed_inputs(first_readers);
}

void Executable::place_packed_inputs(const std::vector<std::optional<size_t>>& first_readers) {
  // For each first reader, the latest step that packed its operand.
  std::vector<const Step*> packers(steps_.size());
  for (size_t index = 0; index < steps_.size(); ++index) {
    Step& step = steps_[index];
    const std::optional<size_t> first = first_readers[index];
    if (!first) continue;
    const std::optional<Packing>& packing = step.prepared->packing;
    if (!packing) continue;
    const Step*& packer = packers[*first];
    step.packs = packer == nullptr || packer->prepared->packing != packing;
    step.packed_at = step.packs ? workspace_bytes_ : packer->packed_at;
    if (!step.packs) continue;
    workspace_bytes_ += round_up(packing->bytes, Allocator::kAlignment);
    packer = &step;
  }
}

size_t Executable::own_bytes() const {
  constexpr size_t kKernelBytes = 3000;
  size_t bytes = kernels_.size() * kKernelBytes +
                 steps_.size() * (sizeof(Node) + sizeof(prim::Region)) +
                 operands_.size() * sizeof(Access) + graph_.buffers.size() * sizeof(Buffer);
  for (const BandedChain& chain : chains_) bytes += chain.kernel_count() * kKernelBytes;
  for (const Buffer& buffer : graph_.buffers) {
    if (buffer.constant.use_count() == 1) bytes += buffer.bytes;
  }
  return bytes;
}

Executable::Workspace::Workspace(const Executable& executable)
    : bases_(executable.graph_.buffers.size()),
      storages_(bases_.size()),
      pointers_(executable.most_operands_),
      packed_(executable.steps_.size()) {
  for (BufferId id = 0; id < std::ssize(bases_); ++id) {
    const Buffer& buffer = executable.graph_.buffers[id];
    if (buffer.constant != nullptr) bind(id, *buffer.constant);
  }
  for (const BandedChain& chain : executable.chains_)
    chain_weights_.emplace_back(chain.kernel_count());
  for (const Node& node : std::span(executable.graph_.nodes).first(executable.first_step_)) {
    for (const Access& output : node.outputs) {
      if (storages_[output.buffer] != nullptr) continue;
      bind(output.buffer,
           *derived_.emplace_back(allocate_storage(
               *executable.graph_.backend, executable.graph_.buffers[output.buffer].bytes)));
    }
  }
}

void Executable::move_into(Arena& arena, Workspace& workspace) const {
  std::byte* start = arena.reserve(*graph_.backend, workspace_bytes_);
  if (std::exchange(workspace.arena_, start) == start) return;
  for (BufferId id = 0; id < std::ssize(graph_.buffers); ++id) {
    if (graph_.is(id, Buffer::Kind::Temporary))
      workspace.bases_[id] = start + scratch_bytes_ + memory_.offsets[id];
  }
}

void Executable::refresh_packed_input(size_t index, Workspace& workspace) const {
  const Step& step = steps_[index];
  if (step.prepared == nullptr) return;
  const auto& [kernel, packing, _] = *step.prepared;
  if (!packing || step.packed_at) return;
  const Operand& input = operands_[step.first_operand + packing->input];
  refresh_packed_copy(workspace.packed_[index], *workspace.storages_[input.buffer], input.offset,
                      *kernel, *packing);
}

void Executable::refresh_weights(Workspace& workspace) const {
  uint64_t version = 0;
  for (const BufferId weight : weights_) version += workspace.storages_[weight]->version;
  if (workspace.weights_version_ == version) return;
  for (const std::shared_ptr<Storage>& derived : workspace.derived_) derived->mark_written();
  for (size_t index = 0; index < steps_.size(); ++index) {
    refresh_packed_input(index, workspace);
    if (index < first_step_) run_step(index, workspace);
  }
  for (size_t i = 0; i < chains_.size(); ++i)
    chains_[i].refresh(workspace.chain_weights_[i], workspace.storages_);
  workspace.weights_version_ = version;
}

void Executable::run_step(size_t index, Workspace& workspace,
                          FunctionRef<void(size_t)> on_layer) const {
  if (index < cancellable_steps_) throw_if_cancelled();
  const Step& step = steps_[index];
  if (step.chain != nullptr) {
    if (step.chain->chain().first != index) return;
    return step.chain->run(workspace.bases_, workspace.chain_weights_[step.chain - chains_.data()],
                           workspace.arena_, on_layer);
  }
  std::byte** pointers = workspace.pointers_.data();
  const auto& [kernel, packing, _] = *step.prepared;
  const Operand* operands = operands_.data() + step.first_operand;
  for (size_t i = 0; i < step.input_count + step.output_count; ++i)
    pointers[i] = workspace.bases_[operands[i].buffer] + operands[i].offset;
  if (packing) {
    std::byte* packed = step.packed_at ? workspace.arena_ + *step.packed_at
                                       : workspace.packed_[index]->memory.data();
    if (step.packs) kernel->pack(pointers[packing->input], packed);
    pointers[packing->input] = packed;
  }
  kernel->run({{pointers, step.input_count},
               {pointers + step.input_count, step.output_count},
               workspace.arena_});
}

void Executable::run(Workspace& workspace, Arena& arena, const RandomUse& random) const {
  move_into(arena, workspace);
  Memory& state = workspace.random_state_;
  if (random.buffer >= 0) {
    if (state.data() == nullptr) state = Memory(graph_.backend->allocator(), sizeof(RandomState));
    const RandomState first = reserve_draws(random.is_set ? 0 : random.draws);
    graph_.backend->upload(first.data(), state.data(), sizeof first);
    workspace.bases_[random.buffer] = state.data();
  }
  const LongWorkScope scope(nanoseconds_);
  const KernelFloatMode float_mode;
  refresh_weights(workspace);
  run_steps(workspace);
  if (random.is_set) {
    RandomState last{};
    graph_.backend->download(state.data(), last.data(), sizeof last);
    set_random_state(last);
  }
}

void Executable::run_steps(Workspace& workspace) const {
  Timings* timings = timings_for(*this);
  if (timings == nullptr) {
    for (size_t index = first_step_; index < steps_.size(); ++index) run_step(index, workspace);
    return;
  }
  using Clock = std::chrono::steady_clock;
  ++timings->calls;
  Clock::time_point last = Clock::now();
  const auto charge = [&](size_t index) {
    const Clock::time_point now = Clock::now();
    timings->seconds[index] +=
        std::chrono::duration<double>(now - std::exchange(last, now)).count();
  };
  for (size_t index = first_step_; index < steps_.size(); ++index) {
    run_step(index, workspace, charge);
    graph_.backend->synchronize();
    charge(index);
  }
}

}  // namespace tensel
