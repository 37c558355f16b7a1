#include "compiler/packed_weights.h"

#include <vector>

#include "core/locks.h"

namespace tensel {

/// Weak, so that a copy lives only as long as a plan uses it.
struct PackedCopies {
  std::vector<std::weak_ptr<PackedCopy>> copies;
};

bool PackedCopy::catch_up(const Storage& storage, const Kernel& kernel) {
  const uint64_t wanted = storage.version;
  uint64_t held = version;
  if (held == wanted) return true;
  // No run is reading the old version, since none may overlap the write that outdated it.
  if (held == kPacking || !version.compare_exchange_strong(held, kPacking)) return false;
  kernel.pack(storage.data + offset, memory.data());
  version = wanted;
  return true;
}

void refresh_packed_copy(std::shared_ptr<PackedCopy>& held, Storage& storage, int64_t offset,
                         const Kernel& kernel, const Packing& packing) {
  if (held != nullptr && held->catch_up(storage, kernel)) return;
  held = nullptr;
  // Returns a current copy if there is one, and else shares `fresh`.
  const auto find_or_share = [&](const std::shared_ptr<PackedCopy>& fresh) {
    const std::lock_guard lock(cache_lock(&storage));
    if (storage.packed == nullptr) storage.packed = std::make_shared<PackedCopies>();
    std::erase_if(storage.packed->copies, [](const auto& copy) { return copy.expired(); });
    for (const auto& candidate : storage.packed->copies) {
      std::shared_ptr<PackedCopy> copy = candidate.lock();
      if (copy && copy->version == storage.version && copy->offset == offset &&
          copy->format == packing.format)
        return copy;
    }
    if (fresh != nullptr) storage.packed->copies.push_back(fresh);
    return fresh;
  };
  held = find_or_share(nullptr);
  if (held != nullptr) return;
  const auto fresh = std::make_shared<PackedCopy>();
  fresh->offset = offset;
  fresh->format = packing.format;
  fresh->memory = Memory(storage.backend->allocator(), packing.bytes);
  fresh->catch_up(storage, kernel);
  // Threads that started together all end up with the copy of the first.
  held = find_or_share(fresh);
}

}  // namespace tensel
