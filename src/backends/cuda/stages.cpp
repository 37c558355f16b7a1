#include "backends/cuda/stages.h"

#include "backends/cuda/faults.h"
#include "backends/cuda/gpu.h"

namespace tensel::cuda {
namespace {

constexpr size_t kWorkspaceAlignment = 256;

}  // namespace

void Stages::add(Routine routine) {
  if (routine.grid.blocks == 0) return;
  can_fault_ = can_fault_ || routine.can_fault;
  stages_.emplace_back(std::move(routine));
}

Operand Stages::temporary(const Layout& layout) {
  const Operand result{Operand::Place::Scratch, scratch_bytes_, layout};
  scratch_bytes_ += round_up<size_t>(extent(layout).size(), Allocator::kAlignment);
  return result;
}

Operand Stages::workspace(size_t bytes) {
  return temporary(contiguous_layout(uint8, {static_cast<int64_t>(bytes + kWorkspaceAlignment)}));
}

void* workspace_address(const Operand& workspace, const Launch& launch) {
  std::byte* const start = workspace.address(launch);
  const auto address = reinterpret_cast<size_t>(start);
  return start + (round_up(address, kWorkspaceAlignment) - address);
}

void Stages::run(const Launch& launch) const {
  // An earlier plan's fault would silently stop this kernel too.
  throw_any_fault();
  const ContextScope scope;
  std::vector<uint64_t> words;
  for (const Stage& stage : stages_) {
    if (const auto* call = std::get_if<LibraryCall>(&stage)) {
      (*call)(launch, gpu().stream);
      continue;
    }
    const auto& routine = std::get<Routine>(stage);
    const Grid& grid = routine.grid;
    CUfunction function = routine.bind(launch, words);
    void* arguments = words.data();
    check(driver().cuLaunchKernel(function, grid.blocks, grid.splits, 1, grid.threads, 1, 1,
                                  grid.shared_bytes, gpu().stream, &arguments, nullptr));
    if (routine.can_fault) expect_faults();
  }
  throw_any_fault();
}

}  // namespace tensel::cuda
