#pragma once

#include <cstdint>
#include <string_view>

// A kernel cannot throw. It notes a bad value in its thread's record, and from then on that
// thread's kernels store nothing, until the host has looked at the record and thrown.

namespace tensel::cuda {

/// What a kernel passes on with a bad value, for the message.
struct FaultSite {
  enum class Kind : int64_t { Index, Class, Division };

  Kind kind;
  std::string_view operation = {};
  int64_t axis = 0;
  int64_t size = 0;
};

/// The device address of this thread's record.
uint64_t fault_record();

/// Says that work which can fault has been started.
void expect_faults();

/// If such work was started, waits for it and throws what the CPU's kernel would have.
void throw_any_fault();

}  // namespace tensel::cuda
