#pragma once

#include <initializer_list>
#include <span>
#include <vector>

#include "ops/tensor_impl.h"
#include "primitives/primitive.h"

namespace tensel {

/// The one way through: computes or traces the primitive, and records it if a gradient is needed.
/// `outputs` has a place for each result. A primitive with no input runs on the CPU.
void apply(const Primitive& primitive, std::span<const Tensor> inputs, std::span<Tensor> outputs);

inline Tensor apply(const Primitive& primitive, std::span<const Tensor> inputs) {
  Tensor output;
  apply(primitive, inputs, std::span(&output, 1));
  return output;
}

/// The spelling for call sites, where argument-dependent lookup could also find std::apply.
inline Tensor call(const Primitive& primitive, std::initializer_list<Tensor> inputs) {
  return tensel::apply(primitive, std::span(inputs));
}
inline Tensor call(const Primitive& primitive, const Tensor& input) {
  return tensel::apply(primitive, std::span(&input, 1));
}
inline std::vector<Tensor> call_many(const Primitive& primitive, std::span<const Tensor> inputs,
                                     size_t output_count) {
  std::vector<Tensor> outputs(output_count);
  apply(primitive, inputs, outputs);
  return outputs;
}

/// Computes or traces an Elementwise, MatMul, HostCall or Fused into existing memory, with no
/// record. An input may overlap `output` only if the primitive reads it elementwise, with the same
/// placement.
void write_into(const Tensor& output, const Primitive& primitive, std::span<const Tensor> inputs);

/// `write_into` of a conversion from a source of the same shape.
inline void copy_into(const Tensor& output, const Tensor& source) {
  write_into(output, prim::Elementwise{Op::Cast, output.dtype()}, std::span(&source, 1));
}

}  // namespace tensel
