#include "onnx/signature.h"

#include <algorithm>

#include "core/check.h"
#include "onnx/interpreter.h"

namespace tensel::onnx {
namespace {

std::string format_shape(const std::vector<Dimension>& shape) {
  std::string text;
  for (const auto& [size, name] : shape) {
    if (!text.empty()) text += ", ";
    text += size ? std::to_string(*size) : (name.empty() ? "?" : name);
  }
  return '[' + text + ']';
}

}  // namespace

ValueInfo describe(const std::string& name, const wire::Type& type) {
  ValueInfo info{name,
                 wire::to_dtype(type.data_type),
                 {},
                 type.kind == wire::Type::Kind::Sequence,
                 type.is_optional};
  if (type.shape) {
    info.shape.emplace();
    for (const auto& [size, label] : *type.shape) info.shape->push_back({size, label});
  }
  return info;
}

void require_match(const ValueInfo& declared, const Value& value) {
  const std::string& name = declared.name;
  if (std::holds_alternative<std::monostate>(value)) {
    return require<ValueError>(declared.is_optional, "onnx: input '{}' is missing", name);
  }
  require<TypeError>(std::holds_alternative<Sequence>(value) == declared.is_sequence,
                     "onnx: input '{}' must be a {}", name,
                     declared.is_sequence ? "sequence" : "tensor");
  for (const Tensor& tensor : tensors_of(value)) {
    require<ValueError>(tensor.defined(), "onnx: input '{}' is an undefined tensor", name);
    const DType dtype = declared.dtype.value_or(tensor.dtype());
    require<TypeError>(tensor.dtype() == dtype, "onnx: input '{}' must be {}, got {}", name, dtype,
                       tensor.dtype());
    // The tensors of a sequence often differ from the one shape that it can declare.
    if (!declared.shape || declared.is_sequence) continue;
    const auto fits = [](const Dimension& dimension, int64_t size) {
      return dimension.size.value_or(size) == size;
    };
    if (!std::ranges::equal(*declared.shape, tensor.shape(), fits)) {
      fail<ShapeError>("onnx: input '{}' must have shape {}, got {}", name,
                       format_shape(*declared.shape), tensor.shape());
    }
  }
}

std::string list_names(std::span<const ValueInfo> infos) {
  std::string text;
  for (const ValueInfo& info : infos)
    text += fmt::format("{}'{}'", text.empty() ? "" : ", ", info.name);
  return text.empty() ? "none" : text;
}

}  // namespace tensel::onnx
