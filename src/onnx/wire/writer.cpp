#include "onnx/wire/writer.h"

#include <protozero/pbf_writer.hpp>
#include <unordered_set>

#include "onnx/wire/document.h"
#include "onnx/wire/fields.h"

namespace tensel::onnx::wire {
namespace {

/// Builds one message.
class Fields {
 public:
  Fields& integer(uint32_t number, int64_t value) {
    return add([&](protozero::pbf_writer writer) { writer.add_int64(number, value); });
  }
  Fields& real(uint32_t number, float value) {
    return add([&](protozero::pbf_writer writer) { writer.add_float(number, value); });
  }
  Fields& text(uint32_t number, const std::string& value) {
    return add([&](protozero::pbf_writer writer) { writer.add_string(number, value); });
  }
  Fields& text_if_any(uint32_t number, const std::string& value) {
    return value.empty() ? *this : text(number, value);
  }
  Fields& message(uint32_t number, Fields content) {
    document_.add_message(number, std::move(content.document_));
    return *this;
  }
  Fields& tensor(uint32_t number, const TensorData& data) {
    std::string header;
    protozero::pbf_writer writer(header);
    for (const int64_t size : data.values.shape()) writer.add_int64(field::tensor::kDims, size);
    writer.add_int32(field::tensor::kDataType, to_data_type(data.values.dtype()));
    if (!data.name.empty()) writer.add_string(field::tensor::kName, data.name);
    document_.add_tensor(number, header, data);
    return *this;
  }

  const Document& document() const { return document_; }

 private:
  Fields& add(FunctionRef<void(protozero::pbf_writer)> write) {
    std::string bytes;
    write(protozero::pbf_writer(bytes));
    document_.add_bytes(bytes);
    return *this;
  }

  Document document_;
};

Fields encode(const Graph& graph);

Fields encode(const Type& type) {
  namespace f = field::type;
  if (type.kind == Type::Kind::Unknown) return {};
  Fields tensor;
  tensor.integer(f::kElement, type.data_type);
  if (type.shape) {
    Fields shape;
    for (const Dimension& dimension : *type.shape) {
      shape.message(field::shape::kDimension,
                    dimension.size ? Fields().integer(field::shape::kSize, *dimension.size)
                                   : Fields().text_if_any(field::shape::kName, dimension.name));
    }
    tensor.message(f::kShape, shape);
  }
  Fields result = Fields().message(f::kTensor, tensor);
  const auto wrap = [&](uint32_t number) {
    result = Fields().message(number, Fields().message(f::kElement, result));
  };
  if (type.kind == Type::Kind::Sequence) wrap(f::kSequence);
  if (type.is_optional) wrap(f::kOptional);
  return result;
}

Fields encode(const ValueInfo& info) {
  return Fields()
      .text(field::value_info::kName, info.name)
      .message(field::value_info::kType, encode(info.type));
}

/// Writes an attribute's value, and returns its kind.
struct ValueEncoder {
  Fields& out;

  int32_t operator()(std::monostate /*none*/) const { return 0; }
  int32_t operator()(float value) const {
    out.real(field::attribute::kFloat, value);
    return field::kind::kFloat;
  }
  int32_t operator()(int64_t value) const {
    out.integer(field::attribute::kInt, value);
    return field::kind::kInt;
  }
  int32_t operator()(const std::string& value) const {
    out.text(field::attribute::kString, value);
    return field::kind::kString;
  }
  int32_t operator()(const TensorData& value) const {
    out.tensor(field::attribute::kTensor, value);
    return field::kind::kTensor;
  }
  int32_t operator()(const Graph& value) const {
    out.message(field::attribute::kGraph, encode(value));
    return field::kind::kGraph;
  }
  int32_t operator()(const Type& value) const {
    out.message(field::attribute::kTypeProto, encode(value));
    return field::kind::kTypeProto;
  }
  int32_t operator()(const std::vector<float>& values) const {
    for (const float value : values) out.real(field::attribute::kFloats, value);
    return field::kind::kFloats;
  }
  int32_t operator()(const std::vector<int64_t>& values) const {
    for (const int64_t value : values) out.integer(field::attribute::kInts, value);
    return field::kind::kInts;
  }
  int32_t operator()(const std::vector<std::string>& values) const {
    for (const std::string& value : values) out.text(field::attribute::kStrings, value);
    return field::kind::kStrings;
  }
};

Fields encode(const Node& node) {
  namespace f = field::node;
  Fields out;
  for (const std::string& name : node.inputs) out.text(f::kInput, name);
  for (const std::string& name : node.outputs) out.text(f::kOutput, name);
  out.text_if_any(f::kName, node.name).text(f::kOpType, node.op_type);
  for (const Attribute& attribute : node.attributes) {
    Fields fields;
    fields.text(field::attribute::kName, attribute.name);
    fields.integer(field::attribute::kKind, std::visit(ValueEncoder{fields}, attribute.value));
    out.message(f::kAttribute, std::move(fields));
  }
  out.text_if_any(f::kDomain, node.domain);
  return out;
}

Fields encode(const Graph& graph) {
  namespace f = field::graph;
  Fields out;
  for (const Node& node : graph.nodes) out.message(f::kNode, encode(node));
  out.text(f::kName, graph.name);
  for (const TensorData& data : graph.initializers) out.tensor(f::kInitializer, data);
  for (const ValueInfo& info : graph.inputs) out.message(f::kInput, encode(info));
  for (const ValueInfo& info : graph.outputs) out.message(f::kOutput, encode(info));
  for (const ValueInfo& info : graph.value_infos) out.message(f::kValueInfo, encode(info));
  return out;
}

Fields encode_entry(const std::string& key, const std::string& value) {
  return Fields().text(field::entry::kKey, key).text(field::entry::kValue, value);
}

Fields encode(const Model& model) {
  namespace f = field::model;
  Fields out;
  out.integer(f::kIrVersion, model.ir_version)
      .text_if_any(f::kProducerName, model.producer_name)
      .text_if_any(f::kProducerVersion, model.producer_version)
      .message(f::kGraph, encode(model.graph));
  for (const Opset& opset : model.opsets) {
    out.message(f::kOpset, Fields()
                               .text(field::opset::kDomain, opset.domain)
                               .integer(field::opset::kVersion, opset.version));
  }
  for (const auto& [key, value] : model.metadata)
    out.message(f::kMetadata, encode_entry(key, value));
  return out;
}

constexpr auto kUnchanged = [](const Tensor& tensor) { return tensor; };

}  // namespace

std::string serialize(const Model& model) { return encode(model).document().serialize(kUnchanged); }

void save(const Model& model, const std::string& path) {
  encode(model).document().save(path, kUnchanged, false);
}

void require_new_keys(std::string_view operation, const Metadata& present, const Metadata& added) {
  std::unordered_set<std::string_view> keys;
  for (const auto& [key, value] : present) keys.insert(key);
  for (const auto& [key, value] : added) {
    require<ValueError>(keys.insert(key).second,
                        "{}: the keys of a model's metadata must differ, got '{}' twice", operation,
                        key);
  }
}

void add_metadata(Document& model, const Metadata& entries) {
  for (const auto& [key, value] : entries)
    model.add_message(field::model::kMetadata, encode_entry(key, value).document());
}

}  // namespace tensel::onnx::wire
