#include <algorithm>
#include <map>

#include "cli/commands/commands.h"
#include "cli/commands/drawing.h"
#include "cli/commands/model_inputs.h"
#include "cli/common/failure.h"
#include "cli/common/text.h"
#include "cli/data/row_adapter.h"
#include "cli/data/schema.h"

namespace tensel::cli {
namespace {

using OperatorCounts = std::map<std::string, int64_t>;

void count_operators(const std::vector<onnx::Summary::Node>& nodes, OperatorCounts& counts) {
  for (const onnx::Summary::Node& node : nodes) {
    ++counts[node.op_type];
    count_operators(node.body, counts);
  }
}

/// What one call of a model compiles to.
struct Trial {
  onnx::NamedValues inputs;
  Plan plan;
  double flops = 0;
};

Trial try_out(const onnx::Model& model, const CallOptions& options, const OperatorCounts& counts) {
  // Such a model has no single plan, and might not end on values that are made up.
  if (counts.contains("Loop")) fail("the model has a Loop, whose kernels depend on the data");
  const onnx::NamedValues inputs = complete_inputs(model, options, Device());
  const Profiler profiler;
  model.run_values(inputs);
  Trial trial{inputs, model.plan()};
  for (const Profiler::Row& row : profiler.rows()) trial.flops += row.flops;
  return trial;
}

/// Collects each fact as lines of text and as JSON.
struct Inspection {
  std::string text;
  Json json;

  void add_lines(std::string_view title, const std::vector<std::string>& lines) {
    for (const std::string& line : lines)
      text += fmt::format("{:<13}{}\n", std::exchange(title, ""), printable(line));
  }

  void add_origin(const onnx::Summary& file) {
    std::string line = fmt::format("IR {}", file.ir_version);
    json["producer"] = {{"name", file.producer_name}, {"version", file.producer_version}};
    json["ir_version"] = file.ir_version;
    for (const auto& [domain, version] : file.opsets) {
      line += fmt::format(", {} {}", domain.empty() ? "opset" : domain, version);
      json["opsets"][domain] = version;
    }
    if (!file.producer_name.empty())
      line += fmt::format(", from {} {}", file.producer_name, file.producer_version);
    add_lines("format", {line});
  }

  void add_values(const char* title, const std::vector<onnx::ValueInfo>& values) {
    std::vector<std::string> lines;
    json[title] = Json::array();
    for (const onnx::ValueInfo& value : values) {
      lines.push_back(fmt::format("{}: {}", value.name, type_text(value)));
      Json shape = value.shape ? Json::array() : Json();
      for (const auto& [size, name] : value.shape.value_or(std::vector<onnx::Dimension>()))
        shape.push_back(size ? Json(*size) : (name.empty() ? Json() : Json(name)));
      json[title].push_back({{"name", value.name},
                             {"dtype", value.dtype ? Json(to_string(*value.dtype)) : Json()},
                             {"shape", shape},
                             {"is_sequence", value.is_sequence},
                             {"is_optional", value.is_optional}});
    }
    add_lines(title, lines);
  }

  void add_metadata(const Metadata& metadata, const std::optional<Schema>& schema) {
    json["metadata"] = Json::object();
    std::vector<std::string> lines;
    for (const auto& [key, value] : metadata) {
      json["metadata"][key] = value;
      if (key != kSchemaKey) lines.push_back(fmt::format("{}: {}", key, quote(value)));
    }
    add_lines("metadata", lines);
    if (!schema) return;
    add_lines("task", {fmt::format("{} of {}", schema->task_name(), quote(schema->target))});
    if (schema->classifies()) add_lines("labels", {quote_all(schema->labels)});
    lines.clear();
    for (const auto& [name, categories] : schema->columns) {
      lines.push_back(
          fmt::format("{}: {}", name, categories.empty() ? "number" : quote_all(categories)));
    }
    add_lines("columns", lines);
  }

  void add_tensors(const char* title, const StateDict& tensors) {
    int64_t values = 0;
    int64_t bytes = 0;
    for (const auto& [name, tensor] : tensors) {
      values += tensor.numel();
      bytes += tensor.numel() * static_cast<int64_t>(element_size(tensor.dtype()));
    }
    json[title] = {{"values", values}, {"tensors", tensors.size()}, {"bytes", bytes}};
    add_lines(title,
              {fmt::format("{} in {}, {}", grouped(values), counted(std::ssize(tensors), "tensor"),
                           bytes_text(static_cast<double>(bytes)))});
  }

  void add_operators(const OperatorCounts& counts, const std::vector<onnx::Unsupported>& lacks) {
    std::multimap<int64_t, std::string, std::greater<>> by_count;
    for (const auto& [name, count] : counts) by_count.emplace(count, name);
    std::vector<std::string> lines;
    for (const auto& [count, name] : by_count) lines.push_back(fmt::format("{} {}", count, name));
    json["operators"] = counts;
    add_lines("operators", lines);

    lines.clear();
    json["unsupported"] = Json::array();
    for (const auto& [what, places] : lacks) {
      lines.push_back(
          fmt::format("{}: {}{}", what, places[0],
                      places.size() > 1 ? fmt::format(" and {} more", places.size() - 1) : ""));
      json["unsupported"].push_back({{"what", what}, {"places", places}});
    }
    add_lines("unsupported", lines.empty() ? std::vector<std::string>{"none"} : lines);
  }

  void add_plan(const Trial& trial) {
    const Plan& plan = trial.plan;
    json["plan"] = {{"inputs", shapes_json(trial.inputs)},
                    {"kernels", plan.kernel_count()},
                    {"arena_bytes", plan.arena_bytes()},
                    {"flops", trial.flops}};
    add_lines("plan",
              {"for " + shapes_text(trial.inputs),
               counted(static_cast<int64_t>(plan.kernel_count()), "kernel"),
               "an arena of " + bytes_text(static_cast<double>(plan.arena_bytes())),
               grouped(static_cast<int64_t>(trial.flops)) + " FLOP in products and convolutions"});
  }
};

}  // namespace

void inspect(const InspectOptions& options, const CommonOptions& common) {
  if (options.dot && common.json) fail<kBadUsage>("give --dot or --json, not both");
  const std::string& path = options.call.model;
  const onnx::Summary file = onnx::summarize(path);
  OperatorCounts counts;
  count_operators(file.nodes, counts);
  if (options.dot) {
    return print_result(
        options.fused ? try_out(onnx::load(path), options.call, counts).plan.to_dot() : draw(file));
  }
  std::optional<onnx::Model> model;
  if (file.unsupported.empty()) model.emplace(onnx::load(path));

  Inspection inspection;
  inspection.add_origin(file);
  inspection.add_values("inputs", file.inputs);
  inspection.add_values("outputs", file.outputs);
  inspection.add_metadata(file.metadata, find_schema(file.metadata, path));
  if (model) inspection.add_tensors("parameters", model->named_parameters());
  inspection.add_tensors("initializers", file.initializers);
  inspection.add_operators(counts, file.unsupported);
  inspection.json["plan"] = nullptr;
  try {
    if (model) inspection.add_plan(try_out(*model, options.call, counts));
  } catch (const std::runtime_error& error) {
    // Inputs that the user gave must work. Those that were made up need not.
    if (!options.call.inputs.empty() || !options.call.shapes.empty()) throw;
    inspection.json["plan_error"] = error.what();
    inspection.add_lines("plan", {fmt::format("none: {}", error.what())});
  }
  common.json ? print_json(inspection.json) : print_result(inspection.text);
}

}  // namespace tensel::cli
