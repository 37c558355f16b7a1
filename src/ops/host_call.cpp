#include "tensel/ops/host_call.h"

#include "core/check.h"
#include "ops/apply.h"
#include "ops/in_place.h"

namespace tensel {

void host_call(const Tensor& tensor, std::function<void(void*)> function,
               const HostCallOptions& options) {
  require<ValueError>(function != nullptr, "host_call: the function must not be empty");
  require<ValueError>(
      tensor.is_contiguous() && tensor.numel() > 0,
      "host_call: the tensor must be contiguous and not empty, got shape {} with strides {}",
      tensor.shape(), tensor.strides());
  require_writable("host_call", tensor);
  require<GradientError>(
      !is_differentiable_write(tensor, {}),
      "host_call: it has no gradient, so detach the tensor or turn grad mode off");
  const prim::HostCall primitive{
      std::make_shared<const std::function<void(void*)>>(std::move(function)), options.early};
  write_into(tensor, primitive, std::span(&tensor, 1));
}

}  // namespace tensel
