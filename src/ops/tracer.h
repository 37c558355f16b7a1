#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string_view>

#include "ops/tensor_impl.h"
#include "primitives/primitive.h"
#include "tensel/tracing.h"

namespace tensel {

/// What a traced function does with the random generator. Each call of its plan works on a copy of
/// the state, so that calls on many threads draw different numbers.
struct TracedGenerator {
  /// A placeholder; undefined if the function does not use the generator.
  Tensor state;
  int64_t draws = 0;
  bool is_set = false;
};

/// Receives all that a traced function does, and all state outside it that it depends on.
class Tracer {
 public:
  using Cell = std::shared_ptr<std::atomic<double>>;

  virtual ~Tracer() = default;

  /// A storage with no memory yet.
  virtual std::shared_ptr<Storage> add_buffer(Backend& backend, size_t bytes) = 0;
  /// The same, for memory that each call will supply.
  virtual std::shared_ptr<Storage> add_placeholder(Backend& backend, size_t bytes) {
    return add_buffer(backend, bytes);
  }
  /// Stands for running a kernel.
  virtual void add_node(const Primitive& primitive, std::span<const Tensor> inputs,
                        std::span<const Tensor> outputs) = 0;

  /// True if the plan does not own this memory: it belongs to an argument or a captured tensor.
  virtual bool is_external(const Storage& storage) const = 0;
  /// True if the storage's present content is what the function would read on every call.
  virtual bool allows_host_read(const Storage& storage) const = 0;

  // Each is called before the access that it names.

  /// The tensor's memory, layout or `requires_grad` is read or set.
  virtual void on_use(const Tensor& /*tensor*/) {}
  /// Returns where the gradient is kept during the trace.
  virtual Tensor& on_grad_access(const Tensor& tensor, bool /*is_write*/) {
    return impl_of(tensor).grad;
  }
  virtual void on_setting_access(const Cell& /*cell*/, bool /*is_write*/) {}
  /// Something happens that no plan could repeat.
  virtual void on_unrepeatable(std::string_view /*what*/) {}

  TracedGenerator& generator() { return generator_; }

 private:
  TracedGenerator generator_;
};

namespace detail {
extern constinit thread_local Tracer* active_tracer;
}  // namespace detail

inline Tracer* current_tracer() { return detail::active_tracer; }

/// Makes `tracer` this thread's until the end of the scope.
class TraceScope {
 public:
  explicit TraceScope(Tracer& tracer) { detail::active_tracer = &tracer; }

 private:
  Untraced restores_earlier_tracer_;
};

/// Throws a TraceError if the storage has no memory.
void require_value(const Storage& storage);

/// Throws a TraceError, which says what to do instead, unless the host may read the tensor now.
void require_host_access(std::string_view operation, const Tensor& tensor);

}  // namespace tensel
