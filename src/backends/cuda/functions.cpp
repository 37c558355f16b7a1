#include "backends/cuda/functions.h"

#include <atomic>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "backends/cuda/gpu.h"
#include "core/check.h"
#include "core/thread_pool.h"
#include "device_headers.h"
#include "tensel/runtime.h"

namespace tensel::cuda {

struct Function {
  const std::string* text = nullptr;
  std::string entry;
  std::atomic<CUfunction> handle = nullptr;
};

namespace {

struct Functions {
  std::mutex mutex;
  std::unordered_map<std::string, Function> by_text;
  std::vector<Function*> waiting;
};

Functions& functions() {
  static auto* const all = new Functions;
  return *all;
}

std::string machine_code(const Function& function) {
  struct Compilation {
    nvrtcProgram program = nullptr;
    ~Compilation() { nvrtc().nvrtcDestroyProgram(&program); }
  } compilation;
  nvrtcProgram& program = compilation.program;
  check(nvrtc().nvrtcCreateProgram(&program, function.text->c_str(), function.entry.c_str(),
                                   std::size(kHeaderNames), kHeaderTexts, kHeaderNames));
  // Without contraction, a value does not depend on what it was fused with.
  const std::string target = fmt::format("--gpu-architecture=sm_{}", gpu().architecture);
  const char* options[] = {target.c_str(),
                           "--std=c++20",
                           "--fmad=false",
                           "--minimal",
                           "--device-as-default-execution-space",
                           "--disable-warnings"};
  const bool compiles =
      nvrtc().nvrtcCompileProgram(program, std::size(options), options) == NVRTC_SUCCESS;
  size_t size = 0;
  check(compiles ? nvrtc().nvrtcGetCUBINSize(program, &size)
                 : nvrtc().nvrtcGetProgramLogSize(program, &size));
  std::string output(size, '\0');
  check(compiles ? nvrtc().nvrtcGetCUBIN(program, output.data())
                 : nvrtc().nvrtcGetProgramLog(program, output.data()));
  require<DeviceError>(compiles, "cuda: NVRTC cannot compile the kernel {}: {}", function.entry,
                       output.c_str());
  return output;
}

void load_function(Function& function) {
  const std::string code = machine_code(function);
  const ContextScope scope;
  CUmodule module = nullptr;
  check(driver().cuModuleLoadData(&module, code.data()));
  CUfunction handle = nullptr;
  check(driver().cuModuleGetFunction(&handle, module, function.entry.c_str()));
  check(driver().cuFuncSetAttribute(handle, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                    gpu().shared_bytes));
  function.handle = handle;
}

}  // namespace

Function& declare_function(std::string text, const std::string& entry) {
  Functions& all = functions();
  const std::lock_guard lock(all.mutex);
  const auto [place, is_new] = all.by_text.try_emplace(std::move(text));
  if (is_new) {
    place->second.text = &place->first;
    place->second.entry = entry;
    all.waiting.push_back(&place->second);
  }
  return place->second;
}

CUfunction loaded(Function& function) {
  if (function.handle != nullptr) return function.handle;
  Functions& all = functions();
  const std::lock_guard lock(all.mutex);
  const std::vector<Function*> batch = std::exchange(all.waiting, {});
  parallel_for(std::ssize(batch), get_num_threads(),
               [&](int64_t task, int /*thread*/) { load_function(*batch[task]); });
  // It may have been in a batch that failed.
  if (function.handle == nullptr) load_function(function);
  return function.handle;
}

}  // namespace tensel::cuda
