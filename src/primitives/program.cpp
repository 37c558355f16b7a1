#include "primitives/program.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace tensel {

ValueId Program::last_reader(ValueId value) const {
  for (size_t i = code.size(); i-- > 0;) {
    if (std::ranges::contains(code[i].operands(), value))
      return static_cast<ValueId>(inputs.size() + i);
  }
  return value;
}

Program single_instruction(Op op, DType result, std::vector<DType> inputs) {
  Program program{std::move(inputs), {}, {}};
  Instruction instruction{op, result};
  std::ranges::iota(instruction.operands(), ValueId{0});
  program.outputs = {program.append(instruction)};
  return program;
}

std::string to_string(const Program& program) {
  std::string text;
  for (const Instruction& instruction : program.code) {
    const bool is_copy =
        instruction.op == Op::Cast && instruction.dtype == program.dtype_of(instruction.args[0]);
    if (!text.empty()) text += ' ';
    text += is_copy ? "copy" : to_string(instruction.op);
  }
  return text;
}

}  // namespace tensel
