#pragma once

#include "tensel/compile.h"
#include "tensel/function_ref.h"
#include "tensel/tensor.h"

namespace tensel::composed {

/// `body()`, fused if it goes over so many elements that the passes saved outweigh the tracing.
inline Tensor fused_over(int64_t elements, FunctionRef<Tensor()> body) {
  constexpr int64_t kWorthFusing = int64_t{1} << 14;
  if (elements < kWorthFusing) return body();
  Tensor result;
  fuse([&] { result = body(); });
  return result;
}

inline Tensor fused_over(const Tensor& subject, FunctionRef<Tensor()> body) {
  return fused_over(subject.numel(), body);
}

}  // namespace tensel::composed
