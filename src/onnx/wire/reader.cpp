#include "onnx/wire/reader.h"

#include <cstring>

#include "onnx/wire/fields.h"
#include "onnx/wire/message.h"
#include "onnx/wire/tensor_reader.h"

namespace tensel::onnx::wire {
namespace {

void require_shallow(int depth) {
  require<FileError>(depth <= kMaxDepth, "graphs and types may nest at most {} deep", kMaxDepth);
}

std::string read_domain(const Message& m) { return m.bytes() == "ai.onnx" ? "" : m.text(); }

Opset read_opset(std::string_view message) {
  Opset opset;
  for (Message m(message); m.next();) {
    if (m.number() == field::opset::kDomain) opset.domain = read_domain(m);
    if (m.number() == field::opset::kVersion) opset.version = m.integer();
  }
  return opset;
}

std::vector<Dimension> read_shape(std::string_view message) {
  std::vector<Dimension> shape;
  for (Message outer(message); outer.next();) {
    if (outer.number() != field::shape::kDimension) continue;
    require<FileError>(shape.size() < kMaxRank, "a tensor may have at most {} dimensions",
                       kMaxRank);
    Dimension& dimension = shape.emplace_back();
    for (Message m(outer.bytes()); m.next();) {
      // Some exporters write -1 for any size.
      if (m.number() == field::shape::kSize && m.integer() >= 0) dimension.size = m.integer();
      if (m.number() == field::shape::kName) dimension.name = m.text();
    }
  }
  return shape;
}

Type read_type(std::string_view message, int depth) {
  namespace f = field::type;
  require_shallow(depth);
  Type type;
  for (Message outer(message); outer.next();) {
    if (outer.number() == f::kTensor) {
      type.kind = Type::Kind::Tensor;
      for (Message m(outer.bytes()); m.next();) {
        if (m.number() == f::kElement) type.data_type = static_cast<int32_t>(m.integer());
        if (m.number() == f::kShape) type.shape = read_shape(m.bytes());
      }
    } else if (outer.number() == f::kSequence || outer.number() == f::kOptional) {
      for (Message m(outer.bytes()); m.next();) {
        if (m.number() == f::kElement) type = read_type(m.bytes(), depth + 1);
      }
      if (outer.number() == f::kOptional) {
        type.is_optional = true;
      } else {
        const bool holds_tensors = type.kind <= Type::Kind::Tensor && !type.is_optional;
        type.kind = holds_tensors ? Type::Kind::Sequence : Type::Kind::Other;
      }
    } else if (outer.number() != f::kDenotation) {
      type.kind = Type::Kind::Other;
    }
  }
  return type;
}

ValueInfo read_value_info(std::string_view message) {
  ValueInfo info;
  for (Message m(message); m.next();) {
    if (m.number() == field::value_info::kName) info.name = m.text();
    if (m.number() == field::value_info::kType) info.type = read_type(m.bytes(), 0);
  }
  return info;
}

void read_mark(std::string_view value_info, Marks& marks) {
  std::optional<std::string_view> mark;
  for (Message m(value_info); m.next();) {
    if (m.number() != field::value_info::kMetadata) continue;
    const auto [key, value] = read_entry(m.bytes());
    if (key == "pkg.torch.export.graph_signature.InputSpec.kind") mark = value;
  }
  if (mark) marks[read_value_info(value_info).name] = *mark;
}

/// The list that `attribute` holds, which it starts if need be.
template <class T>
std::vector<T>& list_of(Attribute& attribute) {
  auto* list = std::get_if<std::vector<T>>(&attribute.value);
  return list != nullptr ? *list : attribute.value.emplace<std::vector<T>>();
}

/// Writers may leave out a zero, and cannot write an empty list.
void fill_default(Attribute& attribute, int64_t kind) {
  switch (kind) {
    case field::kind::kFloat: attribute.value = 0.0F; break;
    case field::kind::kInt: attribute.value = int64_t{0}; break;
    case field::kind::kString: attribute.value = std::string(); break;
    case field::kind::kFloats: list_of<float>(attribute); break;
    case field::kind::kInts: list_of<int64_t>(attribute); break;
    case field::kind::kStrings: list_of<std::string>(attribute); break;
    default: break;
  }
}

class Reader {
 public:
  Reader(TensorReader& tensors, Marks& marks) : tensors_(tensors), marks_(marks) {}

  Model read_model(std::string_view message) {
    namespace f = field::model;
    Model model;
    int graph_count = 0;
    for (Message m(message); m.next();) {
      switch (m.number()) {
        case f::kIrVersion: model.ir_version = m.integer(); break;
        case f::kProducerName: model.producer_name = m.text(); break;
        case f::kProducerVersion: model.producer_version = m.text(); break;
        case f::kOpset: model.opsets.push_back(read_opset(entry(m))); break;
        case f::kMetadata: model.metadata.emplace_back(read_entry(entry(m))); break;
        case f::kFunction: model.functions.push_back(read_function(entry(m))); break;
        case f::kGraph:
          model.graph = read_graph(m.bytes(), 0);
          ++graph_count;
          break;
        default: break;
      }
    }
    require<FileError>(graph_count == 1, "an ONNX model has one graph, got {}", graph_count);
    require<FileError>(!model.opsets.empty(), "it imports no operator set, so it may be cut short");
    return model;
  }

