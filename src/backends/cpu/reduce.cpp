#include <algorithm>
#include <bit>
#include <limits>

#include "backends/cpu/elementwise.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/simd/folds.h"
#include "core/element.h"

namespace tensel::cpu {
namespace {

using prim::Fold;

/// Every total is 8 bytes, of the dtype that FoldLoops gives it.
using Total = std::array<std::byte, 8>;

constexpr int64_t kTileElements = 2048;
constexpr int64_t kMaxTotals = 1024;
/// The most terms that are added in float32 before they join a float64 total.
constexpr int64_t kMaxTileRows = 128;

DType working_dtype(Fold fold, DType input) {
  if (is_floating_point(input) || input == uint64) return compute_dtype(input);
  // Any byte but 0 is true, so only a sum must convert them.
  if (input == bool_ && fold >= Fold::Max) return bool_;
  return (input == bool_ || input == uint8) && fold != Fold::Prod ? uint8 : int64;
}

DType total_dtype_of(DType working) {
  return is_floating_point(working) ? float64 : working == uint64 ? uint64 : int64;
}

Total neutral_total(Fold fold, DType input, DType total) {
  if (fold <= Fold::Prod || input == bool_) {
    const int value = fold == Fold::Prod || fold == Fold::Min ? 1 : 0;
    return total == float64 ? std::bit_cast<Total>(static_cast<double>(value))
                            : std::bit_cast<Total>(int64_t{value});
  }
  const bool is_max = fold == Fold::Max;
  if (total == float64)
    return std::bit_cast<Total>((is_max ? -1 : 1) * std::numeric_limits<double>::infinity());
  if (total == uint64) return std::bit_cast<Total>(is_max ? uint64_t{0} : UINT64_MAX);
  return std::bit_cast<Total>(is_max ? INT64_MIN : INT64_MAX);
}

/// The operands as [groups][rows][columns], where each group's rows are folded together. Columns
/// are folded too, unless the innermost dimension in memory is kept.
struct Arrangement {
  std::vector<Layout> layouts;
  bool keeps_columns = false;
  int64_t groups = 1;
  int64_t rows = 1;
  int64_t columns = 1;

