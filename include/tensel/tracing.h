#pragma once

#include <atomic>
#include <memory>

#include "tensel/export.h"

namespace tensel {

class Tracer;

/// True while this thread runs the body of a compiled function to record it.
TENSEL_API bool is_tracing();

/// Until the end of the scope, operations run at once even inside a trace, and are no part of the
/// plan. It is for state that is made once, such as an optimiser's moments.
class TENSEL_API Untraced {
 public:
  Untraced();
  ~Untraced();
  Untraced(const Untraced&) = delete;
  Untraced& operator=(const Untraced&) = delete;

 private:
  Tracer* paused_;
};

/// A number on the host that a compiled function may branch on, such as a module's training mode.
/// A plan that read it is used only while it has the same value, and a plan that set it sets it on
/// every call. A value that changes often belongs in a tensor: each new value costs a trace.
/// Copies share the value.
class TENSEL_API Setting {
 public:
  explicit Setting(double value = 0) : cell_(std::make_shared<std::atomic<double>>(value)) {}

  double get() const;
  void set(double value) const;

 private:
  std::shared_ptr<std::atomic<double>> cell_;
};

}  // namespace tensel
