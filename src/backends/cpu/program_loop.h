#pragma once

#include <array>
#include <span>
#include <vector>

#include "backends/backend.h"
#include "backends/cpu/interpreter.h"

namespace tensel::cpu {

/// The first element of each operand of a program that lies in memory, inputs first.
using Operands = std::array<std::byte*, Program::kMaxOperands>;

/// The launch's inputs from `first_input` on, then its outputs.
Operands operands_of(const Launch& launch, size_t first_input = 0);

/// A Program bound to strided operands of one shape. It sees them as matrices: the last dimension
/// is the columns, and the others, in row-major order, are the rows.
class ProgramLoop {
 public:
  /// One operand of the program may be a tile that the caller passes to `run`, and has no layout.
  enum class Tile : uint8_t { None, FirstInput, LastOutput };

  /// The layouts have at least one dimension.
  ProgramLoop(const Program& program, std::vector<Layout> layouts, Tile tile = Tile::None);

  /// `tile` starts at (`row`, `column`).
  void run(const Operands& operands, int64_t row, int64_t rows, int64_t column, int64_t columns,
           Block tile = {}) const;

  /// Operand `index` from (`row`, `column`) on, valid for `even_rows(row)` rows.
  Block block(const Operands& operands, size_t index, int64_t row, int64_t column) const;
  /// How many rows from `row` on are evenly spaced in every operand.
  int64_t even_rows(int64_t row) const {
    return row_rank_ == 1 ? inner_rows_ - row : inner_rows_ - row % inner_rows_;
  }
  bool has_even_rows() const { return row_rank_ == 1; }
  /// With dimensions merged where they can be, and at least two left.
  std::span<const Layout> layouts() const { return layouts_; }

  double nanoseconds_per_element() const { return interpreter_.nanoseconds_per_element(); }

 private:
  struct Steps {
    int64_t row;
    int64_t column;
  };

  Interpreter interpreter_;
  std::vector<Layout> layouts_;
  /// In bytes, along the last two dimensions.
  std::vector<Steps> steps_;
  Tile tile_;
  size_t row_rank_ = 1;
  int64_t inner_rows_ = 1;
};

/// The program that copies its one input.
Program copy_program(DType dtype);

/// The layouts of the request's inputs from `first_input` on, then those of its outputs.
std::vector<Layout> operand_layouts(const KernelRequest& request, size_t first_input = 0);

/// What follows a product: the program of a fused request, or else a copy to the output.
Program epilogue_of(const KernelRequest& request);

}  // namespace tensel::cpu
