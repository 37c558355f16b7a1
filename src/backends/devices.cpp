#include <atomic>

#include "backends/backend.h"
#include "core/check.h"
#include "core/runtime.h"
#include "tensel/cuda.h"
#include "tensel/device.h"

namespace tensel {
namespace {

std::atomic<bool> allows_tf32 = false;

Backend& backend_named(std::string_view name) {
  if (name == "cpu") return cpu_backend();
  require<ValueError>(name == "cuda" || name == "cuda:0",
                      "device: the name must be 'cpu' or 'cuda', got '{}'", name);
#ifdef TENSEL_CUDA
  return cuda_backend();
#else
  fail<DeviceError>("cuda: this build has no CUDA backend; configure it with -DTENSEL_CUDA=ON");
#endif
}

}  // namespace

Device::Device() : backend_(&cpu_backend()) {}
Device::Device(std::string_view name) : backend_(&backend_named(name)) {}

std::string_view Device::name() const { return backend_->name(); }
std::string Device::description() const { return backend_->description(); }
void Device::synchronize() const { backend_->synchronize(); }

bool cuda::is_available() {
  try {
    backend_named("cuda");
    return true;
  } catch (const DeviceError&) {
    return false;
  }
}

void cuda::set_allow_tf32(bool allows) {
  if (allows_tf32.exchange(allows) != allows) invalidate_kernels();
}

bool cuda::allow_tf32() { return allows_tf32; }

void cuda::empty_cache() {
  if (is_available()) backend_named("cuda").allocator()->trim();
}

}  // namespace tensel
