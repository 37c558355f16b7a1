#include "backends/cuda/gpu.h"

#include <array>

#include "core/arithmetic.h"
#include "core/check.h"

namespace tensel::cuda {
namespace {

constexpr int kOldestArchitecture = 80;

/// A pool of our own, so that its settings touch no one else's.
class StreamOrderedAllocator final : public Allocator {
 public:
  explicit StreamOrderedAllocator(CUdevice device) {
    CUmemPoolProps properties{};
    properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, device};
    check(driver().cuMemPoolCreate(&pool_, &properties));
    cuuint64_t keeps_everything = ~cuuint64_t{0};
    check(driver().cuMemPoolSetAttribute(pool_, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                                         &keeps_everything));
  }

  void* allocate(size_t bytes) override {
    const ContextScope scope;
    CUdeviceptr address = 0;
    const auto try_once = [&] {
      return driver().cuMemAllocFromPoolAsync(&address, round_up(bytes, sizeof(uint32_t)), pool_,
                                              gpu().stream);
    };
    CUresult status = try_once();
    if (status == CUDA_ERROR_OUT_OF_MEMORY) {
      trim();
      status = try_once();
    }
    if (status == CUDA_ERROR_OUT_OF_MEMORY) {
      size_t free = 0;
      size_t total = 0;
      check(driver().cuMemGetInfo(&free, &total));
      fail<MemoryError>("cuda: out of memory for a block of {} bytes; the {} has {} of {} free",
                        bytes, gpu().name, free, total);
    }
    check(status);
    return reinterpret_cast<void*>(address);
  }

  /// It can fail only when the driver has shut down or the context is lost.
  void deallocate(void* memory, size_t /*bytes*/) noexcept override {
    const ContextScope scope;
    driver().cuMemFreeAsync(reinterpret_cast<CUdeviceptr>(memory), gpu().stream);
  }

  void trim() override {
    gpu().synchronize();
    check(driver().cuMemPoolTrimTo(pool_, 0));
  }

 private:
  CUmemoryPool pool_ = nullptr;
};

Gpu open_gpu() {
  check(driver().cuInit(0));
  CUdevice device = 0;
  check(driver().cuDeviceGet(&device, 0));
  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    check(driver().cuDeviceGetAttribute(&value, which, device));
    return value;
  };
  std::array<char, 256> name{};
  check(driver().cuDeviceGetName(name.data(), name.size(), device));
  Gpu result{name.data(),
             10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                 attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
             attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
             attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)};
  require<DeviceError>(result.architecture >= kOldestArchitecture,
                       "cuda: the GPU must have compute capability 8.0 or more, got {}.{} on {}",
                       result.architecture / 10, result.architecture % 10, result.name);
  nvrtc();  // Nothing runs without it, so its absence is best reported now.
  check(driver().cuDevicePrimaryCtxRetain(&result.context, device));
  const ContextScope scope(result.context);
  check(driver().cuStreamCreate(&result.stream, CU_STREAM_NON_BLOCKING));
  result.allocator = std::make_shared<StreamOrderedAllocator>(device);
  return result;
}

}  // namespace

const Gpu& gpu() {
  // Never destroyed: tensors may outlive every static object.
  static const auto* const opened = new Gpu(open_gpu());
  return *opened;
}

void Gpu::upload(const void* host, std::byte* device, size_t bytes) const {
  const ContextScope scope;
  check(driver().cuMemcpyHtoDAsync(reinterpret_cast<CUdeviceptr>(device), host, bytes, stream));
  // The driver has copied pageable memory by now, but reads page-locked memory later.
  CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  unsigned type = 0;
  void* answer = &type;
  check(
      driver().cuPointerGetAttributes(1, &attribute, &answer, reinterpret_cast<CUdeviceptr>(host)));
  if (type != 0) synchronize();
}

void Gpu::download(const std::byte* device, void* host, size_t bytes) const {
  const ContextScope scope;
  check(driver().cuMemcpyDtoHAsync(host, reinterpret_cast<CUdeviceptr>(device), bytes, stream));
  check(driver().cuStreamSynchronize(stream));
}

void Gpu::synchronize() const {
  const ContextScope scope;
  check(driver().cuStreamSynchronize(stream));
}

// A failure here fails the next call too, which reports it. So destructors may use a scope.
ContextScope::ContextScope(CUcontext context)
    : is_pushed_(driver().cuCtxPushCurrent(context) == CUDA_SUCCESS) {}

ContextScope::~ContextScope() {
  if (is_pushed_) driver().cuCtxPopCurrent(nullptr);
}

}  // namespace tensel::cuda
