#include "tensel/onnx/export.h"

#include <algorithm>
#include <utility>

#include "core/check.h"
#include "formats/file.h"
#include "onnx/export/naming.h"
#include "onnx/export/recorder.h"
#include "onnx/export/survey.h"
#include "onnx/wire/writer.h"
#include "tensel/autodiff.h"

namespace tensel::onnx {
namespace {

using namespace exporter;
using Names = std::vector<std::string>;

constexpr int64_t kOldestOpset = 14;
/// From here on, a translation depends on the operator set only in which operators it has.
constexpr int64_t kUsualOpset = 18;
/// The oldest version of the file format that has each operator set from there on.
constexpr int64_t kIrVersions[] = {7, 8, 8, 8, 8, 9, 9, 10, 10, 11, 12, 13};
constexpr int64_t kNewestOpset = kOldestOpset + std::ssize(kIrVersions) - 1;

Names completed(Names names, size_t count, std::string_view kind) {
  require<ValueError>(names.size() <= count, "export: got {} {} names for {} {}s", names.size(),
                      kind, count, kind);
  while (names.size() < count)
    names.push_back(count == 1 ? std::string(kind) : fmt::format("{}_{}", kind, names.size()));
  return names;
}

size_t position_of(const Names& names, const std::string& name) {
  return std::ranges::find(names, name) - names.begin();
}

int64_t checked_dim(const DynamicAxis& axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  require<IndexError>(axis.dim >= -count && axis.dim < count,
                      "export: '{}' has rank {}, so it has no dynamic dim {}", axis.tensor, rank,
                      axis.dim);
  return axis.dim < 0 ? axis.dim + count : axis.dim;
}

std::string default_name(const std::string& tensor, int64_t dim) {
  return fmt::format("{}_dim{}", tensor, dim);
}

std::vector<Axis> input_axes(const ExportOptions& options, const Names& names,
                             const std::vector<Shape>& shapes) {
  std::vector<Axis> axes;
  for (const DynamicAxis& given : options.dynamic_axes) {
    const size_t input = position_of(names, given.tensor);
    if (input == names.size()) continue;
    const Axis::Place place{input, checked_dim(given, shapes[input].size())};
    const int64_t size = shapes[input][place.dim];
    const std::string name =
        given.name.empty() ? default_name(given.tensor, place.dim) : given.name;
    require<ValueError>(
        std::ranges::none_of(axes,
                             [&](const Axis& a) { return std::ranges::contains(a.places, place); }),
        "export: dim {} of '{}' is made dynamic twice", place.dim, given.tensor);
    require<ValueError>(size <= given.max && size >= given.min,
                        "export: the example's size of the axis '{}' must be from {} to {}, got {}",
                        name, given.min, given.max, size);
    auto axis = std::ranges::find(axes, name, &Axis::name);
    if (axis == axes.end()) axis = axes.insert(axis, {name, {}, size, given.min, given.max});
    require<ShapeError>(axis->example == size,
                        "export: the axis '{}' must have one size in the example, got {} and {}",
                        name, axis->example, size);
    axis->places.push_back(place);
    axis->min = std::max(axis->min, given.min);
    axis->max = std::min(axis->max, given.max);
  }
  return axes;
}

wire::ValueInfo describe(std::string name, DType dtype, std::vector<wire::Dimension> shape) {
  return {std::move(name),
          {.kind = wire::Type::Kind::Tensor,
           .data_type = wire::to_data_type(dtype),
           .shape = std::move(shape)}};
}

std::vector<wire::ValueInfo> describe_inputs(const Names& names, const std::vector<Tensor>& inputs,
                                             const std::vector<Axis>& axes) {
  std::vector<std::vector<wire::Dimension>> shapes(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    for (const int64_t size : inputs[i].shape()) shapes[i].push_back({size});
  }
  for (const Axis& axis : axes) {
    for (const auto [input, dim] : axis.places) shapes[input][dim] = {{}, axis.name};
  }
  std::vector<wire::ValueInfo> infos;
  infos.reserve(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i)
    infos.push_back(describe(names[i], inputs[i].dtype(), shapes[i]));
  return infos;
}

/// A size that is an axis has the axis's name. Another that varies has the name that the options
/// give it, unless that would claim that it is an axis.
std::vector<wire::ValueInfo> describe_outputs(const Names& names, const General& general,
                                              const std::vector<Axis>& axes,
                                              const ExportOptions& options) {
  std::vector<wire::ValueInfo> infos;
  for (size_t i = 0; i < names.size(); ++i) {
    const std::vector<Series>& sizes = general.output_sizes[i];
    std::vector<wire::Dimension> shape;
    for (const Series& size : sizes) {
      const size_t axis = std::ranges::find(general.axis_sizes, size) - general.axis_sizes.begin();
      if (!varies(size)) {
        shape.push_back({static_cast<int64_t>(size[0])});
      } else {
        shape.push_back(
            {{}, axis < axes.size() ? axes[axis].name : default_name(names[i], std::ssize(shape))});
      }
    }
    for (const DynamicAxis& given : options.dynamic_axes) {
      if (given.tensor != names[i]) continue;
      const int64_t dim = checked_dim(given, shape.size());
      if (!given.name.empty() && shape[dim].name == default_name(names[i], dim) &&
          !std::ranges::contains(axes, given.name, &Axis::name))
        shape[dim].name = given.name;
    }
    infos.push_back(
        describe(names[i], general.draft.values[general.draft.outputs[i]].dtype, shape));
  }
  return infos;
}

wire::Model to_model(const StateDict& state, Function function, const std::vector<Tensor>& inputs,
                     const ExportOptions& options) {
  int64_t opset = options.opset_version.value_or(kNewestOpset);
  require<ValueError>(opset >= kOldestOpset && opset <= kNewestOpset,
                      "export: opset_version must be from {} to {}, got {}", kOldestOpset,
                      kNewestOpset, opset);
  require<TraceError>(!is_tracing(), "export: it cannot be called from a function that is traced");
  wire::require_new_keys("export", {}, options.metadata);
  const Names input_names = completed(options.input_names, inputs.size(), "input");
  std::vector<Shape> example;
  example.reserve(inputs.size());
  for (const Tensor& input : inputs) example.push_back(input.shape());
  std::vector<Axis> axes = input_axes(options, input_names, example);

  const bool has_dynamic_images =
      std::ranges::any_of(axes, [](const Axis& axis) { return axis.places[0].dim > 0; });
  const auto trace = [&](std::span<const Shape> shapes) {
    std::vector<Layout> layouts;
    for (size_t i = 0; i < shapes.size(); ++i) {
      checked_numel("export", shapes[i]);
      layouts.push_back(contiguous_layout(inputs[i].dtype(), shapes[i]));
    }
    return Recorder(opset, has_dynamic_images).record(function, state, layouts);
  };
  const NoGrad no_grad;
  const General general = survey(trace, example, axes);
  if (!options.opset_version) {
    opset = kUsualOpset;
    for (const Draft::Node& node : general.draft.nodes) opset = std::max(opset, node.since);
  }

  const Names output_names = completed(options.output_names, general.output_sizes.size(), "output");
  for (const DynamicAxis& axis : options.dynamic_axes) {
    require<ValueError>(
        std::ranges::contains(input_names, axis.tensor) ||
            std::ranges::contains(output_names, axis.tensor),
        "export: a dynamic axis must name an input or an output, such as '{}', got '{}'",
        input_names.empty() ? output_names[0] : input_names[0], axis.tensor);
  }
  return {.ir_version = kIrVersions[opset - kOldestOpset],
          .opsets = {{"", opset}},
          .producer_name = "tensel",
          .producer_version = TENSEL_VERSION,
          .graph = to_graph(general.draft, describe_inputs(input_names, inputs, axes),
                            describe_outputs(output_names, general, axes, options)),
          .metadata = options.metadata};
}

}  // namespace

void save(const StateDict& state, Function function, const std::vector<Tensor>& inputs,
          const std::string& path, const ExportOptions& options) {
  const wire::Model model = to_model(state, function, inputs, options);
  naming_file("onnx::save", path, [&] { wire::save(model, path); });
}

std::string serialize(const StateDict& state, Function function, const std::vector<Tensor>& inputs,
                      const ExportOptions& options) {
  return wire::serialize(to_model(state, function, inputs, options));
}

void detail::save_module(const nn::Module& module, Function function,
                         const std::vector<Tensor>& inputs, const std::string& path,
                         const ExportOptions& options) {
  StateDict state = module.named_parameters();
  for (const auto& [name, buffer] : module.named_buffers()) state.insert(name, buffer);

  struct Modes {
    std::vector<std::pair<nn::Module, bool>> earlier;
    /// Parents come first, so each child ends with its own mode.
    ~Modes() {
      for (const auto& [part, was_training] : earlier) part.train(was_training);
    }
  } modes;
  for (const auto& [name, part] : module.named_modules())
    modes.earlier.emplace_back(part, part.is_training());
  module.eval();
  save(state, function, inputs, path, options);
}

}  // namespace tensel::onnx
