#include "backends/cpu/program_loop.h"

#include <algorithm>
#include <utility>

#include "backends/cpu/partition.h"

namespace tensel::cpu {
namespace {

bool exceed_caches(std::span<const Layout> layouts) {
  int64_t bytes = 0;
  for (const Layout& layout : layouts) bytes += std::min(extent(layout).size(), kLastCacheBytes);
  return bytes >= kLastCacheBytes;
}

}  // namespace

Operands operands_of(const Launch& launch, size_t first_input) {
  Operands operands;
  size_t count = 0;
  for (const std::byte* input : launch.inputs.subspan(first_input))
    operands[count++] = const_cast<std::byte*>(input);
  for (std::byte* output : launch.outputs) operands[count++] = output;
  return operands;
}

ProgramLoop::ProgramLoop(const Program& program, std::vector<Layout> layouts, Tile tile)
    : interpreter_(program, exceed_caches(layouts)), layouts_(std::move(layouts)), tile_(tile) {
  row_rank_ = collapse(layouts_, 0, layouts_[0].rank() - 1);
  for (Layout& layout : layouts_) {
    if (layout.shape.back() == 1) layout.strides.back() = 1;
    if (row_rank_ == 0) {
      layout.shape.insert(0, 1);
      layout.strides.insert(0, 0);
    }
    steps_.push_back({layout.strides[layout.rank() - 2] * layout.element_bytes(),
                      layout.strides.back() * layout.element_bytes()});
  }
  row_rank_ = std::max<size_t>(row_rank_, 1);
  inner_rows_ = layouts_[0].shape[row_rank_ - 1];
}

Block ProgramLoop::block(const Operands& operands, size_t index, int64_t row,
                         int64_t column) const {
  const Steps steps = steps_[index];
  const int64_t start =
      row_rank_ == 1 ? row * steps.row
                     : offset_of(layouts_[index], row_rank_, row) * layouts_[index].element_bytes();
  return {operands[index] + start + column * steps.column, steps.row, steps.column};
}

void ProgramLoop::run(const Operands& operands, int64_t row, int64_t rows, int64_t column,
                      int64_t columns, Block tile) const {
  std::array<Block, Program::kMaxOperands + 1> blocks;
  const size_t count = steps_.size();
  const size_t first = tile_ == Tile::FirstInput ? 1 : 0;
  for (int64_t done = 0; done < rows;) {
    const int64_t height = std::min(rows - done, even_rows(row + done));
    for (size_t i = 0; i < count; ++i) blocks[first + i] = block(operands, i, row + done, column);
    if (tile_ != Tile::None) blocks[tile_ == Tile::FirstInput ? 0 : count] = tile.at(done, 0);
    interpreter_.run(blocks.data(), height, columns);
    done += height;
  }
}

Program copy_program(DType dtype) { return single_instruction(Op::Cast, dtype, {dtype}); }

std::vector<Layout> operand_layouts(const KernelRequest& request, size_t first_input) {
  std::vector<Layout> layouts;
  for (const Layout& layout : request.inputs.subspan(first_input)) layouts.push_back(layout);
  for (const Layout& layout : request.outputs) layouts.push_back(layout);
  return layouts;
}

Program epilogue_of(const KernelRequest& request) {
  const auto* fused = std::get_if<prim::Fused>(&request.primitive);
  return fused != nullptr ? fused->region->program : copy_program(request.outputs[0].dtype);
}

}  // namespace tensel::cpu
