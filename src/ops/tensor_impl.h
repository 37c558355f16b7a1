#pragma once

#include <memory>

#include "core/layout.h"
#include "core/storage.h"
#include "tensel/tensor.h"

namespace tensel {

struct Record;

/// One output of a recorded operation.
struct Edge {
  std::shared_ptr<Record> record;
  uint32_t output = 0;

  explicit operator bool() const { return record != nullptr; }
};

struct TensorImpl {
  TensorImpl(const Layout& placement, std::shared_ptr<Storage> memory, int64_t first)
      : layout(placement), storage(std::move(memory)), offset(first) {}

  Layout layout;
  std::shared_ptr<Storage> storage;
  /// Of the first element from the storage's start, in bytes.
  int64_t offset;

  /// Set if the tensor requires a gradient. Read it through `history_of`.
  Edge history;
  Tensor grad;
  /// For a view made in grad mode, the tensor whose history a write through it changes.
  std::shared_ptr<TensorImpl> base;
  /// Counts the differentiable writes to a base. A view keeps the count that its history reflects.
  uint64_t rewrites = 0;

  std::byte* data() const { return storage->data + offset; }
};

[[noreturn]] void throw_undefined();

inline TensorImpl& impl_of(const Tensor& tensor) {
  if (!tensor.defined()) throw_undefined();
  return *tensor.impl();
}

inline const Layout& layout_of(const Tensor& tensor) { return impl_of(tensor).layout; }
inline Backend& backend_of(const Tensor& tensor) { return *impl_of(tensor).storage->backend; }

inline Tensor make_tensor(const Layout& layout, std::shared_ptr<Storage> storage,
                          int64_t offset = 0) {
  return Tensor(std::make_shared<TensorImpl>(layout, std::move(storage), offset));
}

/// Real memory, even inside a trace.
std::shared_ptr<Storage> allocate_storage(Backend& backend, size_t bytes);

/// A tensor of a dense layout with unspecified values. Inside a trace it is a buffer of the plan.
Tensor allocate_tensor(const Layout& layout, Backend& backend);

/// `value` at every position of `shape`, as a constant that must not reach the user.
Tensor literal(Scalar value, DType dtype, Backend& backend, const Shape& shape = {});
inline Tensor literal_like(Scalar value, const Tensor& like) {
  return literal(value, like.dtype(), backend_of(like), like.shape());
}

/// False only if no byte belongs to both.
bool may_share_memory(const TensorImpl& a, const TensorImpl& b);

}  // namespace tensel
