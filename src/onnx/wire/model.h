#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "tensel/tensor.h"

// The messages of onnx.proto as plain structs, with the fields that Tensel uses.

namespace tensel::onnx::wire {

/// The newest version of the default operator set that Tensel knows.
inline constexpr int64_t kNewestOpset = 29;

/// The number that TensorProto.DataType gives a dtype.
int32_t to_data_type(DType dtype);
/// Nothing for strings, complex numbers and types under 8 bits or floats under 16.
std::optional<DType> to_dtype(int64_t data_type);
/// Such as "float32" or "float8e5m2".
std::string data_type_name(int64_t data_type);

struct TensorData {
  std::string name;
  /// Undefined only if Tensel has no dtype for `data_type`.
  Tensor values;
  /// Set by the reader. The writer goes by `values`.
  int32_t data_type = 0;
};

/// A fixed size, a named one, or neither.
struct Dimension {
  std::optional<int64_t> size;
  std::string name;
};

struct Type {
  enum class Kind : uint8_t { Unknown, Tensor, Sequence, Other };

  Kind kind = Kind::Unknown;
  bool is_optional = false;
  /// These two describe the tensor, or each tensor of the sequence. No shape means any rank.
  int32_t data_type = 0;
  std::optional<std::vector<Dimension>> shape;
};

struct ValueInfo {
  std::string name;
  Type type;
};

struct Node;

struct Graph {
  std::string name;
  std::vector<Node> nodes;
  std::vector<TensorData> initializers;
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  std::vector<ValueInfo> value_infos;
};

struct Attribute {
  std::string name;
  /// Empty for a reference, and for the kinds that no operator takes. Sparse tensors are read as
  /// dense ones.
  std::variant<std::monostate, float, int64_t, std::string, TensorData, Graph, Type,
               std::vector<float>, std::vector<int64_t>, std::vector<std::string>>
      value;
  /// Inside a function, the caller's attribute that this one stands for.
  std::string reference;
};

struct Node {
  std::string op_type;
  /// An empty name leaves out an optional input or output.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<Attribute> attributes;
  std::string name;
  /// Empty for the default domain.
  std::string domain;
  std::string overload;
};

struct Opset {
  std::string domain;
  int64_t version = 0;
};

struct Function {
  std::string name;
  std::string domain;
  std::string overload;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  /// Each attribute that a call may give, with its default value if it has one.
  std::vector<Attribute> attributes;
  std::vector<Node> nodes;
  std::vector<Opset> opsets;
};

struct Model {
  int64_t ir_version = 0;
  std::vector<Opset> opsets;
  std::string producer_name;
  std::string producer_version;
  Graph graph;
  std::vector<Function> functions;
  std::vector<std::pair<std::string, std::string>> metadata;
};

}  // namespace tensel::onnx::wire
