#include "backends/cuda/faults.h"

#include <bit>
#include <utility>

#include "backends/cuda/device/fault_record.cuh"
#include "backends/cuda/gpu.h"
#include "backends/kernel_errors.h"
#include "core/memory.h"

namespace tensel::cuda {
namespace {

// Destructors of static objects may run operations after the main thread's locals are gone. They
// then start another record, which the end of the process frees.
constinit thread_local Memory* thread_record = nullptr;
constinit thread_local bool is_fault_possible = false;

void clear_record(const Memory& memory) {
  const FaultRecord blank{};
  gpu().upload(&blank, memory.data(), sizeof blank);
}

}  // namespace

uint64_t fault_record() {
  if (thread_record == nullptr) {
    thread_local const struct Cleanup {
      ~Cleanup() { delete std::exchange(thread_record, nullptr); }
    } cleanup;
    Memory memory(gpu().allocator, sizeof(FaultRecord));
    clear_record(memory);
    thread_record = new Memory(std::move(memory));
  }
  return reinterpret_cast<uint64_t>(thread_record->data());
}

void expect_faults() { is_fault_possible = true; }

void throw_any_fault() {
  if (!std::exchange(is_fault_possible, false) || thread_record == nullptr) return;
  FaultRecord record{};
  gpu().download(thread_record->data(), &record, sizeof record);
  if (record.is_set == 0) return;
  clear_record(*thread_record);
  const auto site = std::bit_cast<FaultSite>(record.description);
  switch (site.kind) {
    case FaultSite::Kind::Index:
      throw_bad_index(site.operation, record.value, site.axis, site.size);
    case FaultSite::Kind::Class: throw_bad_class(record.value, site.size);
    case FaultSite::Kind::Division: throw_division_by_zero(record.value);
  }
}

}  // namespace tensel::cuda
