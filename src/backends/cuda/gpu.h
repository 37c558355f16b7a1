#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "backends/cuda/libraries.h"
#include "tensel/allocator.h"

namespace tensel::cuda {

/// The first visible GPU. All threads share one stream, so memory is reused in the order in which
/// work was started.
struct Gpu {
  std::string name;
  /// The compute capability, as in 90.
  int architecture;
  int multiprocessors;
  /// The most that one block may have.
  int shared_bytes;
  CUcontext context;
  CUstream stream;
  std::shared_ptr<Allocator> allocator;

  void upload(const void* host, std::byte* device, size_t bytes) const;
  void download(const std::byte* device, void* host, size_t bytes) const;
  void synchronize() const;
};

/// Throws a DeviceError that says why, if there is none to use.
const Gpu& gpu();

/// Makes the GPU's context current for a scope, and then gives the thread its own back.
class ContextScope {
 public:
  explicit ContextScope(CUcontext context = gpu().context);
  ~ContextScope();
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  bool is_pushed_;
};

}  // namespace tensel::cuda
