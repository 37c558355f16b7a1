#include "backends/backend.h"

#include <algorithm>

#include "primitives/shape_rules.h"
#include "tensel/device.h"

namespace tensel {

Device::Device() : backend_(&cpu_backend()) {}

std::string_view Device::name() const { return backend_->name(); }

double operand_bytes(const KernelRequest& request) {
  double bytes = 0;
  for (const auto& operands : {request.inputs, request.outputs}) {
    for (const Layout& layout : operands) {
      bytes += static_cast<double>(
          std::min(extent(layout).size(), layout.numel() * layout.element_bytes()));
    }
  }
  return bytes;
}

double expected_nanoseconds(const KernelRequest& request) {
  constexpr double kFlopsPerNanosecond = 60;
  constexpr double kBytesPerNanosecond = 30;
  return count_flops(request.primitive, request.inputs) / kFlopsPerNanosecond +
         operand_bytes(request) / kBytesPerNanosecond;
}

}  // namespace tensel
