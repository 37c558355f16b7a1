#include "onnx/functions.h"

#include "core/check.h"
#include "onnx/wire/reader.h"

namespace tensel::onnx {
namespace {

constexpr size_t kMaxExpandedBytes = size_t{1} << 31;
/// These are counted only as they are copied, so their limit must be quick to reach.
constexpr size_t kMaxPassedBytes = size_t{1} << 28;

/// The bytes of memory that a copy takes, roughly.
struct Footprint {
  template <class T>
  size_t operator()(const T& /*plain*/) const {
    return sizeof(T);
  }
  template <class T>
  size_t operator()(const std::vector<T>& list) const {
    size_t bytes = 0;
    for (const T& item : list) bytes += (*this)(item);
    return bytes;
  }
  template <class... Parts>
    requires(sizeof...(Parts) > 1)
  size_t operator()(const Parts&... parts) const {
    return ((*this)(parts) + ...);
  }
  size_t operator()(const std::string& text) const { return sizeof(std::string) + text.size(); }
  size_t operator()(const wire::Dimension& size) const { return (*this)(size.size, size.name); }
  size_t operator()(const wire::Type& type) const {
    return sizeof type + (type.shape ? (*this)(*type.shape) : 0);
  }
  size_t operator()(const wire::ValueInfo& info) const { return (*this)(info.name, info.type); }
  size_t operator()(const wire::TensorData& data) const { return (*this)(data.name, data.values); }
};

constexpr Footprint kFootprint;

}  // namespace

void require_shallow_calls(int depth) {
  require<FileError>(
      depth <= wire::kMaxDepth,
      "graphs and function calls may nest at most {} deep, and a function must not call itself",
      wire::kMaxDepth);
}

void Functions::Size::operator+=(Size more) {
  nodes += more.nodes;
  bytes += more.bytes;
  require<FileError>(nodes <= wire::kMaxNodes,
                     "a model may have at most {} nodes with its functions expanded",
                     wire::kMaxNodes);
  require<FileError>(
      bytes <= kMaxExpandedBytes,
      "a model's names and attributes may take at most {} bytes with its functions expanded",
      kMaxExpandedBytes);
}

Functions::Functions(const wire::Model& model) {
  for (const wire::Function& f : model.functions) {
    require<FileError>(by_name_.emplace(Name{f.domain, f.name, f.overload}, &f).second,
                       "function '{}' is defined twice", f.name);
  }
  total_ = size_of(model.graph, 0);
}

const wire::Function* Functions::called_by(const wire::Node& node) const {
  const auto found = by_name_.find({node.domain, node.op_type, node.overload});
  return found != by_name_.end() ? found->second : nullptr;
}

void Functions::count_copy(const wire::Attribute& attribute, int depth) {
  const Size size = size_of(attribute, depth);
  total_ += size;
  passed_bytes_ += size.bytes;
  require<FileError>(passed_bytes_ <= kMaxPassedBytes,
                     "the attributes that are passed to functions may take at most {} bytes",
                     kMaxPassedBytes);
}

Functions::Size Functions::size_of(const wire::Attribute& attribute, int depth) {
  Size size{0, sizeof attribute + attribute.name.size() + attribute.reference.size() +
                   std::visit(kFootprint, attribute.value)};
  if (const auto* graph = std::get_if<wire::Graph>(&attribute.value))
    size += size_of(*graph, depth + 1);
  return size;
}

Functions::Size Functions::size_of(const wire::Graph& graph, int depth) {
  Size size = size_of(graph.nodes, depth);
  size += {0, kFootprint(graph.name, graph.initializers, graph.inputs, graph.outputs)};
  return size;
}

Functions::Size Functions::size_of(const wire::Function& function, int depth) {
  if (const auto known = sizes_.find(&function); known != sizes_.end()) return known->second;
  Size size = size_of(function.nodes, depth);
  size += {0, kFootprint(function.inputs, function.outputs, function.opsets)};
  for (const wire::Attribute& attribute : function.attributes)
    size += {0, kFootprint(attribute.name)};
  return sizes_[&function] = size;
}

Functions::Size Functions::size_of(const std::vector<wire::Node>& nodes, int depth) {
  require_shallow_calls(depth);
  Size size;
  for (const wire::Node& node : nodes) {
    size += {1, kFootprint(node.op_type, node.inputs, node.outputs, node.name, node.domain,
                           node.overload)};
    for (const wire::Attribute& attribute : node.attributes) size += size_of(attribute, depth);
    if (const wire::Function* function = called_by(node)) size += size_of(*function, depth + 1);
  }
  return size;
}

}  // namespace tensel::onnx
