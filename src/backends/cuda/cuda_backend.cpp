#include <algorithm>

#include "backends/cuda/faults.h"
#include "backends/cuda/gpu.h"
#include "backends/cuda/kernels.h"
#include "backends/cuda/replay.h"
#include "core/check.h"

namespace tensel {
namespace cuda {
namespace {

Operands operands_of(Operand::Place place, std::span<const Layout> layouts) {
  Operands operands;
  for (const Layout& layout : layouts) operands.push_back({place, operands.size(), layout});
  return operands;
}

void emit_any(const Primitive& primitive, Job job) {
  std::visit(
      [&]<class P>(const P& p) {
        if constexpr (std::same_as<P, prim::Fused>) {
          const auto& [anchor, program] = *p.region;
          job.program = &program;
          anchor ? emit_any(*anchor, job) : emit_region(job.stages, {program, job.in, job.out});
        } else if constexpr (requires { emit(p, job); }) {
          emit(p, job);
        } else {
          fail<Error>("internal: {} has no kernel", P::kName);
        }
      },
      primitive);
}

class CudaBackend final : public Backend {
 public:
  std::string_view name() const override { return "cuda"; }
  std::string description() const override { return gpu_.name; }
  std::shared_ptr<Allocator> allocator() const override { return gpu_.allocator; }

  void upload(const void* host, std::byte* device, size_t bytes) const override {
    gpu_.upload(host, device, bytes);
  }
  void download(const std::byte* device, void* host, size_t bytes) const override {
    throw_any_fault();
    gpu_.download(device, host, bytes);
  }
  void synchronize() const override {
    throw_any_fault();
    gpu_.synchronize();
  }

  bool supports(const Primitive& primitive, std::span<const Layout> inputs) const override {
    return std::visit(
        [&]<class P>(const P& p) {
          if constexpr (OneOf<P, prim::Softmax, prim::SoftmaxGrad>) {
            // Across rows, the decomposition's kernels are the ones whose reads coalesce.
            return inputs.back().strides[p.axis] == 1;
          } else if constexpr (OneOf<P, prim::Attention>) {
            return fits_attention(inputs);
          } else if constexpr (OneOf<P, prim::AttentionGrad>) {
            return fits_attention(inputs.subspan(3));
          } else if constexpr (OneOf<P, prim::Conv, prim::ConvInputGrad, prim::ConvWeightGrad>) {
            // The groups take an axis of their own.
            return inputs[0].rank() < kMaxRank;
          } else {
            return true;
          }
        },
        primitive);
  }

  std::unique_ptr<Kernel> prepare(const KernelRequest& request) const override {
    if (calls_user(request.primitive)) return prepare_on_host(request);
    auto stages = std::make_unique<Stages>();
    emit_any(request.primitive, {*stages, operands_of(Operand::Place::Input, request.inputs),
                                 operands_of(Operand::Place::Output, request.outputs)});
    return stages;
  }

  bool is_accelerator() const override { return true; }
  std::unique_ptr<Replay> make_replay(std::span<const ReplayStep> steps) const override {
    return make_graph_replay(steps);
  }

 private:
  const Gpu& gpu_ = gpu();
};

}  // namespace
}  // namespace cuda

Backend& cuda_backend() {
  // Never destroyed: tensors may outlive every static object.
  static auto* const backend = new cuda::CudaBackend;
  return *backend;
}

}  // namespace tensel
