#include "backends/cuda/faults.h"
#include "backends/cuda/gpu.h"
#include "backends/cuda/kernels.h"
#include "core/memory.h"

namespace tensel::cuda {
namespace {

/// Map and HostCall have one dense input, and an output like it.
class HostKernel final : public Kernel {
 public:
  explicit HostKernel(const KernelRequest& request)
      : kernel_(cpu_backend().prepare(request)),
        bytes_(extent(request.inputs[0]).size()),
        is_in_place_(std::holds_alternative<prim::HostCall>(request.primitive)) {}

  void run(const Launch& launch) const override {
    throw_any_fault();
    const Memory input(cpu_backend().allocator(), bytes_);
    const Memory output(cpu_backend().allocator(), is_in_place_ ? 0 : bytes_);
    const std::byte* const from = input.data();
    std::byte* const to = is_in_place_ ? input.data() : output.data();
    gpu().download(launch.inputs[0], input.data(), bytes_);
    kernel_->run({{&from, 1}, {&to, 1}});
    gpu().upload(to, launch.outputs[0], bytes_);
  }

 private:
  std::unique_ptr<Kernel> kernel_;
  size_t bytes_;
  bool is_in_place_;
};

}  // namespace

std::unique_ptr<Kernel> prepare_on_host(const KernelRequest& request) {
  return std::make_unique<HostKernel>(request);
}

}  // namespace tensel::cuda
