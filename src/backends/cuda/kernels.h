#pragma once

#include <memory>

#include "backends/cuda/region.h"
#include "backends/cuda/stages.h"

// Each `emit` adds the stages that compute a primitive.

namespace tensel::cuda {

/// A request with its operands named. For a Fused, `in` and `out` are all of them.
struct Job {
  Stages& stages;
  Operands in;
  Operands out;
  /// Null unless the primitive is the anchor of a Fused.
  const Program* program = nullptr;

  /// What is to be done with the result of a product, which reads the first two inputs.
  Region epilogue() const {
    return program != nullptr ? Region{*program, {in.begin() + 2, in.end()}, out}
                              : Region::storing(in[0].layout.dtype, out[0]);
  }
};

void emit_region(Stages& stages, const Region& region);
void emit_copy(Stages& stages, const Operand& from, const Operand& to);
/// The operand itself if its dimensions nest in `order` with no gaps, or else such a copy.
Operand in_order(Stages& stages, const Operand& operand, const Dims& order);
/// Runs the region with the elements of `first` as the input that it has no load for.
void emit_region_on(Stages& stages, const Operand& first, Region region);
/// Folds the rows of `parts`, and runs the region on the result, whose elements follow `axes`.
void emit_fold_of_parts(Stages& stages, const Operand& parts, prim::Fold fold, const Region& region,
                        const Dims& axes);

/// Such as "Sum<float>".
std::string fold_name(prim::Fold fold, DType dtype);

void emit(const prim::Elementwise& primitive, const Job& job);
void emit(const prim::Iota& primitive, const Job& job);
void emit(const prim::Random& primitive, const Job& job);
void emit(const prim::Reduce& primitive, const Job& job);
void emit(const prim::ArgReduce& primitive, const Job& job);
void emit(const prim::Cumulative& primitive, const Job& job);
void emit(const prim::ArgSort& primitive, const Job& job);
void emit(const prim::Gather& primitive, const Job& job);
void emit(const prim::Scatter& primitive, const Job& job);
void emit(const prim::MatMul& primitive, const Job& job);
void emit(const prim::Conv& primitive, const Job& job);
void emit(const prim::ConvInputGrad& primitive, const Job& job);
void emit(const prim::ConvWeightGrad& primitive, const Job& job);
void emit(const prim::MaxPool& primitive, const Job& job);
void emit(const prim::Softmax& primitive, const Job& job);
void emit(const prim::SoftmaxGrad& primitive, const Job& job);
void emit(const prim::CrossEntropy& primitive, const Job& job);
void emit(const prim::CrossEntropyGrad& primitive, const Job& job);
void emit(const prim::Normalize& primitive, const Job& job);
void emit(const prim::NormalizeGrad& primitive, const Job& job);
void emit(const prim::Attention& primitive, const Job& job);
void emit(const prim::AttentionGrad& primitive, const Job& job);

/// True if the attention kernels can take these: query, key and value, and any more.
bool fits_attention(std::span<const Layout> inputs);

/// For the primitives that call a user's function: waits, and works on a copy in host memory.
std::unique_ptr<Kernel> prepare_on_host(const KernelRequest& request);

}  // namespace tensel::cuda
