#pragma once

#include <functional>
#include <variant>
#include <vector>

#include "backends/cuda/routine.h"

namespace tensel::cuda {

/// Starts a library's kernels on the stream, which may be capturing.
using LibraryCall = std::function<void(const Launch&, CUstream)>;

/// A primitive as the GPU runs it: one stage after another.
class Stages final : public Kernel {
 public:
  using Stage = std::variant<Routine, LibraryCall>;

  void add(Routine routine);
  void add(LibraryCall call) { stages_.emplace_back(std::move(call)); }

  /// A dense array in the scratch memory.
  Operand temporary(const Layout& layout);
  /// Scratch memory for a library. Pass it to `workspace_address`.
  Operand workspace(size_t bytes);

  const std::vector<Stage>& stages() const { return stages_; }
  bool can_fault() const { return can_fault_; }

  /// Throws at once for a bad value, as the CPU's kernels do, and so waits if there can be one.
  void run(const Launch& launch) const override;
  size_t scratch_bytes() const override { return scratch_bytes_; }

 private:
  std::vector<Stage> stages_;
  size_t scratch_bytes_ = 0;
  bool can_fault_ = false;
};

/// Aligned as the libraries want it.
void* workspace_address(const Operand& workspace, const Launch& launch);

}  // namespace tensel::cuda
