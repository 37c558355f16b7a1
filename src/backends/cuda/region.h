#pragma once

#include "backends/cuda/source.h"
#include "primitives/program.h"

namespace tensel::cuda {

/// A program and the arrays that it works on, which all have one shape. If it has one input more
/// than there are loads, the kernel supplies the first. If it has one output more than there are
/// stores, the kernel gets the last.
struct Region {
  Program program;
  Operands loads;
  Operands stores;

  /// Stores what the kernel supplies, which is of `dtype`.
  static Region storing(DType dtype, const Operand& output);

  const Shape& shape() const { return (stores.empty() ? loads : stores)[0].layout.shape; }
  /// Its axes, from the outermost in memory to the innermost.
  Dims order() const;
  /// True if it stores the kernel's value as it is, and does nothing else.
  bool only_stores() const;
  /// The same arrays under other layouts.
  Region seen_through(const auto& change) const {
    Region result = *this;
    for (Operands* operands : {&result.loads, &result.stores}) {
      for (Operand& operand : *operands) operand.layout = change(operand.layout);
    }
    return result;
  }
  /// How many vectors a thread should load ahead to keep the memory busy, up to `most`.
  int vectors_in_flight(int most) const;
};

/// Defines `Loaded load(indices)` and `evaluate(loaded, [first input,] indices)`.
void print_region(Source& source, const Region& region, const Space& space);

}  // namespace tensel::cuda
