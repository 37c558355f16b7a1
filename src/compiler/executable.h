#pragma once

#include <list>
#include <memory>
#include <vector>

#include "backends/backend.h"
#include "compiler/arena.h"
#include "compiler/banded_chain.h"
#include "compiler/memory_plan.h"
#include "compiler/packed_weights.h"
#include "compiler/random_use.h"
#include "primitives/graph.h"

namespace tensel {

/// A graph with its kernels prepared and its arena laid out. It is immutable; all that a run
/// changes is in a Workspace and an Arena.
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

    /// That of the latest run: the scratch that all kernels share, the temporaries, and what is
    /// packed on each run.
    std::byte* arena_ = nullptr;
    /// This call's copy of the generator's state, if the graph uses it.
    Memory random_state_;
    std::vector<std::byte*> bases_;
    std::vector<Storage*> storages_;
    std::vector<std::byte*> pointers_;
    /// One for each step.
    std::vector<std::shared_ptr<PackedCopy>> packed_;
    /// For each chain.
    std::vector<BandedChain::Weights> chain_weights_;
    std::vector<std::shared_ptr<Storage>> derived_;
    /// The sum of the stable buffers' versions when the derived and packed values were made.
    std::optional<uint64_t> weights_version_;
  };

  Executable(Graph graph, bool optimizes);

  /// With a warm workspace, allocates nothing and takes no lock.
  void run(Workspace& workspace, Arena& arena, const RandomUse& random) const;

  const Graph& graph() const { return graph_; }
  const std::vector<BandedChain>& chains() const { return chains_; }
  size_t arena_bytes() const { return memory_.bytes; }
  /// Roughly what it holds, apart from its workspaces.
  size_t own_bytes() const;

 private:
  struct Operand {
    BufferId buffer;
    int64_t offset;
  };
  /// Steps that ask for the same kernel share it, which keeps an unrolled loop in the cache.
  struct Prepared {
    std::unique_ptr<Kernel> kernel;
    std::optional<Packing> packing;
    double nanoseconds;
  };
  struct Step {
    /// Null within a chain, whose first step runs all of it.
    const Prepared* prepared;
    /// In `operands_`: the inputs, then the outputs.
    size_t first_operand;
    size_t input_count;
    size_t output_count;
    /// Where the packed input lies in the arena if it is not stable, and whether this step makes
    /// it.
    std::optional<size_t> packed_at = {};
    bool packs = false;
    const BandedChain* chain = nullptr;
  };

  void prepare_steps(bool optimizes);
  /// Returns the nodes as they run, each chain being one.
  std::vector<const Node*> prepare_chains(bool optimizes);
  void place_packed_inputs(const std::vector<std::optional<size_t>>& first_readers);
  void move_into(Arena& arena, Workspace& workspace) const;
  void refresh_weights(Workspace& workspace) const;
  void refresh_packed_input(size_t index, Workspace& workspace) const;
  void run_step(
      size_t index, Workspace& workspace, FunctionRef<void(size_t)> on_layer = [](size_t) {}) const;
  void run_steps(Workspace& workspace) const;

  Graph graph_;
  MemoryPlan memory_;
  std::list<Prepared> kernels_;
  std::vector<BandedChain> chains_;
  /// One for each node.
  std::vector<Step> steps_;
  std::vector<Operand> operands_;
  /// The steps that derive values from weights come first.
  size_t first_step_ = 0;
  /// A run may be cancelled before each of the steps up to here.
  size_t cancellable_steps_ = 0;
  std::vector<BufferId> weights_;
  size_t scratch_bytes_ = 0;
  size_t workspace_bytes_ = 0;
  size_t most_operands_ = 0;
  double nanoseconds_ = 0;
};

}  // namespace tensel
