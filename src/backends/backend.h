#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "primitives/primitive.h"
#include "tensel/allocator.h"

namespace tensel {

/// The memory of one run of a kernel. Each pointer is the first element of an operand.
struct Launch {
  std::span<const std::byte* const> inputs;
  std::span<std::byte* const> outputs;
  /// `scratch_bytes()` bytes, aligned like any allocation, with unspecified content.
  std::byte* scratch = nullptr;

  template <class T>
  const T* input(size_t index) const {
    return reinterpret_cast<const T*>(inputs[index]);
  }
  template <class T>
  T* output(size_t index) const {
    return reinterpret_cast<T*>(outputs[index]);
  }
};

/// A rearranged copy of an input that a kernel wants in place of the input itself.
struct Packing {
  size_t input;
  size_t bytes;
  /// Copies of the same elements with the same format are interchangeable.
  Dims format;

  bool operator==(const Packing&) const = default;
};

/// A primitive prepared for particular layouts. It is immutable, so many threads may run it.
class Kernel {
 public:
  virtual ~Kernel() = default;

  /// Writes every element of the outputs, and allocates nothing.
  virtual void run(const Launch& launch) const = 0;
  virtual size_t scratch_bytes() const { return 0; }

  /// Only ever for an input that the request marked as stable.
  virtual std::optional<Packing> packing() const { return std::nullopt; }
  virtual void pack(const std::byte* /*input*/, std::byte* /*packed*/) const {}
};

struct KernelRequest {
  const Primitive& primitive;
  std::span<const Layout> inputs;
  /// As `infer_outputs` gives them, except that those of Elementwise, MatMul and Fused may have any
  /// strides, and that of Scatter may be its first input. MaxPool may lack its second. At least one
  /// has elements.
  std::span<const Layout> outputs;
  /// Bit i is set if input i is read many times between changes, so that packing it ahead pays.
  uint32_t stable_inputs = 0;
};

/// All that Tensel needs of a device.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string_view name() const = 0;
  virtual std::shared_ptr<Allocator> allocator() const = 0;

  virtual void upload(const void* host, std::byte* device, size_t bytes) const = 0;
  /// Returns when the bytes have arrived.
  virtual void download(const std::byte* device, void* host, size_t bytes) const = 0;
  /// Returns when every kernel that was started has finished.
  virtual void synchronize() const = 0;

  /// Never asked of views or assembled primitives. A composite that is not supported is
  /// decomposed, a Fused is not formed, and anything else is an error for the user.
  virtual bool supports(const Primitive& primitive, std::span<const Layout> inputs) const = 0;
  virtual std::unique_ptr<Kernel> prepare(const KernelRequest& request) const = 0;
};

Backend& cpu_backend();

/// A rough single-thread time for deciding what counts as long work.
double expected_nanoseconds(const KernelRequest& request);

/// The bytes of all operands, each counted once however it is broadcast.
double operand_bytes(const KernelRequest& request);

}  // namespace tensel