  Arrangement(std::vector<Layout> operands, const Layout& result, const Dims& axes)
      : layouts(std::move(operands)) {
    const Shape shape = layouts[0].shape;
    const Dims by_input = memory_order(layouts);
    Dims kept;
    Dims folded;
    int64_t innermost = -1;
    for (const int64_t axis : memory_order(result)) {
      if (!axes.contains(axis) && shape[axis] != 1) kept.push_back(axis);
    }
    for (const int64_t axis : by_input) {
      if (axes.contains(axis) || shape[axis] == 1) folded.push_back(axis);
      if (shape[axis] != 1) innermost = axis;
    }
    keeps_columns = !kept.empty() && kept.back() == innermost;

    Dims order = kept;
    order.append(folded);
    for (Layout& layout : layouts) layout = permuted(layout, order);
    collapse(layouts, kept.size(), order.size());
    const size_t kept_rank = collapse(layouts, 0, kept.size());
    for (Layout& layout : layouts) {
      if (keeps_columns) {
        std::rotate(layout.shape.begin() + kept_rank - 1, layout.shape.begin() + kept_rank,
                    layout.shape.end());
        std::rotate(layout.strides.begin() + kept_rank - 1, layout.strides.begin() + kept_rank,
                    layout.strides.end());
      } else if (layout.rank() == kept_rank) {
        layout.shape.push_back(1);
        layout.strides.push_back(1);
      }
    }
    const Shape& loops = layouts[0].shape;
    const size_t group_rank = kept_rank - (keeps_columns ? 1 : 0);
    groups = loops.slice(0, group_rank).product();
    rows = loops.slice(group_rank, loops.size() - 1).product();
    columns = loops.back();
  }
};

/// Long reductions with few results are cut into pieces, by their shape alone. Pieces leave their
/// totals in scratch, and those are folded in order.
class ReduceKernel final : public Kernel {
 public:
  ReduceKernel(Fold fold, bool squares, const Program& prologue, DType input, DType result,
               const Arrangement& arrangement)
      : loop_(prologue, arrangement.layouts, ProgramLoop::Tile::LastOutput),
        working_(prologue.dtype_of(prologue.outputs.back())),
        total_dtype_(total_dtype_of(working_)),
        folds_(squares ? find_square_sum_loops() : find_fold_loops(fold, working_)),
        fold_pieces_(find_fold_loops(fold, total_dtype_).across),
        finish_(single_instruction(Op::Cast, result, {total_dtype_})),
        neutral_(neutral_total(fold, input, total_dtype_)),
        result_bytes_(static_cast<int64_t>(element_size(result))),
        reads_in_place_(prologue == copy_program(working_) &&
                        arrangement.layouts[0].strides.back() == 1),
        keeps_columns_(arrangement.keeps_columns),
        groups_(arrangement.groups),
        rows_(arrangement.rows),
        columns_(arrangement.columns) {
    constexpr int64_t kPieceElements = 1 << 15;
    constexpr int64_t kEnoughUnits = 256;
    const int64_t width = keeps_columns_ ? std::min(columns_, kMaxTotals) : columns_;
    if (keeps_columns_) column_blocks_ = ceil_div(columns_, kMaxTotals);
    groups_per_unit_ =
        std::clamp<int64_t>(4 * kTileElements / std::max<int64_t>(rows_ * columns_, 1), 1,
                            keeps_columns_ ? kMaxTotals / width : kMaxTotals);
    units_ = ceil_div(groups_, groups_per_unit_) * column_blocks_;
    const int64_t wanted =
        std::clamp<int64_t>(rows_ * width / kPieceElements, 1, ceil_div(kEnoughUnits, units_));
    row_pieces_ = std::clamp<int64_t>(rows_ / (keeps_columns_ ? 32 : 1), 1, wanted);
    column_pieces_ = keeps_columns_ ? 1 : wanted / row_pieces_;
    const double per_element = reads_in_place_ ? 0.015 * static_cast<double>(element_size(working_))
                                               : 0.03 + loop_.nanoseconds_per_element();
    const double per_unit = static_cast<double>(groups_per_unit_ * rows_) *
                            (static_cast<double>(width) * per_element + 2);
    partition_ = Partition(units_ * pieces(), per_unit / static_cast<double>(pieces()));
  }

  size_t scratch_bytes() const override {
    return pieces() > 1 ? pieces() * result_count() * sizeof(Total) : 0;
  }

  void run(const Launch& launch) const override {
    const Operands operands = operands_of(launch);
    auto* partial = reinterpret_cast<Total*>(launch.scratch);
    std::byte* result = launch.outputs.back();
    partition_.run([&](int64_t begin, int64_t end, int /*thread*/) {
      alignas(64) std::array<Total, kMaxTotals> totals;
      for (int64_t item = begin; item < end; ++item) {
        const int64_t piece = item / units_;
        const auto [first, count] = fold_unit(operands, item % units_, piece, totals.data());
        if (pieces() > 1) {
          std::copy_n(totals.data(), count, partial + piece * result_count() + first);
        } else {
          finish(totals.data(), result, first, count);
        }
      }
    });
    if (pieces() == 1) return;
    fold_pieces_(partial + result_count(), result_count(), pieces() - 1, result_count(), partial);
    finish(partial, result, 0, result_count());
  }

 private:
  struct Range {
    int64_t first;
    int64_t count;
  };

  static Range part(int64_t total, int64_t index, int64_t parts) {
    const int64_t first = std::min(total, index * ceil_div(total, parts));
    return {first, std::min(ceil_div(total, parts), total - first)};
  }

  int64_t pieces() const { return row_pieces_ * column_pieces_; }
  int64_t result_count() const { return keeps_columns_ ? groups_ * columns_ : groups_; }

