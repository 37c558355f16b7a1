#include <algorithm>
#include <map>

#include "core/check.h"
#include "onnx/passes.h"

namespace tensel::onnx {
namespace {

/// Empty if Tensel has values of that type.
std::string refusal_of(const wire::Type& type) {
  if (type.kind == wire::Type::Kind::Other) return "maps, sparse tensors and nested sequences";
  if (type.data_type == 0 || wire::to_dtype(type.data_type)) return {};
  return "the element type " + wire::data_type_name(type.data_type);
}

}  // namespace

std::vector<Unsupported> find_unsupported(const Program& program, const wire::Graph& graph) {
  std::map<std::string, std::vector<std::string>> places;
  for_each_step(program.main, [&](const Step& step) {
    if (!step.refusal.empty()) places[step.refusal].push_back(step.label());
  });
  for (const wire::ValueInfo& input : graph.inputs)
    places[refusal_of(input.type)].push_back(fmt::format("input '{}'", input.name));
  for (size_t i = 0; i < program.main.outputs.size(); ++i) {
    places[refusal_of(program.main.output_types[i])].push_back(
        fmt::format("output '{}'", program.slots[program.main.outputs[i]].name));
  }
  places.erase("");
  std::vector<Unsupported> found;
  for (auto& [what, where] : places) found.push_back({what, std::move(where)});
  return found;
}

void require_support(const Program& program, const wire::Graph& graph) {
  constexpr size_t kMostPlaces = 10;
  std::string report;
  for (const auto& [what, where] : find_unsupported(program, graph)) {
    report += fmt::format("\n  {}: {}", what, where[0]);
    for (size_t i = 1; i < std::min(where.size(), kMostPlaces); ++i) report += ", " + where[i];
    if (where.size() > kMostPlaces)
      report += fmt::format(" and {} more", where.size() - kMostPlaces);
  }
  require<FileError>(report.empty(), "it uses what is not supported:{}", report);
}

}  // namespace tensel::onnx
