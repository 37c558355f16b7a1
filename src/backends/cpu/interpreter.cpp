#include "backends/cpu/interpreter.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <optional>
#include <utility>

#include "core/arithmetic.h"
#include "core/check.h"
#include "core/element.h"

namespace tensel::cpu {
namespace {

constexpr size_t kMaxSlots = Program::kMaxOperands + Program::kMaxInstructions + 8;
/// Leaves room in a 32 KB cache for the lines that are on their way in.
constexpr int64_t kTileBytes = 20 << 10;
constexpr int64_t kLineBytes = 64;
constexpr size_t kAdamSteps = 4;
/// To move a few elements of one row into a slot, or out of it.
constexpr double kRowCopyNanoseconds = 2;
/// So many elements are copied in the time that it takes to start a step.
constexpr int64_t kCopiesPerStep = 200;

/// Rewrites arithmetic on 16-bit floats as float32 arithmetic between conversions.
Program widen_halves(const Program& program) {
  Program wide{program.inputs, {}, {}};
  std::vector<ValueId> renamed;
  for (size_t input = 0; input < program.inputs.size(); ++input)
    renamed.push_back(static_cast<ValueId>(input));
  for (Instruction instruction : program.code) {
    const bool only_moves = instruction.op == Op::Cast || instruction.op == Op::Select;
    for (ValueId& arg : instruction.operands()) {
      arg = renamed[arg];
      if (!only_moves && is_half(wide.dtype_of(arg))) arg = wide.append({Op::Cast, float32, {arg}});
    }
    const DType dtype = instruction.dtype;
    if (!only_moves) instruction.dtype = compute_dtype(dtype);
    const ValueId result = wide.append(instruction);
    renamed.push_back(instruction.dtype == dtype ? result
                                                 : wide.append({Op::Cast, dtype, {result}}));
  }
  for (const ValueId output : program.outputs) wide.outputs.push_back(renamed[output]);
  return wide;
}

/// Sets `nanoseconds` to a rough time for each element.
Loop find_loop(Op op, DType input, DType result, double& nanoseconds) {
  nanoseconds = op == Op::Div || op == Op::Sqrt || op == Op::Rsqrt ? 0.15 : 0.05;
  if (const Loop loop = find_arithmetic_loop(op, input, result)) return loop;
  nanoseconds = 0.5;
  if (const Loop loop = find_math_loop(op, input)) return loop;
  nanoseconds = op >= Op::FloorDiv && op <= Op::Atan2 ? 5 : 0.2;
  const Loop loop = find_plain_loop(op, input, result);
  require<TypeError>(loop != nullptr, "{}: {} is not supported", to_string(op), input);
  return loop;
}

/// One loop, and the values that it reads and makes.
struct Pass {
  Loop loop;
  ValueId result;
  std::vector<ValueId> args;
};

/// The pass for an instruction and the next, if the first feeds the second alone and they have a
/// loop.
std::optional<Pass> pair_at(const Program& program, size_t index) {
  if (index + 1 == program.code.size()) return std::nullopt;
  const Instruction& inner = program.code[index];
  const Instruction& outer = program.code[index + 1];
  const auto value = static_cast<ValueId>(program.inputs.size() + index);
  const std::span<const ValueId> args = outer.operands();
  const bool is_float32 = (is_comparison(outer.op) ? inner.dtype : outer.dtype) == float32 &&
                          program.dtype_of(inner.operands().back()) == float32;
  if (!is_float32 || program.last_reader(value) != value + 1 ||
      std::ranges::count(args, value) != 1 || std::ranges::count(program.outputs, value) > 0)
    return std::nullopt;
  Pass pass{find_pair_loop(inner.op, outer.op, std::ranges::find(args, value) - args.begin()),
            static_cast<ValueId>(value + 1),
            {inner.operands().begin(), inner.operands().end()}};
  std::ranges::remove_copy(args, std::back_inserter(pass.args), value);
  return pass.loop != nullptr ? std::optional(pass) : std::nullopt;
}

void repeat_element(std::byte* to, const std::byte* element, int64_t count, int64_t bytes) {
  with_element_size(bytes, [&]<class T>(T value) {
    std::memcpy(&value, element, sizeof(T));
    for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * sizeof(T), &value, sizeof(T));
  });
}

}  // namespace

