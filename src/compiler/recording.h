#pragma once

#include <optional>
#include <vector>

#include "compiler/graph_tracer.h"

// What a trace learns about a function, beside its graph: what must hold for the plan to be right,
// how to bind its buffers, and what to do with the results.

namespace tensel {

/// All that a trace can know of a tensor that differs from call to call.
struct Signature {
  static Signature of(const Tensor& tensor);
  bool matches(const Tensor& tensor) const;

  /// Null for an undefined tensor.
  Backend* backend = nullptr;
  Layout layout;
  bool requires_grad = false;
  bool is_leaf = true;
  bool is_writable = true;
};

/// An argument, or a gradient that the function reads.
struct Parameter {
  Signature signature;
  /// The buffer spans the tensor's elements, which is `bytes` from its first.
  BufferId buffer = -1;
  ByteRange bytes;
};

/// A captured tensor as the trace found it.
struct TensorGuard {
  bool holds() const;

  Tensor tensor;
  const Storage* storage;
  int64_t offset;
  Layout layout;
  bool requires_grad;
  bool final_requires_grad;
};

struct SettingUse {
  Tracer::Cell cell;
  /// Empty if the function set it before reading it.
  std::optional<double> initial;
  std::optional<double> final;
};

/// A tensor that a call hands out; undefined if it has no access.
struct Result {
  std::optional<Access> access;
  bool is_writable = true;
};

/// The `grad` of a captured tensor or of an argument.
struct GradSlot {
  /// Undefined for an argument.
  Tensor captured;
  size_t argument = 0;
  /// Set if the function read it before setting it.
  std::optional<Parameter> initial;
  /// The index of its new value among the results, if the function changed it.
  std::optional<size_t> result;

  TensorImpl& owner(std::span<const Tensor> arguments) const {
    return *(captured.defined() ? captured : arguments[argument]).impl();
  }
};

struct Recording {
  /// True if the function would do the same again with these arguments.
  bool matches(std::span<const Tensor> given) const;
  bool matches_signature(std::span<const Tensor> given) const;

  uint64_t epoch = 0;
  bool grad_mode = true;
  std::vector<Parameter> arguments;
  std::vector<Binding> captured;
  std::vector<TensorGuard> tensors;
  std::vector<SettingUse> settings;
  std::vector<GradSlot> slots;
  RandomUse random;
  /// Storages whose packed copies would go stale if their memory were exposed.
  std::vector<const Storage*> stable;

  /// For each buffer.
  std::vector<bool> is_written;
  /// The function's outputs come first.
  std::vector<Result> results;
  size_t output_count = 0;
};

}  // namespace tensel
