// Most changes to a model's bytes break its encoding. These keep it whole, and so reach the
// operators with strange attributes, shapes, dtypes and values.

#include <algorithm>
#include <limits>
#include <random>
#include <utility>

#include "onnx/registry.h"
#include "onnx/wire/reader.h"
#include "onnx/wire/writer.h"
#include "support.h"
#include "tensel/onnx/model.h"
#include "tensel/ops.h"

namespace tensel::fuzz {
namespace {

namespace wire = onnx::wire;

class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  void change(wire::Model& model) {
    if (one_in(16)) {
      pick(model.opsets).version = static_cast<int64_t>(1 + below(wire::kNewestOpset));
      return;
    }
    opset_ = model.opsets[0].version;
    do change(model.graph);
    while (one_in(3));
  }

 private:
  size_t below(size_t count) { return random_() % count; }
  bool one_in(size_t count) { return below(count) == 0; }
  auto pick(auto& items) -> decltype(items[0]) { return items[below(std::size(items))]; }

  void change(int64_t& value) {
    static constexpr int64_t kExtremes[] = {64,        257,       65536,     1 << 30,   INT32_MAX,
                                            1LL << 32, 1LL << 36, 1LL << 58, 1LL << 62, INT64_MAX};
    value = one_in(3) ? pick(kExtremes) : static_cast<int64_t>(below(one_in(2) ? 3 : 9));
    if (one_in(4)) value = ~value;
  }

  void change(float& value) {
    using Limits = std::numeric_limits<float>;
    static constexpr float kValues[] = {0,
                                        1e-40f,
                                        1e-9f,
                                        0.5f,
                                        1,
                                        3,
                                        1e4f,
                                        3e9f,
                                        Limits::max(),
                                        Limits::infinity(),
                                        Limits::quiet_NaN()};
    value = one_in(4) ? -pick(kValues) : pick(kValues);
  }

  template <class T>
  void change(std::vector<T>& items) {
    if (items.empty() || one_in(8)) {
      items.push_back(items.empty() ? T() : pick(items));
    } else if (one_in(8)) {
      items.erase(items.begin() + static_cast<ptrdiff_t>(below(items.size())));
    } else {
      change(pick(items));
    }
  }

