#include "backends/cpu/tail_pattern.h"

namespace tensel::cpu {

std::optional<TailPattern> TailPattern::match(const Program& epilogue, const ProgramLoop& loop) {
  const std::span<const Layout> layouts = loop.layouts();
  if (epilogue.inputs[0] != float32 || epilogue.outputs.size() != 1 ||
      epilogue.outputs[0] + 1U != epilogue.value_count() || layouts.back().strides.back() != 1)
    return std::nullopt;
  size_t next = 0;
  ValueId value = 0;
  // Takes the next instruction if it is `op` of the value so far and an operand that `fits`.
  const auto take = [&](Op op, bool (*fits)(const Layout&)) -> std::optional<size_t> {
    if (next == epilogue.code.size() || epilogue.code[next].op != op) return std::nullopt;
    const auto& args = epilogue.code[next].args;
    const ValueId other = args[0] == value ? args[1] : args[0];
    if ((args[0] != value && args[1] != value) || other == 0 || other >= epilogue.inputs.size() ||
        !fits(layouts[other - 1]))
      return std::nullopt;
    value = static_cast<ValueId>(epilogue.inputs.size() + next++);
    return other - 1;
  };

  TailPattern pattern;
  pattern.result = layouts.size() - 1;
  if (epilogue == copy_program(float32)) return pattern;
  pattern.bias = take(Op::Add, [](const Layout& layout) {
    return layout.strides.back() == 1 && layout.strides[layout.rank() - 2] == 0;
  });
  pattern.addend = take(Op::Add, [](const Layout& layout) { return layout.strides.back() == 1; });
  pattern.is_relu = next < epilogue.code.size() && epilogue.code[next].op == Op::Relu &&
                    epilogue.code[next].args[0] == value;
  if (pattern.is_relu) {
    value = static_cast<ValueId>(epilogue.inputs.size() + next++);
  } else {
    pattern.lower = take(Op::Max, is_uniform);
  }
  pattern.upper = take(Op::Min, is_uniform);
  return next == epilogue.code.size() ? std::optional(pattern) : std::nullopt;
}

}  // namespace tensel::cpu
