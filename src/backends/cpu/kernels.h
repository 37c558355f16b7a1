#pragma once

#include <memory>

#include "backends/backend.h"

namespace tensel::cpu {

using KernelPointer = std::unique_ptr<Kernel>;

// The request's primitive is `primitive` itself, or a Fused that has it as its anchor.

KernelPointer prepare(const prim::Elementwise& primitive, const KernelRequest& request);
KernelPointer prepare(const prim::Map& primitive, const KernelRequest& request);
KernelPointer prepare(const prim::HostCall& primitive, const KernelRequest& request);
KernelPointer prepare(const prim::Reduce& primitive, const KernelRequest& request);
KernelPointer prepare(const prim::ArgReduce& primitive, const KernelRequest& request);
KernelPointer prepare(const prim::Cumulative& primitive, const KernelRequest& request);
KernelPointer prepare(const prim::ArgSort& primitive, const KernelRequest& request);
KernelPointer prepare(const prim::Gather& primitive, const KernelRequest& request);
KernelPointer prepare(const prim::Scatter& primitive, const KernelRequest& request);
KernelPointer prepare(const prim::Iota& primitive, const KernelRequest& request);
KernelPointer prepare(const prim::Random& primitive, const KernelRequest& request);
KernelPointer prepare(const prim::MatMul& primitive, const KernelRequest& request);
KernelPointer prepare(const prim::Conv& primitive, const KernelRequest& request);
KernelPointer prepare(const prim::ConvInputGrad& primitive, const KernelRequest& request);
KernelPointer prepare(const prim::ConvWeightGrad& primitive, const KernelRequest& request);
KernelPointer prepare(const prim::MaxPool& primitive, const KernelRequest& request);
KernelPointer prepare(const prim::Softmax& primitive, const KernelRequest& request);
KernelPointer prepare(const prim::SoftmaxGrad& primitive, const KernelRequest& request);
KernelPointer prepare(const prim::CrossEntropy& primitive, const KernelRequest& request);
KernelPointer prepare(const prim::CrossEntropyGrad& primitive, const KernelRequest& request);
KernelPointer prepare(const prim::Normalize& primitive, const KernelRequest& request);
KernelPointer prepare(const prim::NormalizeGrad& primitive, const KernelRequest& request);
KernelPointer prepare(const prim::Blend& primitive, const KernelRequest& request);
KernelPointer prepare(const prim::BlendGrad& primitive, const KernelRequest& request);
KernelPointer prepare(const prim::ScatterFold& primitive, const KernelRequest& request);
KernelPointer prepare(const prim::Attention& primitive, const KernelRequest& request);
KernelPointer prepare(const prim::AttentionGrad& primitive, const KernelRequest& request);

/// Makes a `K<float>` or a `K<double>`.
template <template <class> class K, class... Args>
KernelPointer make_float_kernel(DType dtype, const Args&... args) {
  if (dtype == float32) return std::make_unique<K<float>>(args...);
  return std::make_unique<K<double>>(args...);
}

/// A kernel that is the function `run(launch)`.
template <class Run>
KernelPointer make_kernel(Run run, size_t scratch_bytes = 0) {
  class FunctionKernel final : public Kernel {
   public:
    FunctionKernel(Run function, size_t scratch_bytes)
        : run_(std::move(function)), scratch_bytes_(scratch_bytes) {}
    void run(const Launch& launch) const override { run_(launch); }
    size_t scratch_bytes() const override { return scratch_bytes_; }

   private:
    Run run_;
    size_t scratch_bytes_;
  };
  return std::make_unique<FunctionKernel>(std::move(run), scratch_bytes);
}

}  // namespace tensel::cpu