struct Interpreter::Frame {
  alignas(64) std::array<std::byte, kTileBytes> tile;
  std::array<Stream, kMaxSlots> streams;
  /// The inputs that are one value; their streams are set once.
  uint32_t uniform = 0;
  /// The next tile of each operand that streams from memory, and how much of it each step fetches.
  struct Upcoming {
    const std::byte* next;
    int64_t step_bytes;
  };
  std::array<Upcoming, Program::kMaxOperands> upcoming;
  size_t upcoming_count = 0;
};

Interpreter::Interpreter(const Program& narrow_program, bool reads_memory)
    : reads_memory_(reads_memory) {
  const Program program = widen_halves(narrow_program);
  input_count_ = program.inputs.size();

  size_t widest = 1;
  for (size_t value = 0; value < program.value_count(); ++value)
    widest = std::max(widest, element_size(program.dtype_of(value)));
  for (const DType dtype : program.inputs) element_bytes_.push_back(element_size(dtype));
  for (const ValueId output : program.outputs)
    element_bytes_.push_back(element_size(program.dtype_of(output)));
  for (const uint8_t bytes : element_bytes_) nanoseconds_per_element_ += bytes * 0.015;

  assign_slots(program);
  if (ends_with_adam()) adam_ = find_adam_loop();
  tile_elements_ = kTileBytes / static_cast<int64_t>(slot_count_ * widest) / kGranule * kGranule;
  slot_bytes_ = tile_elements_ * static_cast<int64_t>(widest);
  is_copy_ = program.code.size() == 1 && element_bytes_.size() == 2 &&
             program.code[0].op == Op::Cast && program.code[0].dtype == program.inputs[0];
}

void Interpreter::assign_slots(const Program& program) {
  const size_t operand_count = element_bytes_.size();
  std::vector<uint8_t> slot_of(program.value_count());
  std::iota(slot_of.begin(), slot_of.begin() + static_cast<ptrdiff_t>(input_count_), 0);
  std::vector<uint8_t> free_slots;
  slot_count_ = operand_count;
  for (size_t index = 0; index < program.code.size(); ++index) {
    const Instruction& instruction = program.code[index];
    const std::span<const ValueId> args = instruction.operands();
    double nanoseconds = 0;
    const Loop loop =
        find_loop(instruction.op, program.dtype_of(args.back()), instruction.dtype, nanoseconds);
    nanoseconds_per_element_ += nanoseconds;
    const Pass pass =
        pair_at(program, index)
            .value_or(
                Pass{loop, static_cast<ValueId>(input_count_ + index), {args.begin(), args.end()}});
    index = pass.result - input_count_;

    const auto output = std::ranges::find(program.outputs, pass.result);
    if (output != program.outputs.end()) {
      slot_of[pass.result] = input_count_ + (output - program.outputs.begin());
    } else if (free_slots.empty()) {
      slot_of[pass.result] = slot_count_++;
    } else {
      slot_of[pass.result] = free_slots.back();
      free_slots.pop_back();
    }
    Step step{pass.loop,
              slot_of[pass.result],
              static_cast<uint8_t>(element_size(program.dtype_of(pass.result))),
              {}};
    for (size_t i = 0; i < step.args.size(); ++i)
      step.args[i] = slot_of[pass.args[std::min(i, pass.args.size() - 1)]];
    steps_.push_back(step);
    for (const ValueId arg : pass.args) {
      const bool is_done = slot_of[arg] >= operand_count && program.last_reader(arg) <= pass.result;
      if (is_done && std::ranges::count(free_slots, slot_of[arg]) == 0)
        free_slots.push_back(slot_of[arg]);
    }
  }
}

