#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "core/memory.h"

namespace tensel {

class Backend;
class Tracer;
struct PackedCopies;

/// The memory that a tensor and its views share.
struct Storage {
  Backend* backend = nullptr;
  /// Null while `tracer` is set.
  std::byte* data = nullptr;
  size_t bytes = 0;
  /// One of these keeps `data` alive, unless it is a caller's buffer with no owner.
  Memory memory;
  std::shared_ptr<const void> owner;

  /// Counts the writes, so that autodiff and packed copies notice them.
  std::atomic<uint64_t> version = 0;
  /// Code outside Tensel holds a writable pointer, so `version` may miss writes.
  std::atomic<bool> is_exposed = false;
  bool is_read_only = false;
  /// A literal that no user can reach: plans may fold it.
  bool is_constant = false;

  /// The trace whose plan will compute this memory, and its buffer there.
  const Tracer* tracer = nullptr;
  int32_t buffer = 0;

  /// Rearranged copies that plans share; the compiler manages them.
  std::shared_ptr<PackedCopies> packed;

  void mark_written() {
    version.store(version.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  }
};

}  // namespace tensel
