#pragma once

#include <array>
#include <vector>

#include "backends/cpu/block.h"
#include "backends/cpu/simd/loops.h"
#include "primitives/program.h"

namespace tensel::cpu {

/// Runs a Program over matrices, a tile at a time, so that its intermediate values stay in L1.
/// Each instruction is one precompiled vector loop over the tile.
class Interpreter {
 public:
  /// `reads_memory` says that the operands are too large for any cache.
  explicit Interpreter(const Program& program, bool reads_memory = false);

  /// `operands` holds the program's inputs, then its outputs.
  void run(const Block* operands, int64_t rows, int64_t columns) const;

  double nanoseconds_per_element() const { return nanoseconds_per_element_; }

 private:
  /// Slots number the operands, then the temporaries.
  struct Step {
    Loop loop;
    uint8_t result;
    uint8_t element_bytes;
    std::array<uint8_t, 4> args;
  };
  struct Frame;

  void assign_slots(const Program& program);
  bool ends_with_adam() const;
  bool run_adam(const Frame& frame, int64_t rows, int64_t granules) const;
  /// An operand's slot, as rows of `width` elements.
  Block slot_block(Frame& frame, size_t operand, int64_t width) const;
  void run_granules(const Block* operands, int64_t rows, int64_t columns, Frame& frame) const;
  bool is_nearly_flat(const Block* operands, int64_t rows, int64_t columns) const;
  void run_overlapping(const Block* operands, int64_t rows, int64_t columns, Frame& frame) const;
  void run_packed(const Block* operands, int64_t rows, int64_t first_column, int64_t columns,
                  Frame& frame) const;
  void run_steps(Frame& frame, int64_t rows, int64_t granules) const;

  std::vector<Step> steps_;
  /// If not null, it does the last four steps at once.
  AdamLoop adam_ = nullptr;
  /// Of each operand.
  std::vector<uint8_t> element_bytes_;
  size_t input_count_ = 0;
  size_t slot_count_ = 0;
  /// The room of each slot in the tile, which is a whole number of granules.
  int64_t tile_elements_ = 0;
  int64_t slot_bytes_ = 0;
  bool is_copy_ = false;
  bool reads_memory_;
  double nanoseconds_per_element_ = 0;
};

}  // namespace tensel::cpu
