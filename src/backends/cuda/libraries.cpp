#include "backends/cuda/libraries.h"

#include <dlfcn.h>

#include "core/check.h"

namespace tensel::cuda {
namespace {

/// It stays open, since the GPU may be in use until the process ends.
class SharedLibrary {
 public:
  SharedLibrary(std::string_view title, std::string_view stem, int major)
      : title_(title), handle_(dlopen(fmt::format("{}.so.{}", stem, major).c_str(), RTLD_LAZY)) {
    if (handle_ == nullptr) fail<DeviceError>("cuda: {} cannot be loaded: {}", title, dlerror());
  }

  template <class Function>
  void find(const char* name, Function& function) const {
    function = reinterpret_cast<Function>(dlsym(handle_, name));
    require<DeviceError>(function != nullptr, "cuda: {} is too old for CUDA {}: it lacks {}",
                         title_, CUDA_VERSION / 1000, name);
  }

 private:
  std::string_view title_;
  void* handle_;
};

[[noreturn]] void throw_status(std::string_view library, const char* text, bool lacks_memory,
                               const std::source_location& where) {
  const std::string_view path = where.file_name();
  const std::string message = fmt::format("cuda: {} reports \"{}\" (at {}:{})", library, text,
                                          path.substr(path.rfind('/') + 1), where.line());
  if (lacks_memory) throw MemoryError(message);
  throw DeviceError(message);
}

}  // namespace

// A name may be a macro for its current version, and is expanded before it is quoted.
#define TENSEL_QUOTE(name) #name
#define TENSEL_FIND(function) library.find(TENSEL_QUOTE(function), found.function);
#define TENSEL_TABLE(Table, FUNCTIONS, ...)   \
  static const Table table = [] {             \
    const SharedLibrary library(__VA_ARGS__); \
    Table found{};                            \
    FUNCTIONS(TENSEL_FIND)                    \
    return found;                             \
  }();                                        \
  return table

const Driver& driver() {
  TENSEL_TABLE(Driver, TENSEL_DRIVER_FUNCTIONS, "NVIDIA's driver", "libcuda", 1);
}
const Nvrtc& nvrtc() {
  TENSEL_TABLE(Nvrtc, TENSEL_NVRTC_FUNCTIONS, "NVRTC", "libnvrtc", CUDA_VERSION / 1000);
}
const Blas& blas() {
  TENSEL_TABLE(Blas, TENSEL_BLAS_FUNCTIONS, "cuBLASLt", "libcublasLt", CUBLAS_VER_MAJOR);
}
const Dnn& dnn() { TENSEL_TABLE(Dnn, TENSEL_DNN_FUNCTIONS, "cuDNN", "libcudnn", CUDNN_MAJOR); }

void check(CUresult status, std::source_location where) {
  if (status == CUDA_SUCCESS) return;
  const char* text = nullptr;
  driver().cuGetErrorString(status, &text);
  throw_status("NVIDIA's driver", text != nullptr ? text : "unknown error",
               status == CUDA_ERROR_OUT_OF_MEMORY, where);
}

void check(nvrtcResult status, std::source_location where) {
  if (status == NVRTC_SUCCESS) return;
  throw_status("NVRTC", nvrtc().nvrtcGetErrorString(status), status == NVRTC_ERROR_OUT_OF_MEMORY,
               where);
}

void check(cublasStatus_t status, std::source_location where) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw_status("cuBLASLt", blas().cublasLtGetStatusString(status),
               status == CUBLAS_STATUS_ALLOC_FAILED, where);
}

void check(cudnnStatus_t status, std::source_location where) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  throw_status("cuDNN", dnn().cudnnGetErrorString(status),
               status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED, where);
}

}  // namespace tensel::cuda
