#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensel/compile.h"
#include "tensel/nn/module.h"
#include "tensel/onnx/value.h"

namespace tensel::onnx {

/// A fixed size, a named one, or neither.
struct Dimension {
  std::optional<int64_t> size = {};
  std::string name = {};
};

/// An input or output as the file declares it.
struct ValueInfo {
  std::string name = {};
  /// For a sequence, these describe each of its tensors. Either may be undeclared.
  std::optional<DType> dtype = {};
  std::optional<std::vector<Dimension>> shape = {};
  bool is_sequence = false;
  bool is_optional = false;
};

using NamedValues = std::vector<std::pair<std::string, Value>>;

struct LoadOptions {
  /// Any values of the graph, in place of its own outputs. What they do not need is left out of
  /// the module, and need not be supported.
  std::vector<std::string> outputs = {};
  /// Floating-point initializers that are parameters although they look like constants.
  std::vector<std::string> trainable = {};
};

struct WriteOptions {
  /// Puts large tensors in a file beside the model. Past 2 GB that happens in any case.
  bool external_data = false;
  /// Entries to add to the file's own. A key that it has already is a ValueError.
  std::vector<std::pair<std::string, std::string>> metadata = {};
};

/// A loaded ONNX model. Its parameters are the graph's learnable initializers, and its buffers are
/// the running statistics, under their ONNX names. Calls may come from many threads at once.
class TENSEL_API Model : public nn::Module {
 public:
  // Differentiable calls. They run operation by operation, unless they are inside `compile`.

  /// For a model with one output. The arguments are in the order of `inputs()`.
  template <std::convertible_to<Tensor>... Args>
  Tensor operator()(const Args&... inputs) const {
    return only_output(forward({inputs...}));
  }
  std::vector<Tensor> forward(const std::vector<Tensor>& inputs) const;
  /// Also takes and gives sequences and optionals, and takes `overridable_inputs()`.
  std::vector<Value> forward_values(const NamedValues& inputs) const;

  // Compiled inference with the current weights. The results need no gradient, and share memory
  // with nothing.

  std::vector<Tensor> run(const StateDict& inputs) const;
  /// Takes the inputs in their order and fills `outputs`, whose earlier tensors a warm call reuses
  /// unless someone else holds them.
  void run(std::span<const Tensor> inputs, std::vector<Tensor>& outputs) const;
  /// Writes the results into `outputs`, which must have their shapes and dtypes. An output may also
  /// be an input, as a state is. A call that fails writes nothing.
  void run_into(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const;
  std::vector<Value> run_values(const NamedValues& inputs) const;
  /// False if it takes or gives sequences or optionals, or its shapes or branches depend on data.
  bool is_one_plan() const;
  /// The plan of the last `run`. A ValueError if the model does not run as one plan.
  Plan plan() const;

  /// The inputs that a call must give, unless they are optional.
  const std::vector<ValueInfo>& inputs() const;
  /// The inputs that have an initializer as their default.
  const std::vector<ValueInfo>& overridable_inputs() const;
  const std::vector<ValueInfo>& outputs() const;
  /// What the graph's nodes compute, for `LoadOptions::outputs`.
  std::vector<std::string> value_names() const;
  const std::vector<std::pair<std::string, std::string>>& metadata() const;

  /// Writes the file that was loaded, with the current weights. It is replaced atomically.
  void save(const std::string& path, const WriteOptions& options = {}) const;
  /// The same as bytes. A FileError past 2 GB.
  std::string to_bytes() const;

  struct Source;
  /// For Tensel's own use.
  explicit Model(std::shared_ptr<const Source> source);

 private:
  static Tensor only_output(const std::vector<Tensor>& outputs);

  std::shared_ptr<const Source> source_;
};

/// A broken file is a FileError. So is one that needs what Tensel lacks, and that error lists all
/// of it. Nothing refers to the file afterwards.
TENSEL_API Model load(const std::string& path, const LoadOptions& options = {});
/// The model must have no external data.
TENSEL_API Model from_bytes(std::string_view bytes, const LoadOptions& options = {});

struct OperatorInfo {
  std::string name = {};
  /// The versions of the default operator set in which it loads.
  int64_t first_opset = 0;
  int64_t last_opset = 0;
};

/// Sorted by name.
TENSEL_API std::vector<OperatorInfo> supported_operators();

}  // namespace tensel::onnx
