#include "ops/tracer.h"

#include <utility>

#include "core/check.h"

namespace tensel {

constinit thread_local Tracer* detail::active_tracer = nullptr;

bool is_tracing() { return current_tracer() != nullptr; }

Untraced::Untraced() : paused_(std::exchange(detail::active_tracer, nullptr)) {}
Untraced::~Untraced() { detail::active_tracer = paused_; }

double Setting::get() const {
  if (Tracer* tracer = current_tracer()) tracer->on_setting_access(cell_, false);
  return *cell_;
}

void Setting::set(double value) const {
  if (Tracer* tracer = current_tracer()) tracer->on_setting_access(cell_, true);
  *cell_ = value;
}

void require_value(const Storage& storage) {
  require<TraceError>(storage.tracer == nullptr,
                      "a traced tensor has no value outside its trace; return it from the compiled "
                      "function instead");
}

void require_host_access(std::string_view operation, const Tensor& tensor) {
  const Storage& storage = *impl_of(tensor).storage;
  const Tracer* tracer = current_tracer();
  require<TraceError>(
      tracer == nullptr || tracer->allows_host_read(storage),
      "{}: values cannot be read on the host while a function is being compiled or exported, "
      "since the result would keep this call's value; return the tensor and read it outside, or "
      "choose with where()",
      operation);
  require_value(storage);
}

}  // namespace tensel