  void change(std::string& text) {
    const size_t size = text.size();
    text.resize(size + 16);
    text.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(text.data()), size, text.size()));
  }

  void change(std::monostate /*nothing*/) {}
  void change(wire::Dimension& dimension) { change(dimension.size.emplace()); }
  void change(wire::Type& type) { change(type.shape ? *type.shape : type.shape.emplace()); }

  DType any_dtype() { return static_cast<DType>(below(static_cast<size_t>(float64) + 1)); }

  std::string any_operator() {
    static const std::vector<onnx::OperatorInfo> operators = onnx::supported_operators();
    return std::string(pick(operators).name);
  }

  template <class T>
  Tensor with_changed_element(const Tensor& tensor) {
    std::vector<T> values = tensor.to_vector<T>();
    change(pick(values));
    return tensel::tensor(values, tensor.shape()).to(tensor.dtype());
  }

  /// The same elements, repeated or cut.
  static Tensor resized(const Tensor& tensor, const Shape& shape) {
    const Tensor result = zeros(shape, tensor.dtype());
    if (tensor.numel() == 0) return result;
    return index_select(tensor.flatten(), 0, arange(result.numel()) % tensor.numel())
        .reshape(shape);
  }

  void change(wire::TensorData& data) {
    Tensor& tensor = data.values;
    if (one_in(8)) {
      tensor = tensor.to(any_dtype());
    } else if (tensor.numel() > 0 && one_in(2)) {
      tensor = is_floating_point(tensor.dtype()) ? with_changed_element<float>(tensor)
                                                 : with_changed_element<int64_t>(tensor);
    } else {
      std::vector<int64_t> shape(tensor.shape().begin(), tensor.shape().end());
      change(shape);
      tensor = resized(tensor, shape);
    }
  }

  /// Operands must often agree, so this changes a size or a dtype in all that have it.
  void change_together(std::vector<wire::TensorData>& initializers) {
    const Tensor chosen = pick(initializers).values;
    const bool changes_dtype = chosen.dim() == 0 || one_in(4);
    const DType dtype = any_dtype();
    const int64_t earlier = changes_dtype ? -1 : pick(chosen.shape());
    int64_t size = 0;
    change(size);
    for (wire::TensorData& data : initializers) {
      Shape shape = data.values.shape();
      std::ranges::replace(shape, earlier, size);
      data.values = resized(data.values, shape);
      if (changes_dtype && data.values.dtype() == chosen.dtype())
        data.values = data.values.to(dtype);
    }
  }

  /// Gives the node an attribute that its operator knows, of any type.
  void add_attribute(wire::Node& node) {
    const onnx::Operator* op = onnx::find_operator(node.op_type, opset_);
    if (op == nullptr || op->attributes.empty()) return;
    std::string_view name = op->attributes;
    name.remove_prefix(name.rfind(' ', below(name.size())) + 1);
    name = name.substr(0, name.find(' '));
    std::erase_if(node.attributes, [&](const wire::Attribute& a) { return a.name == name; });
    wire::Attribute& attribute = node.attributes.emplace_back(wire::Attribute{std::string(name)});
    if (one_in(4)) {
      attribute.value = 1.0f;
    } else if (one_in(3)) {
      attribute.value = std::vector<int64_t>(below(5), 1);
    } else {
      attribute.value = int64_t{1};
    }
    change(attribute);
  }

  void change(wire::Attribute& attribute) {
    std::visit([this](auto& value) { change(value); }, attribute.value);
  }

  void change(wire::Node& node, const wire::Graph& graph) {
    if (one_in(6)) {
      node.op_type = any_operator();
      node.attributes.clear();
    } else if (one_in(5)) {
      const wire::Node& other = pick(graph.nodes);
      const std::string name = one_in(4)                            ? ""
                               : one_in(2) && !other.inputs.empty() ? pick(other.inputs)
                               : other.outputs.empty()              ? ""
                                                                    : pick(other.outputs);
      (node.inputs.empty() || one_in(3) ? node.inputs.emplace_back() : pick(node.inputs)) = name;
    } else if (one_in(8)) {
      change(one_in(2) ? node.inputs : node.outputs);
    } else if (node.attributes.empty() || one_in(3)) {
      add_attribute(node);
    } else {
      change(node.attributes);
    }
  }

  /// Puts a new node before or after another, so that there are views to read and chains to fuse.
  void insert_node(wire::Graph& graph) {
    wire::Node& other = pick(graph.nodes);
    const bool comes_first = one_in(2);
    std::vector<std::string>& names = comes_first ? other.inputs : other.outputs;
    if (names.empty()) return;
    const std::string fresh = std::to_string(random_());
    const std::string earlier = std::exchange(pick(names), fresh);
    wire::Node node{one_in(4) ? "Transpose" : any_operator(),
                    std::vector(1 + below(2), comes_first ? earlier : fresh),
                    {comes_first ? fresh : earlier}};
    graph.nodes.push_back(std::move(node));
  }

  void change(wire::Graph& graph) {
    if (!graph.nodes.empty() && one_in(8)) {
      insert_node(graph);
    } else if (!graph.initializers.empty() && one_in(2)) {
      one_in(3) ? change_together(graph.initializers) : change(pick(graph.initializers));
    } else if (!graph.inputs.empty() && one_in(8)) {
      change(pick(graph.inputs).type);
    } else if (!graph.nodes.empty()) {
      change(pick(graph.nodes), graph);
    }
  }

  std::mt19937 random_;
  int64_t opset_ = 0;
};

}  // namespace
}  // namespace tensel::fuzz

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  using namespace tensel;
  std::string bytes;
  if (seed % 4 != 0) {
    fuzz::allowing<Error>([&] {
      onnx::wire::Model model =
          onnx::wire::read({reinterpret_cast<const char*>(data), size}, {}).model;
      // The writer has no functions.
      if (!model.functions.empty()) return;
      fuzz::Mutator(seed).change(model);
      bytes = onnx::wire::serialize(model);
    });
  }
  if (bytes.empty() || bytes.size() > max_size) return LLVMFuzzerMutate(data, size, max_size);
  return std::ranges::copy(bytes, data).out - data;
}
