#include "backends/cuda/region.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

namespace tensel::cuda {
namespace {

#define TENSEL_FUNCTION_NAME(op, name, arity) #op,
constexpr std::string_view kFunctionNames[] = {TENSEL_OPCODES(TENSEL_FUNCTION_NAME)};
#undef TENSEL_FUNCTION_NAME

bool divides_integers(const Instruction& instruction) {
  return instruction.op >= Op::FloorDiv && instruction.op <= Op::Fmod &&
         is_integer(instruction.dtype);
}

/// Each result is rounded to its dtype, as if it had been stored.
std::string expression(const Instruction& instruction) {
  const auto& [a, b, c] = instruction.args;
  if (instruction.op == Op::Select) return fmt::format("widen(v{}) ? v{} : v{}", a, b, c);
  const std::string_view type = type_name(instruction.dtype);
  if (instruction.op == Op::Cast) return fmt::format("convert<{}>(v{})", type, a);
  return fmt::format("convert<{}>(op::{}(widen(v{})))", type,
                     kFunctionNames[static_cast<size_t>(instruction.op)],
                     fmt::join(instruction.operands(), "), widen(v"));
}

void print_loads(Source& source, const Region& region, const Space& space) {
  std::string fields;
  std::string values;
  for (size_t i = 0; i < region.loads.size(); ++i) {
    source.reader(fmt::format("load{}", i), region.loads[i], space);
    fields +=
        fmt::format(" Vec<{}, {}> in{};", type_name(region.loads[i].layout.dtype), space.lanes, i);
    values += fmt::format("load{}({}), ", i, space.arguments());
  }
  source.print("struct Loaded {{{} bool is_stopped; }};", fields);
  source.print("Loaded load({}) const {{ return {{{}has_fault()}}; }}", space.parameters(), values);
}

}  // namespace

Region Region::storing(DType dtype, const Operand& output) {
  return {single_instruction(Op::Cast, output.layout.dtype, {dtype}), {}, {output}};
}

Dims Region::order() const {
  std::vector<Layout> layouts;
  for (const Operands* operands : {&stores, &loads}) {
    for (const Operand& operand : *operands) layouts.push_back(operand.layout);
  }
  return memory_order(layouts);
}

bool Region::only_stores() const {
  return loads.empty() &&
         program == single_instruction(Op::Cast, program.inputs[0], program.inputs);
}

int Region::vectors_in_flight(int most) const {
  const auto arrays =
      std::ranges::count_if(loads, [](const Operand& load) { return !is_uniform(load.layout); });
  return std::clamp(8 / static_cast<int>(std::bit_ceil<size_t>(arrays)), 1, most);
}

void print_region(Source& source, const Region& region, const Space& space) {
  const Program& program = region.program;
  const size_t supplied = program.inputs.size() - region.loads.size();
  print_loads(source, region, space);
  for (size_t i = 0; i < region.stores.size(); ++i)
    source.writer(fmt::format("store{}", i), region.stores[i], space);
  if (std::ranges::any_of(program.code, divides_integers))
    source.reporter("reject_division", {FaultSite::Kind::Division});

  source.print("__forceinline__ auto evaluate(const Loaded& loaded, {}{}) const {{",
               supplied == 0 ? ""
                             : fmt::format("Vec<{}, {}> supplied, ", type_name(program.inputs[0]),
                                           space.lanes),
               space.parameters());
  for (size_t i = 0; i < program.outputs.size(); ++i)
    source.print("  Vec<{}, {}> out{};", type_name(program.dtype_of(program.outputs[i])),
                 space.lanes, i);
  source.print("#pragma unroll\n  for (int lane = 0; lane < {}; ++lane) {{", space.lanes);
  size_t value = 0;
  if (supplied > 0) source.print("    const auto v{} = supplied[lane];", value++);
  for (size_t i = 0; i < region.loads.size(); ++i)
    source.print("    const auto v{} = loaded.in{}[lane];", value++, i);
  for (const Instruction& instruction : program.code) {
    if (divides_integers(instruction))
      source.print("    if (v{} == 0) reject_division(v{});", instruction.args[1],
                   instruction.args[0]);
    source.print("    const auto v{} = {};", value++, expression(instruction));
  }
  for (size_t i = 0; i < program.outputs.size(); ++i)
    source.print("    out{}[lane] = v{};", i, program.outputs[i]);
  source.print("  }}");
  for (size_t i = 0; i < region.stores.size(); ++i)
    source.print("  if (!loaded.is_stopped) store{0}({1}, out{0});", i, space.arguments());
  source.print("  return out{};\n}}", program.outputs.size() - 1);
}

}  // namespace tensel::cuda
