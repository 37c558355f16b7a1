#pragma once

#include <deque>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "compiler/recording.h"

namespace tensel {

/// Traces a function that will be called again. Arguments, and the gradients that it reads, are
/// replaced by placeholders, so that a plan never confuses them with the tensors it captures.
class FunctionTracer : public GraphTracer {
 public:
  /// A tensor whose gradient a call can be asked for.
  struct Source {
    /// Undefined for an argument.
    Tensor captured;
    size_t argument = 0;
  };

  explicit FunctionTracer(std::span<const Tensor> arguments);

  const std::vector<Tensor>& placeholders() const { return placeholders_; }
  Recording& recording() { return recording_; }

  /// Returns the index of the result.
  size_t add_result(const Tensor& tensor);
  /// A result that spans a whole buffer.
  size_t add_result(BufferId buffer);

  /// The arguments and captured tensors that require a gradient, with their histories in the trace.
  std::vector<std::pair<Source, Edge>> sources() const;

  /// Completes the recording and the graph, once the caller has let go of the function's results.
  /// Returns the traced storages that are still in use, which now have memory.
  std::vector<Binding> finish();

  /// Why the plan is right for one call only; empty if it can be used again.
  const std::string& obstacle() const { return obstacle_; }

  bool allows_host_read(const Storage& storage) const override { return storage.is_constant; }
  void on_use(const Tensor& tensor) override;
  Tensor& on_grad_access(const Tensor& tensor, bool is_write) override;
  void on_setting_access(const Cell& cell, bool is_write) override;
  void on_unrepeatable(std::string_view what) override { obstacle_ = what; }

 protected:
  /// Returns the placeholder.
  Tensor add_parameter(const Signature& signature, Parameter& parameter);

 private:
  struct Use {
    std::weak_ptr<TensorImpl> tensor;
    TensorGuard guard;
  };
  struct Slot {
    std::weak_ptr<TensorImpl> owner;
    /// The tensor through which the function reached it.
    const TensorImpl* handle;
    std::optional<size_t> argument;
    std::optional<Parameter> initial;
    std::weak_ptr<TensorImpl> placeholder;
    Tensor value;
  };
  /// A placeholder's parts and the tensor that it stands for.
  struct StandIn {
    std::weak_ptr<Storage> storage;
    std::weak_ptr<Record> leaf;
    Tensor real;
  };

  Tensor stand_in_for(const Tensor& real, Parameter& parameter);
  void finish_slots();
  void finish_guards();
  void connect_surviving_placeholders();

  Recording recording_;
  uint64_t first_sequence_;
  std::vector<Tensor> arguments_;
  std::vector<Tensor> placeholders_;
  std::vector<StandIn> stand_ins_;
  std::vector<Use> uses_;
  std::unordered_set<const TensorImpl*> used_;
  /// A deque, since references to the values are handed out.
  std::deque<Slot> slots_;
  std::unordered_map<const TensorImpl*, Slot*> slot_of_;
  std::unordered_map<const void*, size_t> setting_of_;
  std::string obstacle_;
};

}  // namespace tensel
