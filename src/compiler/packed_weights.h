#pragma once

#include <atomic>
#include <memory>

#include "backends/backend.h"
#include "core/storage.h"

namespace tensel {

/// A kernel's packed copy of an input, as of one version of its storage.
struct PackedCopy {
  /// Packs the current version over the old one, with no lock. False if another thread is at it.
  bool catch_up(const Storage& storage, const Kernel& kernel);

  static constexpr uint64_t kPacking = UINT64_MAX;
  static constexpr uint64_t kEmpty = kPacking - 1;

  int64_t offset = 0;
  Dims format;
  std::atomic<uint64_t> version = kEmpty;
  Memory memory;
};

/// Makes `held` a current one of the input at `offset`: itself, one that another plan holds, or
/// else a new one.
void refresh_packed_copy(std::shared_ptr<PackedCopy>& held, Storage& storage, int64_t offset,
                         const Kernel& kernel, const Packing& packing);

}  // namespace tensel
