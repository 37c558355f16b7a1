#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tensel/tensor.h"

namespace tensel::onnx::exporter {

/// A value's position in its Draft.
using Id = int32_t;
/// An optional input that is left out.
inline constexpr Id kAbsent = -1;

/// A constant of up to so many elements may vary with the dynamic axes, and is written as a node.
inline constexpr int64_t kSmallConstant = 2 * kMaxRank;

/// For an operator that some operator set of an export lacks, the first that has it. Otherwise 0.
int64_t first_opset(std::string_view op);

struct Attribute {
  // Out of line, because every translation builds some.
  Attribute(std::string_view key, int64_t number);
  Attribute(std::string_view key, int number) : Attribute(key, int64_t{number}) {}
  Attribute(std::string_view key, float number);
  Attribute(std::string_view key, std::string_view text);
  Attribute(std::string_view key, const std::vector<int64_t>& numbers);
  Attribute(std::string_view key, const std::vector<float>& numbers);
  Attribute(std::string_view key, const std::vector<std::string>& texts);
  /// By assignment, since libstdc++ crashes if the copy constructor of such a variant throws.
  Attribute(const Attribute& other) { *this = other; }
  Attribute(Attribute&&) = default;
  Attribute& operator=(const Attribute&) = default;
  Attribute& operator=(Attribute&&) = default;

  std::string name;
  std::variant<int64_t, float, std::string, std::vector<int64_t>, std::vector<float>,
               std::vector<std::string>>
      value;
  bool operator==(const Attribute&) const = default;
};
using Attributes = std::vector<Attribute>;

/// An ONNX graph with numbered values, in which each node follows its inputs. Whatever can depend
/// on a size is a constant input, never an attribute, wherever the operator allows that.
struct Draft {
  /// Two kinds of node that the standard does not have.
  static constexpr std::string_view kInput = "Input";
  static constexpr std::string_view kRefusal = "Refusal";

  struct Node {
    std::string_view op;
    std::vector<Id> inputs;
    Attributes attributes;
    std::vector<Id> outputs;
    /// Of a Constant.
    Tensor constant;
    /// The name of a parameter or a buffer, or the reason for a refusal.
    std::string text;
    /// The oldest operator set that has the operator, as it is used here.
    int64_t since = 0;

    bool is_constant() const { return constant.defined(); }
  };

  struct Value {
    size_t producer = 0;
    /// Known where the value stands for a tensor of the traced function.
    std::optional<Shape> shape;
    DType dtype = float32;
  };

  std::vector<Node> nodes;
  std::vector<Value> values;
  std::vector<Id> inputs;
  std::vector<Id> outputs;
  /// How many nodes there were before pruning, which measures what the trace cost.
  size_t traced_nodes = 0;

  /// Returns the first of the node's outputs, which are consecutive.
  Id add(std::string_view op, std::vector<Id> operands, Attributes attributes = {},
         size_t output_count = 1);
  Id constant(const Tensor& tensor, std::string name = {});
  Id scalar(Scalar number, DType dtype);
  Id ints(std::span<const int64_t> numbers);
  Id ints(std::initializer_list<int64_t> numbers) { return ints(std::span(numbers)); }
  Id floats(const std::vector<float>& numbers);
  Id cast(Id value, DType dtype);
  /// A value that is an error only if an output depends on it.
  Id refusal(std::string reason);
  /// Adds a copy of another draft's node, with these inputs.
  Id add_like(const Draft& source, const Node& node, std::vector<Id> operands);

  /// The reference lasts until a node is added.
  const Node& producer(Id value) const { return nodes[values[value].producer]; }
};

/// The inputs and what the outputs depend on, with each constant just before its first use. So two
/// traces that did the same give the same numbering, whatever else they computed on the way.
Draft pruned(const Draft& draft);

/// True if the two differ at most in the shapes of values and the content of constants.
bool same_structure(const Draft& a, const Draft& b);
/// True if the two have the same operators, apart from those that a size of 1 makes needless.
bool same_operators(const Draft& a, const Draft& b);

/// The elements in row-major order.
std::string bytes_of(const Tensor& tensor);

inline std::vector<int64_t> to_list(const Dims& dims) { return {dims.begin(), dims.end()}; }

}  // namespace tensel::onnx::exporter