  void finish(const Total* totals, std::byte* result, int64_t first, int64_t count) const {
    const std::array<Block, 2> blocks{block_of(totals, 0),
                                      Block{result + first * result_bytes_, 0, result_bytes_}};
    finish_.run(blocks.data(), 1, count);
  }

  /// Returns which results the totals are.
  Range fold_unit(const Operands& operands, int64_t unit, int64_t piece, Total* totals) const {
    const int64_t group = unit / column_blocks_ * groups_per_unit_;
    const int64_t group_count = std::min(groups_per_unit_, groups_ - group);
    const int64_t first_kept = unit % column_blocks_ * kMaxTotals;
    const Range columns = keeps_columns_
                              ? Range{first_kept, std::min(kMaxTotals, columns_ - first_kept)}
                              : part(columns_, piece % column_pieces_, column_pieces_);
    const int64_t width = keeps_columns_ ? columns.count : 1;
    const Range results{keeps_columns_ ? group * columns_ + columns.first : group,
                        group_count * width};
    std::fill_n(totals, results.count, neutral_);
    // A unit of several groups is never cut into pieces.
    const Range rows = part(rows_ * group_count, piece / column_pieces_, row_pieces_);
    if (columns.count > 0) fold_rows(operands, group * rows_, rows, columns, totals);
    return results;
  }

  /// `rows` counts from `origin`, where the group of the first totals starts.
  void fold_rows(const Operands& operands, int64_t origin, Range rows, Range columns,
                 Total* totals) const {
    alignas(64) std::array<std::byte, kTileElements * sizeof(Total)> tile;
    const auto bytes = static_cast<int64_t>(element_size(working_));
    const int64_t tile_width = std::min(
        columns.count, keeps_columns_ && !reads_in_place_ ? kTileElements / 8 : kTileElements);
    int64_t tile_height = reads_in_place_
                              ? std::max(kMaxTileRows, 4 * kTileElements / tile_width)
                              : std::ssize(tile) / std::max<int64_t>(bytes, 4) / tile_width;
    if (tile_height > kGranule) tile_height -= tile_height % kGranule;
    for (int64_t row = rows.first, end = row + rows.count; row < end;) {
      const int64_t height = std::min({tile_height, end - row, loop_.even_rows(origin + row)});
      for (int64_t column = 0; column < columns.count; column += tile_width) {
        const int64_t width = std::min(tile_width, columns.count - column);
        const int64_t place = columns.first + column;
        const Block values = reads_in_place_ ? loop_.block(operands, 0, origin + row, place)
                                             : Block{tile.data(), width * bytes, bytes};
        if (!reads_in_place_) loop_.run(operands, origin + row, height, place, width, values);
        fold_tile(values, {row, height}, width, totals + (keeps_columns_ ? column : 0));
      }
      row += height;
    }
  }

  void fold_tile(Block values, Range rows, int64_t width, Total* totals) const {
    const int64_t step = values.row_step / values.column_step;
    if (!keeps_columns_ && rows_ == 1)
      return folds_.along(values.data, step, rows.count, width, totals + rows.first, 1);
    int64_t group = rows.first / rows_;
    for (int64_t done = 0; done < rows.count;) {
      const int64_t left = (group + 1) * rows_ - rows.first - done;
      const int64_t height = std::min({kMaxTileRows, rows.count - done, left});
      const std::byte* data = values.at(done, 0).data;
      if (keeps_columns_) {
        folds_.across(data, step, height, width, totals + group * columns_);
      } else {
        folds_.along(data, step, height, width, totals + group, 0);
      }
      done += height;
      if (height == left) ++group;
    }
  }

