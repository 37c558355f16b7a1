#include "compiler/packed_weights.h"

#include <mutex>
#include <vector>

namespace tensel {

/// Weak, so that a copy lives only as long as a plan uses it.
struct PackedCopies {
  std::vector<std::weak_ptr<const PackedCopy>> copies;
};

std::shared_ptr<const PackedCopy> packed_copy(Storage& storage, int64_t offset,
                                              const Kernel& kernel, const Packing& packing) {
  static std::mutex mutex;
  const uint64_t version = storage.version;
  {
    const std::lock_guard lock(mutex);
    if (storage.packed == nullptr) storage.packed = std::make_shared<PackedCopies>();
    std::erase_if(storage.packed->copies, [](const auto& copy) { return copy.expired(); });
    for (const auto& candidate : storage.packed->copies) {
      std::shared_ptr<const PackedCopy> copy = candidate.lock();
      if (copy && copy->offset == offset && copy->format == packing.format &&
          copy->version == version)
        return copy;
    }
  }
  auto copy = std::make_shared<PackedCopy>(PackedCopy{
      offset, packing.format, version, Memory(storage.backend->allocator(), packing.bytes)});
  kernel.pack(storage.data + offset, copy->memory.data());
  const std::lock_guard lock(mutex);
  storage.packed->copies.push_back(copy);
  return copy;
}

}  // namespace tensel