 private:
  /// The bytes of a field that becomes an entry of a list.
  std::string_view entry(const Message& m) {
    require<FileError>(++entry_count_ <= kMaxEntries,
                       "a model may have at most {} attributes, initializers and other entries",
                       kMaxEntries);
    return m.bytes();
  }

  Function read_function(std::string_view message) {
    namespace f = field::function;
    Function function;
    for (Message m(message); m.next();) {
      switch (m.number()) {
        case f::kName: function.name = m.text(); break;
        case f::kDomain: function.domain = read_domain(m); break;
        case f::kOverload: function.overload = m.text(); break;
        case f::kInput: function.inputs.push_back(m.text()); break;
        case f::kOutput: function.outputs.push_back(m.text()); break;
        case f::kAttributeName: function.attributes.emplace_back().name = entry(m); break;
        case f::kAttribute: function.attributes.push_back(read_attribute(entry(m), 0)); break;
        case f::kNode: function.nodes.push_back(read_node(m.bytes(), 0)); break;
        case f::kOpset: function.opsets.push_back(read_opset(entry(m))); break;
        default: break;
      }
    }
    return function;
  }

  Graph read_graph(std::string_view message, int depth) {
    namespace f = field::graph;
    require_shallow(depth);
    Graph graph;
    for (Message m(message); m.next();) {
      switch (m.number()) {
        case f::kName: graph.name = m.text(); break;
        case f::kNode: graph.nodes.push_back(read_node(m.bytes(), depth)); break;
        case f::kInput: graph.inputs.push_back(read_value_info(entry(m))); break;
        case f::kOutput: graph.outputs.push_back(read_value_info(entry(m))); break;
        case f::kValueInfo: read_mark(m.bytes(), marks_); break;
        case f::kInitializer: graph.initializers.push_back(tensors_.read(entry(m))); break;
        case f::kSparseInitializer:
          graph.initializers.push_back(tensors_.read_sparse(entry(m)));
          break;
        default: break;
      }
    }
    return graph;
  }

  Node read_node(std::string_view message, int depth) {
    namespace f = field::node;
    require<FileError>(++node_count_ <= kMaxNodes, "a model may have at most {} nodes", kMaxNodes);
    Node node;
    for (Message m(message); m.next();) {
      switch (m.number()) {
        case f::kName: node.name = m.text(); break;
        case f::kOpType: node.op_type = m.text(); break;
        case f::kDomain: node.domain = read_domain(m); break;
        case f::kOverload: node.overload = m.text(); break;
        case f::kInput: node.inputs.push_back(m.text()); break;
        case f::kOutput: node.outputs.push_back(m.text()); break;
        case f::kAttribute: node.attributes.push_back(read_attribute(entry(m), depth)); break;
        default: break;
      }
    }
    return node;
  }

  Attribute read_attribute(std::string_view message, int depth) {
    namespace f = field::attribute;
    Attribute attribute;
    int64_t kind = 0;
    for (Message m(message); m.next();) {
      switch (m.number()) {
        case f::kName: attribute.name = m.text(); break;
        case f::kReference: attribute.reference = m.text(); break;
        case f::kKind: kind = m.integer(); break;
        case f::kFloat: attribute.value = m.real(); break;
        case f::kInt: attribute.value = m.integer(); break;
        case f::kString: attribute.value = m.text(); break;
        case f::kTensor: attribute.value = tensors_.read(m.bytes()); break;
        case f::kSparseTensor: attribute.value = tensors_.read_sparse(m.bytes()); break;
        case f::kGraph: attribute.value = read_graph(m.bytes(), depth + 1); break;
        case f::kTypeProto: attribute.value = read_type(m.bytes(), 0); break;
        case f::kInts: m.append_to(list_of<int64_t>(attribute)); break;
        case f::kStrings: list_of<std::string>(attribute).push_back(m.text()); break;
        case f::kFloats:
          for (auto bytes = m.fixed(sizeof(float)); !bytes.empty();
               bytes.remove_prefix(sizeof(float)))
            std::memcpy(&list_of<float>(attribute).emplace_back(), bytes.data(), sizeof(float));
          break;
        default: break;
      }
    }
    if (attribute.value.index() == 0 && attribute.reference.empty()) fill_default(attribute, kind);
    return attribute;
  }

  TensorReader& tensors_;
  Marks& marks_;
  size_t node_count_ = 0;
  size_t entry_count_ = 0;
};

/// `message` as literal bytes around the tensors in it, which are taken from the front of `stored`.
Document outline(std::string_view message, std::span<const StoredTensor>& stored) {
  Document document;
  for (Message m(message); m.next();) {
    const std::string_view whole = m.field();
    if (stored.empty() || !m.has_bytes() ||
        stored[0].message.data() >= whole.data() + whole.size()) {
      document.add_bytes(whole);
    } else if (stored[0].message.data() == m.bytes().data()) {
      document.add_tensor(m.number(), stored[0].message, stored[0].data);
      stored = stored.subspan(1);
    } else {
      document.add_message(m.number(), outline(m.bytes(), stored));
    }
  }
  return document;
}

}  // namespace

File read(std::string_view bytes, const std::optional<std::string>& path) {
  require<FileError>(!bytes.empty(), "it is empty");
  TensorReader tensors(path);
  Marks marks;
  Model model = Reader(tensors, marks).read_model(bytes);
  std::span<const StoredTensor> stored = tensors.stored();
  return {std::move(model), outline(bytes, stored), std::move(marks)};
}

}  // namespace tensel::onnx::wire
