#pragma once

#include "backends/cpu/partition.h"
#include "backends/cpu/program_loop.h"

namespace tensel::cpu {

/// Runs a program over whole operands of one shape, threaded, in the order that suits their
/// strides.
class ElementwiseKernel final : public Kernel {
 public:
  /// `layouts` holds the inputs, then the outputs.
  ElementwiseKernel(const Program& program, std::vector<Layout> layouts);
  /// A copy.
  ElementwiseKernel(const Layout& from, const Layout& to)
      : ElementwiseKernel(copy_program(to.dtype), {from, to}) {}

  void run(const Launch& launch) const override { run(operands_of(launch)); }
  void run(const Operands& operands) const;
  void copy(const void* from, void* to) const;

 private:
  struct Arranged;
  ElementwiseKernel(const Program& program, const Arranged& arranged);

  ProgramLoop loop_;
  int64_t columns_;
  /// Of the elements, in row-major order.
  Partition partition_;
};

}  // namespace tensel::cpu
