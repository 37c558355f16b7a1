#include "backends/cuda/source.h"

#include <algorithm>
#include <array>
#include <bit>

#include "backends/cuda/device/fault_record.cuh"
#include "core/element.h"

namespace tensel::cuda {
namespace {

constexpr std::string_view kIndexNames = "ijk";

std::string list_indices(size_t count, std::string_view prefix) {
  std::string text;
  for (size_t i = 0; i < count; ++i)
    text += fmt::format("{}{}{}", i > 0 ? ", " : "", prefix, kIndexNames[i]);
  return text;
}

/// The enumerator of `Run` that says where a vector's elements lie.
std::string_view run_of(const Layout& layout, const Space& space) {
  if (space.lanes == 1) return "Same";
  Layout along = merged_axes(layout, space.groups[space.lane_group]);
  if (along.rank() == 0 || along.shape.back() % space.lanes != 0) return "Apart";
  if (along.strides.back() != 1) return along.strides.back() == 0 ? "Same" : "Apart";
  for (size_t group = 0; group < space.groups.size(); ++group) {
    Dims strides = merged_axes(layout, space.groups[group]).strides;
    if (group == space.lane_group) strides.pop_back();
    if (std::ranges::any_of(strides, [&](int64_t stride) { return stride % space.lanes != 0; }))
      return "Apart";
  }
  return "Adjacent";
}

}  // namespace

Space Space::vectorized(const Shape& shape, std::vector<Dims> groups, size_t lane_group) {
  const int lanes = count_along(shape, groups[lane_group]) % 4 == 0 ? 4 : 1;
  return {std::move(groups), lane_group, lanes};
}

std::string Space::parameters() const { return list_indices(groups.size(), "Index "); }
std::string Space::arguments() const { return list_indices(groups.size(), ""); }

int64_t count_along(const Shape& shape, const Dims& axes) {
  int64_t count = 1;
  for (const int64_t axis : axes) count *= shape[axis];
  return count;
}

Layout merged_axes(const Layout& layout, const Dims& axes) {
  Layout result{layout.dtype, {}, {}};
  for (const int64_t axis : axes) {
    result.shape.push_back(layout.shape[axis]);
    result.strides.push_back(layout.strides[axis]);
  }
  collapse(std::span(&result, 1), 0, result.rank());
  return result;
}

Dims without(Dims axes, const Dims& dropped) {
  for (size_t i = axes.size(); i-- > 0;) {
    if (dropped.contains(axes[i])) axes.erase(i);
  }
  return axes;
}

std::string_view type_name(DType dtype) {
  constexpr std::string_view kNames[] = {"Bool",     "uint8_t", "uint16_t", "uint32_t", "uint64_t",
                                         "int8_t",   "int16_t", "int32_t",  "int64_t",  "Float16",
                                         "BFloat16", "float",   "double"};
  return kNames[static_cast<size_t>(dtype)];
}

std::string_view wide_type_name(DType dtype) {
  return dtype == bool_ ? "bool" : type_name(compute_dtype(dtype));
}

Source::Source(std::string_view header, std::string_view algorithm) : header_(header) {
  routine_.entry = algorithm;
  add_word(0);  // For the fault record.
}

size_t Source::add_word(uint64_t word) {
  routine_.words.push_back(word);
  return routine_.words.size() - 1;
}

// Indices overshoot their bounds by a tile or a block, so 32 bits are kept for half their range.
void Source::note_magnitude(int64_t value) { needs_wide_index_ |= std::abs(value) >= 1 << 30; }

std::string Source::number(int64_t value) {
  note_magnitude(value);
  return fmt::format("number({})", add_word(static_cast<uint64_t>(value)));
}

void Source::size(std::string_view name, int64_t value) {
  print("Index {}() const {{ return {}; }}", name, number(value));
}

void Source::integer(std::string_view name, int64_t value) {
  print("int64_t {}() const {{ return words[{}]; }}", name, add_word(static_cast<uint64_t>(value)));
}

void Source::real(std::string_view name, double value) {
  print("double {}() const {{ return __longlong_as_double(words[{}]); }}", name,
        add_word(std::bit_cast<uint64_t>(value)));
}

void Source::reporter(std::string_view name, const FaultSite& site) {
  routine_.can_fault = true;
  print("void {}(int64_t value) const {{ report({}, value); }}", name, routine_.words.size());
  for (const uint64_t word : std::bit_cast<std::array<uint64_t, FaultRecord::kWords>>(site))
    add_word(word);
}

// Granlund and Montgomery's division by a multiplication and a shift.
size_t Source::add_divisor(int64_t divisor) {
  note_magnitude(divisor);
  const auto value = static_cast<uint64_t>(std::max<int64_t>(divisor, 1));
  const uint64_t shift = std::bit_width(value - 1);
  const uint64_t reciprocal = (((uint64_t{1} << shift) - value) << 32) / value + 1;
  const size_t word = add_word(value);
  add_word(shift << 32 | static_cast<uint32_t>(reciprocal));
  return word;
}

size_t Source::divisor_word(int64_t divisor) {
  for (const auto& [known, word] : divisors_) {
    if (known == divisor) return word;
  }
  return divisors_.emplace_back(divisor, add_divisor(divisor)).second;
}

void Source::divisor(std::string_view name, int64_t value) {
  const size_t word = add_divisor(value);
  print("Index {}() const {{ return number({}); }}", name, word);
  print("Index over_{}(Index index) const {{ return quotient(index, {}); }}", name, word);
}

std::string Source::quotient(std::string_view index, int64_t divisor) {
  return divisor == 1 ? fmt::format("({})", index)
                      : fmt::format("quotient({}, {})", index, divisor_word(divisor));
}

std::string Source::remainder(std::string_view index, int64_t divisor) {
  return divisor == 1 ? "0" : fmt::format("remainder({}, {})", index, divisor_word(divisor));
}

std::string Source::scaled(std::string_view index, int64_t factor) {
  if (factor == 0 || index == "0") return "0";
  return factor == 1 ? fmt::format("({})", index) : fmt::format("({}) * {}", index, number(factor));
}

std::vector<std::string> Source::coordinates(const Shape& shape, std::string index) {
  std::vector<std::string> result(shape.size());
  for (size_t axis = shape.size(); axis-- > 1;) {
    result[axis] = remainder(index, shape[axis]);
    index = quotient(index, shape[axis]);
  }
  if (!shape.empty()) result[0] = shape[0] == 1 ? "0" : index;
  return result;
}

std::string Source::offset(const Layout& layout, const Dims& axes, std::string_view index) {
  const Layout merged = merged_axes(layout, axes);
  const std::vector<std::string> places = coordinates(merged.shape, std::string(index));
  std::string sum = "Index(0)";
  for (size_t axis = 0; axis < places.size(); ++axis)
    sum += " + " + scaled(places[axis], merged.strides[axis]);
  return sum;
}

std::string Source::pointer(const Operand& operand, int lanes) {
  const Layout& layout = operand.layout;
  note_magnitude(std::max(layout.numel(), extent(layout).size() / layout.element_bytes()));
  const size_t word = add_word(0);
  routine_.pointers.push_back(
      {word, operand, std::min<size_t>(16, lanes * element_size(layout.dtype))});
  return fmt::format("reinterpret_cast<{}*>(words[{}])", type_name(layout.dtype), word);
}

std::string Source::access(const Operand& operand, const Space& space) {
  const std::string_view run = run_of(operand.layout, space);
  std::string sum;
  for (size_t group = 0; group < space.groups.size(); ++group) {
    const std::string index =
        fmt::format("{}{}", kIndexNames[group], group == space.lane_group ? " + lane" : "");
    sum += (group > 0 ? " + " : "") + offset(operand.layout, space.groups[group], index);
  }
  return fmt::format("<Run::{}, {}>({}, [&](int lane) {{ return {}; }}", run, space.lanes,
                     pointer(operand, run == "Adjacent" ? space.lanes : 1), sum);
}

void Source::reader(std::string_view name, const Operand& operand, const Space& space) {
  print("auto {}({}) const {{ return read{}); }}", name, space.parameters(),
        access(operand, space));
}

void Source::writer(std::string_view name, const Operand& operand, const Space& space) {
  print("void {}({}, Vec<{}, {}> values) const {{ write{}, values); }}", name, space.parameters(),
        type_name(operand.layout.dtype), space.lanes, access(operand, space));
}

Routine Source::finish(const Grid& grid) {
  note_magnitude(grid.blocks * grid.threads);
  constant("kThreads", grid.threads);
  routine_.text = fmt::format(R"(#include "{0}"
struct Kernel : Arguments<{1}, {2}> {{
{3}}};
extern "C" __global__ void __launch_bounds__({4}, {5}) run_{6}(const __grid_constant__ Kernel k) {{
  wait_for_earlier_kernels();
  {6}(k);
}}
)",
                              header_, needs_wide_index_ ? "int64_t" : "int", routine_.words.size(),
                              members_, grid.threads, grid.resident_blocks, routine_.entry);
  routine_.entry = "run_" + routine_.entry;
  routine_.grid = grid;
  routine_.aligned = &routine_.declare(true);
  return std::move(routine_);
}

Routine Source::finish_for_each(int64_t count, int lanes) {
  constexpr int kThreads = 256;
  size("count", count);
  constant("kLanes", lanes);
  return finish({ceil_div<int64_t>(count / lanes, kThreads), kThreads});
}

}  // namespace tensel::cuda
