#pragma once

#include <functional>

#include "backends/cuda/region.h"
#include "backends/cuda/stages.h"
#include "backends/cuda/tiling.h"
#include "tensel/function_ref.h"

namespace tensel::cuda {

/// One side of a product, as [matrices, rows or columns, depth].
struct Factor {
  /// An array whose groups of axes are those three.
  static Factor strided(const Operand& operand, std::vector<Dims> groups);

  /// Whether its vectors lie along the depth.
  bool is_along_depth;
  int lanes;
  /// Defines a reader of that name.
  std::function<void(Source&, std::string_view)> print;
};

struct Product {
  Factor left;
  Factor right;
  int64_t depth;
  Region epilogue;
  /// The axes of the epilogue's arrays that number matrices, rows and columns.
  std::vector<Dims> groups;

  ProductSize size() const;
};

/// With our own kernel.
void emit_product(Stages& stages, Product product);

// For the libraries.

/// The address of a 0 or a 1 of float32 or float64.
const void* scaling(DType dtype, int value);

/// True if float32 products may round their operands to TF32.
bool uses_tf32(DType dtype);

/// Lets `emit` compute a result into a dense array in `order`, and takes that through the epilogue.
void emit_with_epilogue(Stages& stages, const Region& epilogue, const Dims& order,
                        FunctionRef<void(const Operand&)> emit);

}  // namespace tensel::cuda
