#include "onnx/export/draft.h"

#include <algorithm>
#include <utility>

#include "backends/backend.h"
#include "onnx/wire/model.h"
#include "ops/tensor_impl.h"
#include "tensel/ops/creation.h"
#include "tensel/tracing.h"

namespace tensel::onnx::exporter {
namespace {

template <class T>
Tensor real_vector(std::span<const T> numbers) {
  const Untraced untraced;
  return copy_from_host(numbers.data(), numbers.size(), dtype_of<T>(), {std::ssize(numbers)});
}

std::vector<std::string_view> essential_operators(const Draft& draft) {
  std::vector<std::string_view> operators;
  for (const Draft::Node& node : draft.nodes) {
    if (!node.is_constant() && node.op != "Reshape" && node.op != "Expand" &&
        node.op != "Transpose")
      operators.push_back(node.op);
  }
  return operators;
}

}  // namespace

int64_t first_opset(std::string_view op) {
  constexpr std::pair<std::string_view, int64_t> kRecent[] = {{"LayerNormalization", 17},
                                                              {"Mish", 18},
                                                              {"BitwiseNot", 18},
                                                              {"BitwiseAnd", 18},
                                                              {"BitwiseOr", 18},
                                                              {"BitwiseXor", 18},
                                                              {"Gelu", 20},
                                                              {"GroupNormalization", 21},
                                                              {"RMSNormalization", 23},
                                                              {"Attention", 23}};
  for (const auto& [name, since] : kRecent) {
    if (name == op) return since;
  }
  return 0;
}

Attribute::Attribute(std::string_view key, int64_t number) : name(key), value(number) {}
Attribute::Attribute(std::string_view key, float number) : name(key), value(number) {}
Attribute::Attribute(std::string_view key, std::string_view text)
    : name(key), value(std::string(text)) {}
Attribute::Attribute(std::string_view key, const std::vector<float>& numbers)
    : name(key), value(numbers) {}
Attribute::Attribute(std::string_view key, const std::vector<int64_t>& numbers)
    : name(key), value(numbers) {}
Attribute::Attribute(std::string_view key, const std::vector<std::string>& texts)
    : name(key), value(texts) {}

Id Draft::add(std::string_view op, std::vector<Id> operands, Attributes attributes,
              size_t output_count) {
  const auto first = static_cast<Id>(values.size());
  Node node{op, std::move(operands), std::move(attributes)};
  node.since = first_opset(op);
  while (!node.inputs.empty() && node.inputs.back() == kAbsent) node.inputs.pop_back();
  for (size_t i = 0; i < output_count; ++i) {
    node.outputs.push_back(static_cast<Id>(values.size()));
    values.push_back({nodes.size()});
  }
  nodes.push_back(std::move(node));
  return first;
}

Id Draft::constant(const Tensor& tensor, std::string name) {
  const Id id = add("Constant", {});
  nodes.back().constant = tensor;
  nodes.back().text = std::move(name);
  values[id].shape = tensor.shape();
  values[id].dtype = tensor.dtype();
  return id;
}

Id Draft::scalar(Scalar number, DType dtype) {
  return constant(literal(number, dtype, cpu_backend()));
}

Id Draft::ints(std::span<const int64_t> numbers) { return constant(real_vector(numbers)); }

Id Draft::floats(const std::vector<float>& numbers) {
  return constant(real_vector(std::span(numbers)));
}

Id Draft::cast(Id value, DType dtype) {
  return add("Cast", {value}, {{"to", wire::to_data_type(dtype)}});
}

Id Draft::refusal(std::string reason) {
  const Id id = add(kRefusal, {});
  nodes.back().text = std::move(reason);
  return id;
}

Id Draft::add_like(const Draft& source, const Node& node, std::vector<Id> operands) {
  const Id first = add(node.op, std::move(operands), node.attributes, node.outputs.size());
  nodes.back().constant = node.constant;
  nodes.back().text = node.text;
  nodes.back().since = node.since;
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    values[first + i].shape = source.values[node.outputs[i]].shape;
    values[first + i].dtype = source.values[node.outputs[i]].dtype;
  }
  if (node.op == kInput) inputs.push_back(first);
  return first;
}

Draft pruned(const Draft& draft) {
  std::vector<bool> is_live(draft.nodes.size());
  const auto keep = [&](const std::vector<Id>& ids) {
    for (const Id id : ids) {
      if (id != kAbsent) is_live[draft.values[id].producer] = true;
    }
  };
  keep(draft.inputs);
  keep(draft.outputs);
  for (size_t i = draft.nodes.size(); i-- > 0;) {
    if (is_live[i]) keep(draft.nodes[i].inputs);
  }

  Draft result{.traced_nodes = draft.nodes.size()};
  std::vector<Id> renamed(draft.values.size(), kAbsent);
  const auto rename = [&](std::vector<Id> ids) {
    for (Id& id : ids) {
      if (id == kAbsent) continue;
      if (renamed[id] == kAbsent) renamed[id] = result.add_like(draft, draft.producer(id), {});
      id = renamed[id];
    }
    return ids;
  };
  for (size_t i = 0; i < draft.nodes.size(); ++i) {
    const Draft::Node& node = draft.nodes[i];
    if (!is_live[i] || node.is_constant()) continue;
    Id next = result.add_like(draft, node, rename(node.inputs));
    for (const Id output : node.outputs) renamed[output] = next++;
  }
  result.outputs = rename(draft.outputs);
  return result;
}

bool same_structure(const Draft& a, const Draft& b) {
  const auto same_node = [](const Draft::Node& x, const Draft::Node& y) {
    return x.op == y.op && x.inputs == y.inputs && x.outputs == y.outputs && x.text == y.text &&
           x.attributes == y.attributes;
  };
  const auto same_type = [](const Draft::Value& x, const Draft::Value& y) {
    return x.dtype == y.dtype && x.shape.has_value() == y.shape.has_value() &&
           (!x.shape || x.shape->size() == y.shape->size());
  };
  return a.outputs == b.outputs && std::ranges::equal(a.nodes, b.nodes, same_node) &&
         std::ranges::equal(a.values, b.values, same_type);
}

bool same_operators(const Draft& a, const Draft& b) {
  return essential_operators(a) == essential_operators(b);
}

std::string bytes_of(const Tensor& tensor) {
  std::string bytes(static_cast<size_t>(tensor.numel()) * element_size(tensor.dtype()), '\0');
  tensor.copy_to_host(bytes.data(), tensor.dtype());
  return bytes;
}

}  // namespace tensel::onnx::exporter
