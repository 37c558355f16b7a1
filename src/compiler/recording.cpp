#include "compiler/recording.h"

#include <algorithm>
#include <bit>

#include "core/runtime.h"
#include "tensel/autodiff.h"

namespace tensel {

Signature Signature::of(const Tensor& tensor) {
  if (!tensor.defined()) return {};
  return {&backend_of(tensor), layout_of(tensor), tensor.requires_grad(), tensor.is_leaf(),
          tensor.is_writable()};
}

bool Signature::matches(const Tensor& tensor) const {
  if (!tensor.defined()) return backend == nullptr;
  return backend == &backend_of(tensor) && layout == layout_of(tensor) &&
         requires_grad == tensor.requires_grad() &&
         (!requires_grad || is_leaf == tensor.is_leaf()) && is_writable == tensor.is_writable();
}

bool TensorGuard::holds() const {
  const TensorImpl& impl = *tensor.impl();
  return impl.storage.get() == storage && impl.offset == offset &&
         static_cast<bool>(impl.history) == requires_grad && impl.layout == layout;
}

bool Recording::matches_signature(std::span<const Tensor> given) const {
  const auto fits = [](const Parameter& parameter, const Tensor& tensor) {
    return parameter.signature.matches(tensor);
  };
  const auto is_unchanged = [](const SettingUse& use) {
    return !use.initial ||
           std::bit_cast<uint64_t>(*use.initial) == std::bit_cast<uint64_t>(use.cell->load());
  };
  return grad_mode == is_grad_enabled() && std::ranges::equal(arguments, given, fits) &&
         std::ranges::all_of(settings, is_unchanged);
}

bool Recording::matches(std::span<const Tensor> given) const {
  const auto has_same_gradient = [&](const GradSlot& slot) {
    return !slot.initial || slot.initial->signature.matches(slot.owner(given).grad);
  };
  return epoch == kernel_epoch() && matches_signature(given) &&
         std::ranges::all_of(tensors, &TensorGuard::holds) &&
         std::ranges::all_of(slots, has_same_gradient) &&
         std::ranges::none_of(stable,
                              [](const Storage* storage) { return storage->is_exposed.load(); });
}

}  // namespace tensel