// Its root and its division keep one unit of the processor busy, and the rest then costs nothing.
bool Interpreter::ends_with_adam() const {
  if (steps_.size() < kAdamSteps) return false;
  const auto last = std::span(steps_).last<kAdamSteps>();
  const Step &mean = last[0], &power = last[1], &root = last[2], &update = last[3];
  const auto is_output = [&](const Step& step) { return step.result < element_bytes_.size(); };
  return update.loop == find_pair_loop(Op::Div, Op::MulAdd, 0) &&
         root.loop == find_pair_loop(Op::Sqrt, Op::MulAdd, 0) &&
         power.loop == find_pair_loop(Op::Mul, Op::MovingAverage, 1) &&
         mean.loop == find_arithmetic_loop(Op::MovingAverage, float32, float32) &&
         is_output(mean) && is_output(power) && !is_output(root) && is_output(update) &&
         power.args[0] == mean.args[1] && power.args[1] == mean.args[1] &&
         power.args[2] != mean.result && root.args[0] == power.result &&
         update.args[0] == mean.result && update.args[1] == root.result &&
         update.args[3] != mean.result && update.args[3] != power.result &&
         update.args[3] != root.result;
}

// False, with nothing done, unless the coefficients are numbers and the other operands are arrays.
bool Interpreter::run_adam(const Frame& frame, int64_t rows, int64_t granules) const {
  const auto last = std::span(steps_).last<kAdamSteps>();
  const Step &mean = last[0], &power = last[1], &root = last[2], &update = last[3];
  bool fits = true;
  const auto array = [&](uint8_t slot) {
    fits = fits && frame.streams[slot].granule_step != 0;
    return frame.streams[slot];
  };
  const auto number = [&](uint8_t slot) {
    fits = fits && slot < input_count_ && (frame.uniform >> slot & 1) != 0;
    return fits ? *reinterpret_cast<const float*>(frame.streams[slot].data) : 0;
  };
  const AdamStreams streams{array(mean.args[1]),   array(mean.args[0]),  array(power.args[2]),
                            array(update.args[3]), array(mean.result),   array(power.result),
                            array(update.result),  number(mean.args[2]), number(power.args[3]),
                            number(root.args[1]),  number(root.args[2]), number(update.args[2])};
  if (fits) adam_(streams, rows, granules);
  return fits;
}

void Interpreter::run(const Block* operands, int64_t rows, int64_t columns) const {
  if (is_copy_) return copy_block(operands[1], operands[0], rows, columns, element_bytes_[0]);
  Frame frame;
  bool is_one_row = true;
  bool is_side_by_side = true;
  int64_t arrays = 0;
  for (size_t i = 0; i < element_bytes_.size(); ++i) {
    const Block& operand = operands[i];
    is_one_row = is_one_row && operand.row_step == columns * operand.column_step;
    if (i >= input_count_ || (operand.column_step != 0 && columns > 1) ||
        (operand.row_step != 0 && rows > 1)) {
      is_side_by_side = is_side_by_side && operand.column_step == element_bytes_[i];
      ++arrays;
      continue;
    }
    frame.uniform |= 1U << i;
    frame.streams[i] = {frame.tile.data() + i * slot_bytes_, 0, 0};
    repeat_element(frame.streams[i].data, operand.data, kGranule, element_bytes_[i]);
  }
  if (is_one_row) columns *= std::exchange(rows, 1);
  const int64_t whole = columns - columns % kGranule;
  if (whole == columns) return run_granules(operands, rows, columns, frame);
  const bool is_tiny = rows * whole * arrays <= kCopiesPerStep * std::ssize(steps_);
  if (whole == 0 || (is_tiny && columns <= tile_elements_) ||
      is_nearly_flat(operands, rows, columns))
    return run_packed(operands, rows, 0, columns, frame);
  if (is_side_by_side &&
      nanoseconds_per_element_ * static_cast<double>(kGranule - columns % kGranule) <
          kRowCopyNanoseconds * static_cast<double>(arrays))
    return run_overlapping(operands, rows, columns, frame);
  run_granules(operands, rows, whole, frame);
  run_packed(operands, rows, whole, columns - whole, frame);
}

Block Interpreter::slot_block(Frame& frame, size_t operand, int64_t width) const {
  const int64_t bytes = element_bytes_[operand];
  return {frame.tile.data() + operand * slot_bytes_, width * bytes, bytes};
}

