#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ops/tensor_impl.h"
#include "primitives/primitive.h"

namespace tensel {

/// A value that a gradient needs.
struct SavedTensor {
  /// Detached, so that a record never owns itself. Undefined if it was not needed.
  Tensor value;
  uint64_t version = 0;
  /// What to attach for a higher derivative: this history, or else an output of the record itself.
  Edge history;
  std::optional<uint32_t> output;
};

/// What a gradient rule works with.
struct BackwardStep {
  const std::shared_ptr<Record>& record;
  /// One for each output; undefined where none arrived.
  std::span<const Tensor> grads;
  const std::vector<bool>& needs;
  /// One for each input, for the rule to set where `needs` holds.
  std::span<Tensor> results;

  /// Throws a GradientError if the tensor was changed or freed.
  Tensor saved(size_t index) const;
  Tensor input(size_t index) const { return saved(index); }
  Tensor output(size_t index = 0) const { return saved(results.size() + index); }
  const Layout& input_layout(size_t index) const;
  /// The gradient of an output, or zeros if none arrived.
  Tensor grad_or_zeros(size_t output) const;

  /// Sets the gradient of an input to `gradient()` if it is needed.
  void give(size_t input, const auto& gradient) const {
    if (needs[input]) results[input] = gradient();
  }
};

/// One differentiable operation that has run, or a leaf.
struct Record {
  Record();
  /// Frees the chain behind it without recursion.
  ~Record();
  Record(const Record&) = delete;
  Record& operator=(const Record&) = delete;

  /// Larger than that of every record that this one depends on.
  uint64_t sequence;
  Backend* backend = nullptr;
  /// One for each input; empty for those that need no gradient.
  std::vector<Edge> edges;
  std::vector<Layout> inputs;
  std::vector<Layout> outputs;
  /// For a primitive, a place for each input and then each output.
  std::vector<SavedTensor> saved;
  bool is_freed = false;

  /// The gradient is the primitive's rule, or else `function`. A leaf has neither.
  std::optional<Primitive> primitive;
  std::function<void(const BackwardStep&)> function;
  std::string function_name;
  std::weak_ptr<TensorImpl> leaf;

  bool is_leaf() const { return !primitive && !function; }
  std::string name() const { return primitive ? name_of(*primitive) : function_name; }
};

/// A number below the `sequence` of every later record.
uint64_t next_sequence();

/// The tensor's history, brought up to date if its base has been written to.
const Edge& history_of(const Tensor& tensor);

/// Makes `tensor` a leaf that requires a gradient.
void make_leaf(const Tensor& tensor);

/// True in grad mode if an input requires a gradient.
bool needs_record(std::span<const Tensor> inputs);

/// A record with no gradient yet, made the history of the floating-point outputs.
std::shared_ptr<Record> attach_record(std::span<const Tensor> inputs,
                                      std::span<const Tensor> outputs);

void record_primitive(const Primitive& primitive, std::span<const Tensor> inputs,
                      std::span<const Tensor> outputs);

SavedTensor save_tensor(const Tensor& tensor, const Record& record);

/// Notes that a write through `view` changes the history of `source`, or of its base.
void link_view(const Tensor& view, const Tensor& source);

}  // namespace tensel
