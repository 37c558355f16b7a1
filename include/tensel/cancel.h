#pragma once

#include <functional>

#include "tensel/error.h"

namespace tensel {

/// A call that a CancelScope stopped. What it was called on stays usable.
class TENSEL_API CancelledError : public Error {
 public:
  using Error::Error;
};

/// Until the end of the scope, this thread's long calls throw a CancelledError once `should_stop`
/// returns true:
///
///     const CancelScope scope([&] { return stop.load() || Clock::now() > deadline; });
///     model.run(inputs);
///
/// It is asked on this thread, between the nodes and iterations of an ONNX model and between the
/// kernels of a long plan, so it should be quick. A kernel always finishes, and so does a plan that
/// has begun to change weights or other state. Scopes nest, and any of them can stop a call.
class TENSEL_API CancelScope {
 public:
  explicit CancelScope(std::function<bool()> should_stop);
  ~CancelScope();
  CancelScope(const CancelScope&) = delete;
  CancelScope& operator=(const CancelScope&) = delete;

 private:
  friend TENSEL_API void throw_if_cancelled();

  std::function<bool()> should_stop_;
  const CancelScope* outer_;
};

/// A point at which the current call may be stopped, for loops of your own.
TENSEL_API void throw_if_cancelled();

/// For a language binding, which has its own signals and scopes. Each thread calls `hook` from
/// `throw_if_cancelled`, at most ten times a second, and what it throws ends the call. Tensel holds
/// no lock of its own across it. Null removes it.
TENSEL_API void set_interrupt_hook(void (*hook)());

}  // namespace tensel