// True for many short rows that follow each other in every operand but those that repeat one.
bool Interpreter::is_nearly_flat(const Block* operands, int64_t rows, int64_t columns) const {
  // Repeated rows are first copied to fill a tile, which long ones repay more slowly.
  const int64_t fewest_tiles = columns < 2 * kGranule ? 2 : 8;
  if (columns * kGranule > tile_elements_ || rows * columns < fewest_tiles * tile_elements_)
    return false;
  return std::ranges::all_of(std::span(operands, element_bytes_.size()), [&](const Block& operand) {
    return operand.row_step == 0 || operand.row_step == columns * operand.column_step;
  });
}

void Interpreter::run_steps(Frame& frame, int64_t rows, int64_t granules) const {
  Stream* streams = frame.streams.data();
  for (const Step& step : steps_) {
    if (adam_ != nullptr && &step == &steps_[steps_.size() - kAdamSteps] &&
        run_adam(frame, rows, granules))
      return;
    if (step.result >= element_bytes_.size()) {
      const int64_t granule_bytes = kGranule * step.element_bytes;
      streams[step.result] = {frame.tile.data() + step.result * slot_bytes_,
                              granules * granule_bytes, granule_bytes};
    }
    for (auto& [next, step_bytes] : std::span(frame.upcoming).first(frame.upcoming_count)) {
      for (const std::byte* end = next + step_bytes; next != end; next += kLineBytes)
        __builtin_prefetch(next, 0, 2);
    }
    const auto [a, b, c, d] = step.args;
    step.loop(streams[step.result], {streams + a, streams + b, streams + c, streams + d}, rows,
              granules);
  }
}

// Operands with adjacent columns are used in place; the others pass through their slots.
void Interpreter::run_granules(const Block* operands, int64_t rows, int64_t columns,
                               Frame& frame) const {
  const size_t count = element_bytes_.size();
  int64_t tile_width = std::min(columns, tile_elements_);
  for (size_t i = 0; i < count; ++i) {
    const bool is_transposed =
        operands[i].row_step == element_bytes_[i] && operands[i].column_step > element_bytes_[i];
    if (is_transposed && rows > 1)
      tile_width = std::min(tile_width, tile_elements_ >= 1024 ? 4 * kGranule : 2 * kGranule);
  }
  int64_t tile_height = rows * tile_width <= tile_elements_ ? rows : tile_elements_ / tile_width;
  if (tile_height < rows && tile_height > 8) tile_height -= tile_height % 8;

  // One step streams by itself. With several, memory would stand idle during all but the first.
  constexpr int64_t kLongRow = 1 << 15;
  const bool prefetches = reads_memory_ && steps_.size() > 1 && columns >= kLongRow;
  const int64_t step_elements = prefetches ? ceil_div(tile_width, std::ssize(steps_)) : 0;

  for (int64_t row = 0; row < rows; row += tile_height) {
    const int64_t height = std::min(tile_height, rows - row);
    for (int64_t column = 0; column < columns; column += tile_width) {
      const int64_t width = std::min(tile_width, columns - column);
      const auto slot = [&](size_t i) { return slot_block(frame, i, width); };
      for (size_t i = 0; i < count; ++i) {
        if ((frame.uniform >> i & 1) != 0) continue;
        const Block operand = operands[i].at(row, column);
        const int64_t bytes = element_bytes_[i];
        if (operand.column_step == bytes) {
          frame.streams[i] = {operand.data, operand.row_step, kGranule * bytes};
          if (prefetches)
            frame.upcoming[frame.upcoming_count++] = {operand.data + width * bytes,
                                                      round_up(step_elements * bytes, kLineBytes)};
        } else if (operand.column_step == 0) {
          frame.streams[i] = {slot(i).data, kGranule * bytes, 0};
          for (int64_t k = 0; k < height; ++k)
            repeat_element(slot(i).data + k * kGranule * bytes, operand.at(k, 0).data, kGranule,
                           bytes);
        } else {
          frame.streams[i] = {slot(i).data, width * bytes, kGranule * bytes};
          if (i < input_count_) copy_block(slot(i), operand, height, width, bytes);
        }
      }
      run_steps(frame, height, width / kGranule);
      frame.upcoming_count = 0;
      for (size_t i = input_count_; i < count; ++i) {
        if (operands[i].column_step != element_bytes_[i])
          copy_block(operands[i].at(row, column), slot(i), height, width, element_bytes_[i]);
      }
    }
  }
}

