#pragma once

#include <memory>
#include <vector>

#include "backends/backend.h"
#include "compiler/memory_plan.h"
#include "compiler/packed_weights.h"
#include "compiler/random_use.h"
#include "primitives/graph.h"

namespace tensel {

/// A graph with its kernels prepared and its arena laid out. It is immutable; all that a run
/// changes is in a Workspace.
class Executable : public std::enable_shared_from_this<Executable> {
 public:
  class Workspace {
   public:
    explicit Workspace(const Executable& executable);

    /// Each external and result buffer is bound before a run. `offset` is where it starts.
    void bind(BufferId buffer, Storage& storage, int64_t offset = 0) {
      storages_[buffer] = &storage;
      bases_[buffer] = storage.data + offset;
    }

   private:
    friend class Executable;

    /// The temporaries and the kernels' scratch.
    Memory arena_;
    /// This call's copy of the generator's state, if the graph uses it.
    Memory random_state_;
    std::vector<std::byte*> bases_;
    std::vector<Storage*> storages_;
    /// The operands of one step at a time, or on an accelerator those of all.
    std::vector<std::byte*> pointers_;
    /// One for each step.
    std::vector<std::shared_ptr<PackedCopy>> packed_;
    std::vector<std::shared_ptr<Storage>> derived_;
    /// The sum of the stable buffers' versions when the derived and packed values were made.
    std::optional<uint64_t> weights_version_;
    /// On an accelerator, from the second run on: one run would not repay the recording.
    bool has_run_ = false;
    std::vector<ReplayStep> replay_steps_;
    std::unique_ptr<Replay> replay_;
  };

  Executable(Graph graph, bool optimizes);

  /// With a warm workspace, allocates nothing and takes no lock.
  void run(Workspace& workspace, const RandomUse& random) const;

  const Graph& graph() const { return graph_; }
  size_t arena_bytes() const { return memory_.bytes - memory_.shared_scratch; }

 private:
  struct Operand {
    BufferId buffer;
    int64_t offset;
  };
  struct Step {
    std::unique_ptr<Kernel> kernel;
    /// Inputs, then outputs.
    std::vector<Operand> operands;
    size_t input_count;
    /// Where its operands start among a workspace's pointers.
    size_t first_pointer;
    std::optional<Packing> packing;
  };

  void refresh_weights(Workspace& workspace) const;
  void refresh_packed_input(size_t index, Workspace& workspace) const;
  Launch launch_of(size_t index, Workspace& workspace) const;
  void replay_steps(Workspace& workspace) const;
  void run_step(size_t index, Workspace& workspace) const;
  void run_steps(Workspace& workspace) const;

  Graph graph_;
  MemoryPlan memory_;
  std::vector<Step> steps_;
  /// The steps that derive values from weights come first.
  size_t first_step_ = 0;
  /// A run may be cancelled before each of the steps up to here.
  size_t cancellable_steps_ = 0;
  std::vector<BufferId> weights_;
  /// On an accelerator, for each step from the first on.
  std::vector<std::vector<size_t>> dependencies_;
  size_t pointer_count_ = 0;
  double nanoseconds_ = 0;
};

}  // namespace tensel
