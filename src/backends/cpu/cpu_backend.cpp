#include <algorithm>
#include <cstring>

#include "backends/cpu/elementwise.h"
#include "backends/cpu/kernels.h"
#include "core/check.h"
#include "core/locks.h"

namespace tensel {
namespace cpu {
namespace {

KernelPointer prepare_any(const Primitive& primitive, const KernelRequest& request) {
  return std::visit(
      [&]<class P>(const P& p) -> KernelPointer {
        if constexpr (ViewPrimitive<P> || AssembledPrimitive<P>) {
          fail<Error>("internal: {} has no kernel", P::kName);
        } else if constexpr (std::same_as<P, prim::Fused>) {
          if (p.region->anchor) return prepare_any(*p.region->anchor, request);
          return std::make_unique<ElementwiseKernel>(p.region->program, operand_layouts(request));
        } else {
          return prepare(p, request);
        }
      },
      primitive);
}

bool is_adjacent_along(int64_t axis, std::span<const Layout> inputs) {
  return std::ranges::all_of(inputs, [&](const Layout& input) { return input.strides[axis] == 1; });
}

class CpuBackend final : public Backend {
 public:
  std::string_view name() const override { return "cpu"; }
  std::shared_ptr<Allocator> allocator() const override { return get_allocator(); }

  void upload(const void* host, std::byte* device, size_t bytes) const override {
    std::memcpy(device, host, bytes);
  }
  void download(const std::byte* device, void* host, size_t bytes) const override {
    std::memcpy(host, device, bytes);
  }
  void synchronize() const override {}

  bool supports(const Primitive& primitive, std::span<const Layout> inputs) const override {
    // For other strides, the decomposition's kernels are the faster.
    if (const auto* softmax = std::get_if<prim::Softmax>(&primitive))
      return is_adjacent_along(softmax->axis, inputs) || is_dense(inputs[0]);
    if (const auto* gradient = std::get_if<prim::SoftmaxGrad>(&primitive))
      return is_adjacent_along(gradient->axis, inputs) ||
             (inputs[1].shape[gradient->axis] > 1 && is_dense(inputs[1]) &&
              same_placement(inputs[0], inputs[1]));
    if (std::holds_alternative<prim::Attention>(primitive) ||
        std::holds_alternative<prim::AttentionGrad>(primitive) ||
        std::holds_alternative<prim::BlendGrad>(primitive)) {
      return std::ranges::none_of(inputs, [](const Layout& input) { return input.numel() == 0; });
    }
    if (std::holds_alternative<prim::ScatterFold>(primitive)) return inputs[0].dtype == float32;
    if (const auto* fused = std::get_if<prim::Fused>(&primitive)) {
      const std::optional<Primitive>& anchor = fused->region->anchor;
      return !anchor || !takes_epilogue(*anchor) || is_floating_point(inputs[0].dtype);
    }
    return true;
  }

  KernelPointer prepare(const KernelRequest& request) const override {
    return prepare_any(request.primitive, request);
  }
};

}  // namespace
}  // namespace cpu

Backend& cpu_backend() {
  // Never destroyed: tensors may outlive every static object.
  static auto* const backend = new cpu::CpuBackend;
  return *backend;
}
TENSEL_CALL_AT_LOAD(cpu_backend);

}  // namespace tensel
