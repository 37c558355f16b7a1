#pragma once

#include "tensel/tensor.h"

namespace tensel {

class Tracer;

/// Until the end of the scope, this thread's generator is `state`, a tensor such as `get_rng_state`
/// gives. Drawing, also by a compiled function, and seeding change it in place, and leave the
/// process's generator alone. With a state each, threads get the same numbers on every run.
class TENSEL_API GeneratorScope {
 public:
  explicit GeneratorScope(const Tensor& state);
  ~GeneratorScope();
  GeneratorScope(const GeneratorScope&) = delete;
  GeneratorScope& operator=(const GeneratorScope&) = delete;

  /// For Tensel's own use: the innermost state that was given under `tracer`, or null.
  static const Tensor* state_under(const Tracer* tracer);

 private:
  Tensor state_;
  const Tracer* tracer_;
  const GeneratorScope* outer_;
};

}  // namespace tensel
