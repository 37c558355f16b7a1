#include <algorithm>

#include "core/check.h"
#include "onnx/operators/operator.h"
#include "tensel/tracing.h"

namespace tensel::onnx {

const Value& Context::value(size_t index) const {
  require<ValueError>(has_input(index), "input {} is required", index);
  return *inputs_[index];
}

const Tensor& Context::input(size_t index) const {
  const auto* tensor = std::get_if<Tensor>(&value(index));
  require<TypeError>(tensor != nullptr, "input {} must be a tensor", index);
  return *tensor;
}

Tensor Context::optional_input(size_t index) const {
  return has_input(index) ? input(index) : Tensor();
}

std::vector<Tensor> Context::inputs() const {
  std::vector<Tensor> tensors{input(0)};
  for (size_t i = 1; i < input_count(); ++i) tensors.push_back(input(i));
  return tensors;
}

const Sequence& Context::sequence(size_t index) const {
  const auto* tensors = std::get_if<Sequence>(&value(index));
  require<TypeError>(tensors != nullptr, "input {} must be a sequence", index);
  return *tensors;
}

std::vector<int64_t> Context::host_ints(size_t index) const {
  const Untraced untraced;
  return input(index).to_vector<int64_t>();
}

std::vector<double> Context::host_floats(size_t index) const {
  const Untraced untraced;
  return input(index).to_vector<double>();
}

Scalar Context::host_scalar(size_t index) const {
  const Tensor& tensor = input(index);
  require<ShapeError>(tensor.numel() == 1, "input {} must have one element, got shape {}", index,
                      tensor.shape());
  const Untraced untraced;
  return tensor.item();
}

bool Context::has_attribute(std::string_view name) const {
  return std::ranges::contains(node_.attributes, name, &wire::Attribute::name);
}

template <class T>
const T* Context::find_attribute(std::string_view name, bool is_required) const {
  const auto found = std::ranges::find(node_.attributes, name, &wire::Attribute::name);
  if (found == node_.attributes.end()) {
    require<ValueError>(!is_required, "attribute '{}' is required", name);
    return nullptr;
  }
  const T* content = std::get_if<T>(&found->value);
  require<TypeError>(content != nullptr, "attribute '{}' has the wrong type", name);
  return content;
}

int64_t Context::int_attribute(std::string_view name, std::optional<int64_t> fallback) const {
  const auto* found = find_attribute<int64_t>(name, !fallback);
  return found ? *found : fallback.value_or(0);
}

float Context::float_attribute(std::string_view name, std::optional<float> fallback) const {
  const auto* found = find_attribute<float>(name, !fallback);
  return found ? *found : fallback.value_or(0);
}

std::string_view Context::string_attribute(std::string_view name,
                                           std::optional<std::string_view> fallback) const {
  const auto* found = find_attribute<std::string>(name, !fallback);
  return found ? *found : fallback.value_or("");
}

size_t Context::choice(std::string_view name,
                       std::initializer_list<std::string_view> choices) const {
  const std::string_view chosen = string_attribute(name, *choices.begin());
  const auto* found = std::ranges::find(choices, chosen);
  if (found == choices.end()) {
    std::string names;
    for (const std::string_view other : choices) names.append(other).append(", ");
    fail<ValueError>("attribute '{}' must be one of {}got '{}'", name, names, chosen);
  }
  return static_cast<size_t>(found - choices.begin());
}

DType Context::dtype_attribute(std::string_view name, std::optional<DType> fallback) const {
  if (fallback && !has_attribute(name)) return *fallback;
  const int64_t data_type = int_attribute(name);
  if (const auto dtype = wire::to_dtype(data_type)) return *dtype;
  fail<TypeError>("the element type {} is not supported", wire::data_type_name(data_type));
}

const Tensor& Context::tensor_attribute(std::string_view name) const {
  return find_attribute<wire::TensorData>(name, true)->values;
}

std::vector<int64_t> Context::ints_attribute(std::string_view name) const {
  const auto* found = find_attribute<std::vector<int64_t>>(name, false);
  return found ? *found : std::vector<int64_t>();
}

std::vector<float> Context::floats_attribute(std::string_view name) const {
  const auto* found = find_attribute<std::vector<float>>(name, false);
  return found ? *found : std::vector<float>();
}

std::vector<std::string> Context::strings_attribute(std::string_view name) const {
  const auto* found = find_attribute<std::vector<std::string>>(name, false);
  return found ? *found : std::vector<std::string>();
}

}  // namespace tensel::onnx
