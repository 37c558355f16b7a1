#include "compiler/executable.h"

#include <algorithm>
#include <chrono>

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
  memory_ = plan_memory(graph_);
  const auto first_readers = optimizes ? find_repeated_operands(graph_)
                                       : std::vector<std::optional<size_t>>(graph_.nodes.size());
  steps_.reserve(graph_.nodes.size());
  for (const Node& node : graph_.nodes) {
    const std::vector<Layout> inputs = layouts_of(node.inputs);
    const std::vector<Layout> outputs = layouts_of(node.outputs);
    KernelRequest request{node.primitive, inputs, outputs};
    Step step{nullptr, {}, inputs.size(), {}, {}};
    step.operands.reserve(inputs.size() + outputs.size());
    if (first_readers[steps_.size()]) request.stable_inputs = 1U << 1;
    for (const Access& input : node.inputs) {
      if (optimizes && graph_.buffers[input.buffer].is_stable)
        request.stable_inputs |= 1U << step.operands.size();
      step.operands.push_back({input.buffer, input.offset});
    }
    for (const Access& output : node.outputs)
      step.operands.push_back({output.buffer, output.offset});
    step.kernel = graph_.backend->prepare(request);
    step.packing = step.kernel->packing();

    scratch_bytes_ =
        std::max(scratch_bytes_, round_up(step.kernel->scratch_bytes(), Allocator::kAlignment));
    most_operands_ = std::max(most_operands_, step.operands.size());
    nanoseconds_ += expected_nanoseconds(request);
    steps_.push_back(std::move(step));
  }
  workspace_bytes_ = scratch_bytes_ + memory_.bytes;
  place_packed_inputs(first_readers);
  constexpr double kLongEnoughToCancel = 1e6;
  if (nanoseconds_ > kLongEnoughToCancel) cancellable_steps_ = count_cancellable_steps(graph_);
}

void Executable::place_packed_inputs(const std::vector<std::optional<size_t>>& first_readers) {
  // For each first reader, the latest step that packed its operand.
  std::vector<const Step*> packers(steps_.size());
  for (size_t index = 0; index < steps_.size(); ++index) {
    Step& step = steps_[index];
    const std::optional<size_t> first = first_readers[index];
    if (!first || !step.packing) continue;
    const Step*& packer = packers[*first];
    step.packs = packer == nullptr || packer->packing != step.packing;
    step.packed_at = step.packs ? workspace_bytes_ : packer->packed_at;
    if (!step.packs) continue;
    workspace_bytes_ += round_up(step.packing->bytes, Allocator::kAlignment);
    packer = &step;
  }
}

size_t Executable::own_bytes() const {
  constexpr size_t kNodeAndKernel = 4096;
  size_t bytes = steps_.size() * kNodeAndKernel + graph_.buffers.size() * sizeof(Buffer);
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
  if (!step.packing || step.packed_at) return;
  const Operand& input = step.operands[step.packing->input];
  Storage& storage = *workspace.storages_[input.buffer];
  std::shared_ptr<PackedCopy>& copy = workspace.packed_[index];
  if (copy != nullptr && copy->catch_up(storage, *step.kernel)) return;
  copy = nullptr;
  copy = packed_copy(storage, input.offset, *step.kernel, *step.packing);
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
  workspace.weights_version_ = version;
}

void Executable::run_step(size_t index, Workspace& workspace) const {
  if (index < cancellable_steps_) throw_if_cancelled();
  const Step& step = steps_[index];
  std::byte** pointers = workspace.pointers_.data();
  const size_t count = step.operands.size();
  for (size_t i = 0; i < count; ++i)
    pointers[i] = workspace.bases_[step.operands[i].buffer] + step.operands[i].offset;
  if (step.packing) {
    std::byte* packed = step.packed_at ? workspace.arena_ + *step.packed_at
                                       : workspace.packed_[index]->memory.data();
    if (step.packs) step.kernel->pack(pointers[step.packing->input], packed);
    pointers[step.packing->input] = packed;
  }
  step.kernel->run({{pointers, step.input_count},
                    {pointers + step.input_count, count - step.input_count},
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
  for (size_t index = first_step_; index < steps_.size(); ++index) {
    run_step(index, workspace);
    graph_.backend->synchronize();
    const Clock::time_point now = Clock::now();
    timings->seconds[index] +=
        std::chrono::duration<double>(now - std::exchange(last, now)).count();
  }
}

}  // namespace tensel
