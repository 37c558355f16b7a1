#include "cli/commands/model_inputs.h"

#include <algorithm>
#include <charconv>
#include <map>

#include "cli/common/failure.h"
#include "cli/common/text.h"
#include "cli/data/arrays.h"
#include "cli/data/row_adapter.h"
#include "tensel/ops.h"

namespace tensel::cli {
namespace {

/// Splits NAME=VALUE. A model with one input needs no name.
std::pair<const onnx::ValueInfo&, std::string> split_assignment(const onnx::Model& model,
                                                                const std::string& text) {
  for (const auto* inputs : {&model.inputs(), &model.overridable_inputs()}) {
    for (const onnx::ValueInfo& input : *inputs) {
      if (text.starts_with(input.name + '=')) return {input, text.substr(input.name.size() + 1)};
    }
  }
  if (model.inputs().size() == 1 && !text.contains('=')) return {model.inputs()[0], text};
  std::vector<std::string> names;
  for (const onnx::ValueInfo& input : model.inputs()) names.push_back(input.name);
  fail<kBadUsage>("{} must start with an input's name and '='; the model takes {}", quote(text),
                  names.empty() ? "none" : quote_all(names));
}

Shape parse_shape(std::string_view text) {
  Shape shape;
  for (const char* at = text.begin(); at != text.end();) {
    int64_t size = -1;
    at = std::from_chars(at, text.end(), size).ptr;
    if (size < 0 || (at != text.end() && *at != 'x' && *at != ','))
      fail<kBadUsage>("a shape is written as 1x3x224x224, got {}", quote(text));
    shape.push_back(size);
    if (at != text.end()) ++at;
  }
  return shape;
}

/// NumPy's defaults are float64 and int64, so a dtype that differs is converted if nothing is lost
/// but precision.
Tensor in_declared_dtype(const Tensor& array, const onnx::ValueInfo& input,
                         const std::string& path) {
  const DType dtype = input.dtype.value_or(array.dtype());
  if (dtype == array.dtype()) return array;
  Tensor converted = array.to(dtype);
  if (is_floating_point(dtype) ? !equal(isinf(converted), isinf(array))
                               : !equal(converted.to(float64), array.to(float64))) {
    fail("{} holds {} values that input {} cannot take, since it is {}", path,
         to_string(array.dtype()), quote(input.name), to_string(dtype));
  }
  note("Converted {} from {} to {}.", path, to_string(array.dtype()), to_string(dtype));
  return converted;
}

Tensor made_up(const onnx::ValueInfo& input, const Shape& shape) {
  const DType dtype = input.dtype.value_or(float32);
  return is_floating_point(dtype) ? randn(shape, dtype) : ones(shape, dtype);
}

}  // namespace

onnx::NamedValues read_inputs(const onnx::Model& model, const CallOptions& options, Device device) {
  onnx::NamedValues values;
  for (const std::string& assignment : options.inputs) {
    const auto [input, path] = split_assignment(model, assignment);
    const Tensor array = in_declared_dtype(load_array(path), input, path).to(device);
    if (!input.is_sequence) {
      values.emplace_back(input.name, array);
      continue;
    }
    if (values.empty() || values.back().first != input.name)
      values.emplace_back(input.name, onnx::Sequence());
    std::get<onnx::Sequence>(values.back().second).push_back(array);
  }
  return values;
}

onnx::NamedValues complete_inputs(const onnx::Model& model, const CallOptions& options,
                                  Device device) {
  onnx::NamedValues values = read_inputs(model, options, device);
  for (const std::string& assignment : options.shapes) {
    const auto [input, shape] = split_assignment(model, assignment);
    values.emplace_back(input.name, made_up(input, parse_shape(shape)).to(device));
  }
  const auto given = [&](const onnx::ValueInfo& input) {
    return std::ranges::find(values, input.name, &onnx::NamedValues::value_type::first);
  };
  std::map<std::string, int64_t> named_sizes;
  for (const onnx::ValueInfo& input : model.inputs()) {
    if (given(input) == values.end() || !input.shape || input.is_sequence) continue;
    const Shape& shape = std::get<Tensor>(given(input)->second).shape();
    for (size_t axis = 0; axis < std::min(shape.size(), input.shape->size()); ++axis)
      named_sizes[(*input.shape)[axis].name] = shape[axis];
  }
  named_sizes.erase("");
  for (const onnx::ValueInfo& input : model.inputs()) {
    if (given(input) != values.end() || input.is_optional) continue;
    if (!input.shape || input.is_sequence) {
      fail<kBadUsage>("input {} is {}, so give it with --input", quote(input.name),
                      type_text(input));
    }
    Shape shape;
    for (const auto& [size, name] : *input.shape)
      shape.push_back(size.value_or(named_sizes.try_emplace(name, 1).first->second));
    values.emplace_back(input.name, made_up(input, shape).to(device));
  }
  return values;
}

std::string shapes_text(const onnx::NamedValues& inputs) {
  std::string text;
  for (const auto& [name, value] : inputs) {
    const auto* tensor = std::get_if<Tensor>(&value);
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", quote(name),
                        tensor != nullptr ? to_string(tensor->shape()) : "as a sequence");
  }
  return text.empty() ? "no input" : text;
}

Json shapes_json(const onnx::NamedValues& inputs) {
  Json shapes = Json::object();
  for (const auto& [name, value] : inputs) {
    if (const auto* tensor = std::get_if<Tensor>(&value))
      shapes[name] = std::vector(tensor->shape().begin(), tensor->shape().end());
  }
  return shapes;
}

}  // namespace tensel::cli