  ProgramLoop loop_;
  DType working_;
  DType total_dtype_;
  FoldLoops folds_;
  decltype(FoldLoops::across) fold_pieces_;
  Interpreter finish_;
  Total neutral_;
  int64_t result_bytes_;
  bool reads_in_place_;
  bool keeps_columns_;
  int64_t groups_;
  int64_t rows_;
  int64_t columns_;
  /// A unit is the work behind at most kMaxTotals results.
  int64_t groups_per_unit_ = 1;
  int64_t column_blocks_ = 1;
  int64_t units_ = 1;
  int64_t row_pieces_ = 1;
  int64_t column_pieces_ = 1;
  Partition partition_;
};

/// Takes a last instruction off the prologue if all that it does is square the terms of the sum.
bool drop_square(Program& prologue) {
  if (prologue.code.empty() || prologue.outputs.back() + 1U != prologue.value_count()) return false;
  const auto [op, dtype, args] = prologue.code.back();
  const bool is_own =
      prologue.code.size() == 1 ||
      (args[0] >= prologue.inputs.size() && !std::ranges::contains(prologue.outputs, args[0]));
  if (op != Op::Mul || dtype != float32 || args[0] != args[1] || !is_own) return false;
  prologue.code.pop_back();
  prologue.outputs.back() = args[0];
  return true;
}

/// A few slices are combined as arrays, which needs no totals. Null if that would be no faster.
KernelPointer fold_slices(const prim::Reduce& primitive, const Layout& input,
                          const Layout& result) {
  constexpr int64_t kMostSlices = 16;
  const int64_t count = input.numel() / result.numel();
  if (count < 2 || count > kMostSlices || input.dtype != result.dtype || is_half(input.dtype) ||
      !Arrangement({input}, result, primitive.axes).keeps_columns)
    return nullptr;
  constexpr std::array kOps{Op::Add, Op::Mul, Op::Max, Op::Min};
  const Op op = input.dtype != bool_          ? kOps[static_cast<size_t>(primitive.fold)]
                : primitive.fold == Fold::Max ? Op::Or
                                              : Op::And;
  Program program{std::vector(count, input.dtype), {}, {0}};
  for (int64_t i = 1; i < count; ++i)
    program.outputs[0] =
        program.append({op, input.dtype, {program.outputs[0], static_cast<ValueId>(i)}});
  std::vector layouts(count, Layout{input.dtype, result.shape, input.strides});
  layouts.push_back(result);
  Layout starts = input;
  for (size_t axis = 0; axis < starts.rank(); ++axis) starts.shape[axis] /= result.shape[axis];
  std::vector<int64_t> offsets(count);
  for (int64_t i = 0; i < count; ++i)
    offsets[i] = offset_of(starts, starts.rank(), i) * input.element_bytes();
  return make_kernel(
      [offsets, combine = ElementwiseKernel(program, std::move(layouts))](const Launch& launch) {
        Operands operands;
        for (size_t i = 0; i < offsets.size(); ++i)
          operands[i] = const_cast<std::byte*>(launch.inputs[0]) + offsets[i];
        operands[offsets.size()] = launch.outputs[0];
        combine.run(operands);
      });
}

}  // namespace

KernelPointer prepare(const prim::Reduce& primitive, const KernelRequest& request) {
  std::vector<Layout> operands = operand_layouts(request);
  const Layout result = operands.back();
  operands.pop_back();

  const auto* fused = std::get_if<prim::Fused>(&request.primitive);
  if (fused == nullptr && operands[0].numel() > 0) {
    if (KernelPointer kernel = fold_slices(primitive, operands[0], result)) return kernel;
  }
  // The prologue ends by converting to a dtype that the fold loops take.
  Program prologue =
      fused != nullptr ? fused->region->program : Program{{operands[0].dtype}, {}, {0}};
  const DType input = prologue.dtype_of(prologue.outputs.back());
  const DType working = working_dtype(primitive.fold, input);
  const bool squares = primitive.fold == Fold::Sum && drop_square(prologue);
  if (working != input || prologue.code.empty())
    prologue.outputs.back() = prologue.append({Op::Cast, working, {prologue.outputs.back()}});
  return std::make_unique<ReduceKernel>(primitive.fold, squares, prologue, input, result.dtype,
                                        Arrangement(std::move(operands), result, primitive.axes));
}

}  // namespace tensel::cpu
