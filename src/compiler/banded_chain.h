#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "compiler/bands.h"
#include "compiler/packed_weights.h"
#include "tensel/function_ref.h"

namespace tensel {

/// The kernels of a Chain. Threads share its bands, and each keeps what lies between the layers in
/// its own part of the scratch memory.
class BandedChain {
 public:
  /// One for each kernel.
  using Weights = std::vector<std::shared_ptr<PackedCopy>>;

  BandedChain(const Graph& graph, const Chain& chain);

  const Chain& chain() const { return chain_; }
  /// What it reads and writes outside itself, all the while it runs. It counts as a convolution,
  /// whose result takes over no operand's place.
  const Node& outline() const { return outline_; }
  size_t scratch_bytes() const { return thread_bytes_ * threads_; }
  int64_t bands() const { return bands_; }
  size_t kernel_count() const { return kernels_.size(); }

  /// `storages` and `bases` are by buffer.
  void refresh(Weights& weights, std::span<Storage* const> storages) const;
  /// The calling thread tells `on_layer` of each node of the graph that it has done a band of.
  void run(std::span<std::byte* const> bases, const Weights& weights, std::byte* scratch,
           FunctionRef<void(size_t)> on_layer) const;

 private:
  struct Operand {
    /// None for a place in the thread's own memory.
    std::optional<BufferId> buffer;
    int64_t offset;
    /// To the next images.
    int64_t step;
  };
  struct Prepared {
    /// Of the first part that needs it.
    Node node;
    std::unique_ptr<Kernel> kernel;
    std::optional<Packing> packing;
  };
  struct Call {
    size_t kernel;
    /// The inputs, then the output.
    std::vector<Operand> operands;
  };

  void add_part(const Graph& graph, std::vector<Node> nodes, std::span<const int64_t> places);
  size_t kernel_for(const Graph& graph, const Node& node, size_t layer);

  Chain chain_;
  Node outline_;
  std::vector<Prepared> kernels_;
  /// For each part, one for each layer.
  std::vector<Call> calls_;
  int64_t bands_;
  int threads_;
  /// In a thread's memory, the kernels' scratch follows what lies between the layers.
  size_t scratch_at_ = 0;
  size_t thread_bytes_ = 0;
};

}  // namespace tensel
