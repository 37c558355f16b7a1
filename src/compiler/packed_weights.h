#pragma once

#include <memory>

#include "backends/backend.h"
#include "core/storage.h"

namespace tensel {

/// A kernel's packed copy of an input, as of one version of its storage.
struct PackedCopy {
  int64_t offset;
  Dims format;
  uint64_t version;
  Memory memory;
};

/// A current copy of the input at `offset`: one that another plan holds, or else a new one.
std::shared_ptr<const PackedCopy> packed_copy(Storage& storage, int64_t offset,
                                              const Kernel& kernel, const Packing& packing);

}  // namespace tensel