// The last granule of each row is moved back until it ends with the row. It goes first, and an
// output that takes an input's place waits in its slot until the other granules have read that.
void Interpreter::run_overlapping(const Block* operands, int64_t rows, int64_t columns,
                                  Frame& frame) const {
  const size_t count = element_bytes_.size();
  const auto inputs = std::span(operands, input_count_);
  uint32_t waiting = 0;
  for (size_t i = input_count_; i < count; ++i) {
    if (std::ranges::contains(inputs, operands[i].data, &Block::data)) waiting |= 1U << i;
  }
  const auto slot = [&](size_t i) { return slot_block(frame, i, kGranule); };
  const int64_t tile_height =
      std::clamp<int64_t>(4 * tile_elements_ / columns, 1, tile_elements_ / kGranule);
  std::array<Block, Program::kMaxOperands> band{};
  for (int64_t row = 0; row < rows; row += tile_height) {
    const int64_t height = std::min(tile_height, rows - row);
    for (size_t i = 0; i < count; ++i) {
      band[i] = operands[i].at(row, 0);
      if ((frame.uniform >> i & 1) != 0) continue;
      const Block last = (waiting >> i & 1) != 0 ? slot(i) : band[i].at(0, columns - kGranule);
      frame.streams[i] = {last.data, last.row_step, kGranule * last.column_step};
    }
    run_steps(frame, height, 1);
    run_granules(band.data(), height, columns - columns % kGranule, frame);
    for (size_t i = input_count_; i < count; ++i) {
      if ((waiting >> i & 1) != 0)
        copy_block(band[i].at(0, columns - kGranule), slot(i), height, kGranule, element_bytes_[i]);
    }
  }
}

// A few columns of many rows are packed side by side in the slots, unless they already lie so. The
// last granule is filled with copies of a real element, which can raise no error of their own.
void Interpreter::run_packed(const Block* operands, int64_t rows, int64_t first_column,
                             int64_t columns, Frame& frame) const {
  const size_t count = element_bytes_.size();
  int64_t tile_height = rows * columns <= tile_elements_ ? rows : tile_elements_ / columns;
  if (tile_height > kGranule && rows > 4 * kGranule) tile_height -= tile_height % kGranule;
  const auto slot = [&](size_t i) { return slot_block(frame, i, columns); };
  for (int64_t row = 0; row < rows; row += tile_height) {
    const int64_t height = std::min(tile_height, rows - row);
    const int64_t granules = ceil_div(height * columns, kGranule);
    const bool is_whole = granules * kGranule == height * columns;
    const auto is_in_place = [&](size_t i) {
      return is_whole && operands[i].row_step == slot(i).row_step &&
             operands[i].column_step == slot(i).column_step;
    };
    for (size_t i = 0; i < count; ++i) {
      if ((frame.uniform >> i & 1) != 0) continue;
      const int64_t bytes = element_bytes_[i];
      const Block operand = operands[i].at(row, first_column);
      frame.streams[i] = {is_in_place(i) ? operand.data : slot(i).data, 0, kGranule * bytes};
      const bool is_still_there = row > 0 && operand.row_step == 0 && is_whole;
      if (i >= input_count_ || is_in_place(i) || is_still_there) continue;
      if (!is_whole)
        repeat_element(slot(i).data + (granules - 1) * kGranule * bytes, operand.data, kGranule,
                       bytes);
      copy_block(slot(i), operand, height, columns, bytes);
    }
    run_steps(frame, 1, granules);
    for (size_t i = input_count_; i < count; ++i) {
      if (!is_in_place(i))
        copy_block(operands[i].at(row, first_column), slot(i), height, columns, element_bytes_[i]);
    }
  }
}

}  // namespace tensel::cpu
