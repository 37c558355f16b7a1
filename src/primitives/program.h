#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "primitives/opcode.h"
#include "tensel/dtype.h"

namespace tensel {

/// Numbers a program's inputs, then the results of its instructions.
using ValueId = uint16_t;

struct Instruction {
  Op op;
  DType dtype;
  std::array<ValueId, 3> args{};

  std::span<const ValueId> operands() const { return std::span(args).first(arity(op)); }
  std::span<ValueId> operands() { return std::span(args).first(arity(op)); }
  bool operator==(const Instruction&) const = default;
};

/// Straight-line code that runs for each element of arrays of one shape.
///
/// An output may share its memory with an input of the same layout, provided that no instruction
/// after the one that computes it reads that input.
struct Program {
  /// The limits let an interpreter keep its state on the stack.
  static constexpr size_t kMaxOperands = 24;
  static constexpr size_t kMaxInstructions = 48;

  std::vector<DType> inputs;
  std::vector<Instruction> code;
  /// Distinct results of instructions.
  std::vector<ValueId> outputs;

  size_t value_count() const { return inputs.size() + code.size(); }
  DType dtype_of(ValueId value) const {
    return value < inputs.size() ? inputs[value] : code[value - inputs.size()].dtype;
  }
  ValueId append(const Instruction& instruction) {
    code.push_back(instruction);
    return static_cast<ValueId>(value_count() - 1);
  }
  /// The last instruction's result that reads `value`, or `value` itself if none does.
  ValueId last_reader(ValueId value) const;

  bool operator==(const Program&) const = default;
};

/// The program whose one output is `op` of its inputs.
Program single_instruction(Op op, DType result, std::vector<DType> inputs);

/// The names of the instructions, as in "add relu".
std::string to_string(const Program& program);

}  // namespace tensel
