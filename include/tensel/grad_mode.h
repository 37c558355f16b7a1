#pragma once

#include "tensel/export.h"

namespace tensel {

/// Whether this thread records operations for differentiation. It starts as true.
TENSEL_API bool is_grad_enabled();
TENSEL_API void set_grad_enabled(bool enabled);

/// Sets the grad mode until the end of the scope.
class GradMode {
 public:
  explicit GradMode(bool enabled) : earlier_(is_grad_enabled()) { set_grad_enabled(enabled); }
  ~GradMode() { set_grad_enabled(earlier_); }
  GradMode(const GradMode&) = delete;
  GradMode& operator=(const GradMode&) = delete;

 private:
  bool earlier_;
};

/// Records nothing until the end of the scope.
class NoGrad : GradMode {
 public:
  NoGrad() : GradMode(false) {}
};

/// Calls `function` with recording off, and returns its result.
template <class F>
auto no_grad(const F& function) {
  const NoGrad scope;
  return function();
}

}  // namespace tensel
