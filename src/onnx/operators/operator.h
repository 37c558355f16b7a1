#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "onnx/wire/model.h"
#include "tensel/onnx/value.h"

namespace tensel::onnx {

/// One node as its operator sees it. The interpreter puts the node's name in front of any error.
class Context {
 public:
  /// An input that the node leaves out is null.
  Context(const wire::Node& node, int64_t opset, std::span<const Value* const> inputs,
          std::span<Value> outputs)
      : node_(node), opset_(opset), inputs_(inputs), outputs_(outputs) {}

  const std::string& op_type() const { return node_.op_type; }
  /// The version of the operator set that the model imports.
  int64_t opset() const { return opset_; }

  // An input that is absent or of the wrong kind is an error, unless a comment says otherwise.

  size_t input_count() const { return inputs_.size(); }
  /// True if the node names the input, even if that is an empty optional.
  bool has_input(size_t index) const { return index < inputs_.size() && inputs_[index]; }
  const Tensor& input(size_t index) const;
  /// Undefined if absent.
  Tensor optional_input(size_t index) const;
  /// Every input, for a variadic operator. There is at least one.
  std::vector<Tensor> inputs() const;
  const Sequence& sequence(size_t index) const;
  const Value& value(size_t index) const;

  // The elements of an input whose role is 'h' or 'd', converted.

  std::vector<int64_t> host_ints(size_t index) const;
  std::vector<double> host_floats(size_t index) const;
  /// The input must have one element.
  Scalar host_scalar(size_t index) const;

  // Attributes. One of another type is an error, and so is an absent one with no fallback.

  bool has_attribute(std::string_view name) const;
  int64_t int_attribute(std::string_view name, std::optional<int64_t> fallback = {}) const;
  bool flag(std::string_view name, bool fallback = false) const {
    return int_attribute(name, fallback) != 0;
  }
  float float_attribute(std::string_view name, std::optional<float> fallback = {}) const;
  std::string_view string_attribute(std::string_view name,
                                    std::optional<std::string_view> fallback = {}) const;
  /// The position of a string attribute among `choices`. The first is the default.
  size_t choice(std::string_view name, std::initializer_list<std::string_view> choices) const;
  /// An integer attribute that names an element type. A TypeError if Tensel has no such dtype.
  DType dtype_attribute(std::string_view name, std::optional<DType> fallback = {}) const;
  const Tensor& tensor_attribute(std::string_view name) const;
  /// These three are empty if the attribute is absent.
  std::vector<int64_t> ints_attribute(std::string_view name) const;
  std::vector<float> floats_attribute(std::string_view name) const;
  std::vector<std::string> strings_attribute(std::string_view name) const;

  size_t output_count() const { return outputs_.size(); }
  /// False if the node leaves the output out, so that it need not be computed.
  bool wants_output(size_t index) const {
    return index < outputs_.size() && !node_.outputs[index].empty();
  }
  /// Ignores an output that is not wanted. A result may be an input or a view of one, so an
  /// operator never writes to its inputs.
  void set_output(size_t index, Value value) {
    if (index < outputs_.size()) outputs_[index] = std::move(value);
  }
  void set_output(Value value) { set_output(0, std::move(value)); }

 private:
  template <class T>
  const T* find_attribute(std::string_view name, bool is_required) const;

  const wire::Node& node_;
  int64_t opset_;
  std::span<const Value* const> inputs_;
  std::span<Value> outputs_;
};

/// What an operator does with an input.
enum class Role : char {
  /// Computes with it. A floating-point initializer used so is a parameter.
  Learnable = 'x',
  /// Computes with it, but training must not change it: running statistics, bounds, scales, masks.
  Structural = 's',
  /// Reads only its shape and dtype.
  Metadata = 'm',
  /// Reads its few elements on the host, because they decide shapes or axes. A plan holds for one
  /// value of them.
  Host = 'h',
  /// Reads it on the host, as data. The operator runs outside compiled regions.
  Data = 'd',
};

/// A row of a family's table. Rows of one name have ranges of versions that do not overlap.
struct Operator {
  std::string_view name;
  /// The first version of the operator set that this row serves.
  int64_t since = 1;
  /// Written in public operations, so that it also compiles and differentiates.
  void (*run)(Context&) = nullptr;
  /// A Role for each input, which also gives the most inputs that a node may have. A final '*'
  /// repeats the last role. "xh" for Reshape, "x*" for Sum, "" for Constant.
  std::string_view inputs = "x";
  /// The attributes that it understands, separated by spaces. Any other is refused on loading.
  std::string_view attributes = {};
  /// The last version that this row serves.
  int64_t until = wire::kNewestOpset;
  /// It may draw random numbers, so constant inputs do not make its result constant.
  bool is_random = false;
};

using Operators = std::span<const Operator>;

Operators elementwise_operators();
Operators reduction_operators();
Operators shape_operators();
Operators layout_operators();
Operators indexing_operators();
Operators selection_operators();
Operators packing_operators();
Operators generator_operators();
Operators sequence_operators();
Operators signal_operators();
Operators activation_operators();
Operators linear_algebra_operators();
Operators convolution_operators();
Operators pooling_operators();
Operators normalization_operators();
Operators recurrent_operators();
Operators attention_operators();
Operators loss_operators();
Operators resampling_operators();
Operators detection_operators();
Operators quantization_operators();

}  // namespace tensel::onnx
